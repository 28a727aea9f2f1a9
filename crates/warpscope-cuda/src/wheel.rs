//! NVIDIA's wheels, reached through pip so that the user's index and proxy settings apply.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use warpscope_launch::Cancellation;

use crate::process::{self, Limits, Scratch};
use crate::tool::TOOLKIT;
use crate::{Error, Tool, version_order};

/// Earlier wheels of that name hold only ptxas.
pub const FIRST_MAJOR_WITH_NVCC: u32 = 13;
/// It was published after the first nvcc that needs it.
const OLDEST_CCCL: &str = "13.0.50";
const PIP_LIMIT: Duration = Duration::from_secs(20 * 60);

/// The package that holds a tool in one major release, and the folder of its programs there.
fn package(tool: Tool, major: u32) -> (String, String) {
    let name = match tool {
        Tool::Ptxas | Tool::Nvcc => "nvidia-cuda-nvcc",
        Tool::Nvdisasm => "nvidia-cuda-nvdisasm",
    };
    if major >= 13 {
        (name.to_owned(), format!("nvidia/cu{major}/bin"))
    } else {
        (format!("{name}-cu{major}"), "nvidia/cuda_nvcc/bin".to_owned())
    }
}

/// `python -m` looks for pip in its working folder first, and a version manager reads settings from
/// the folders above that. So `scratch` lies in the user's own cache, not in the temporary folder.
fn pip(scratch: &Scratch, arguments: &[&str]) -> Result<Command, Error> {
    let python = ["python3", "python"].into_iter().find_map(process::find_on_path);
    let python = python.ok_or_else(|| {
        Error::Missing(
            "installing NVIDIA's tools needs Python with pip, and none is on PATH".into(),
        )
    })?;
    let mut command = scratch.command(python);
    // These say where the user's own packages go, and nothing is installed among those.
    command.env("PIP_REQUIRE_VIRTUALENV", "0").env_remove("PIP_PREFIX").env_remove("PIP_ROOT");
    command.args(["-m", "pip", "--disable-pip-version-check", "--no-input"]).args(arguments);
    Ok(command)
}

/// The front end has the version of nvcc. The headers and the runtime are the newest up to that.
fn rest_of_toolkit(version: &str) -> [String; 5] {
    let release = version.split(".post").next().unwrap_or(version);
    let minor = release.rsplit_once('.').map_or(release, |(minor, _)| minor);
    let cccl = std::cmp::max_by_key(release, OLDEST_CCCL, |it| version_order(it));
    [
        format!("nvidia-nvvm=={release}.*"),
        format!("nvidia-cuda-crt=={release}.*"),
        format!("nvidia-cuda-runtime=={minor}.*,<={release}"),
        format!("nvidia-cuda-cccl>={FIRST_MAJOR_WITH_NVCC},<={cccl}"),
        format!("nvidia-cuda-profiler-api>={FIRST_MAJOR_WITH_NVCC},<={release}"),
    ]
}

fn unpack(
    wanted: &[String],
    scratch: &Scratch,
    cancellation: &Cancellation,
) -> Result<PathBuf, Error> {
    let unpacked = scratch.path().join("wheel");
    let mut command =
        pip(scratch, &["install", "--quiet", "--no-deps", "--no-compile", "--no-user"])?;
    command.args(["--only-binary", ":all:", "--target"]).arg(&unpacked).args(wanted);
    match scratch.output(&mut command, &Limits::new(PIP_LIMIT, cancellation)) {
        Err(Error::Failed { message, .. }) => {
            Err(Error::Missing(format!("pip could not install {}: {message}", wanted[0])))
        }
        other => other.map(|_| unpacked),
    }
}

/// Puts the newest NVRTC up to a version of nvcc in `folder`, as a toolkit of its own.
pub fn install_nvrtc(
    version: &str,
    folder: &Path,
    cancellation: &Cancellation,
) -> Result<(), Error> {
    let scratch = Scratch::within(folder)?;
    let wanted = format!("nvidia-cuda-nvrtc>={FIRST_MAJOR_WITH_NVCC},<={version}");
    let made = unpack(&[wanted], &scratch, cancellation)?
        .join(format!("nvidia/cu{FIRST_MAJOR_WITH_NVCC}"));
    fs::rename(made, folder.join(TOOLKIT)).map_err(Error::io("cannot write in", folder))
}

/// Puts the program in `folder`, in one step, so that nobody sees half of it.
pub fn install(
    tool: Tool,
    version: &str,
    folder: &Path,
    cancellation: &Cancellation,
) -> Result<(), Error> {
    let (package, programs) = package(tool, version_order(version).first().copied().unwrap_or(0));
    let mut wanted = vec![format!("{package}=={version}")];
    if tool == Tool::Nvcc {
        wanted.extend(rest_of_toolkit(version));
    }
    let scratch = Scratch::within(folder)?;
    let unpacked = unpack(&wanted, &scratch, cancellation)?;
    let program = unpacked.join(&programs).join(tool.file_name());
    tool.version_of(&program, cancellation)?;
    let (made, destination) = match tool {
        Tool::Nvcc => (unpacked.join(programs.trim_end_matches("/bin")), folder.join(TOOLKIT)),
        _ => (program, folder.join(tool.file_name())),
    };
    if tool == Tool::Nvcc {
        place_front_end(&made)?;
    }
    fs::rename(made, &destination).map_err(Error::io("cannot write", &destination))
}

/// The wheel of 13.0.48 has it beside nvcc, which looks elsewhere.
fn place_front_end(toolkit: &Path) -> Result<(), Error> {
    let misplaced = toolkit.join("bin/cicc");
    let folder = toolkit.join("nvvm/bin");
    if !misplaced.exists() {
        return Ok(());
    }
    fs::create_dir_all(&folder)
        .and_then(|()| fs::rename(misplaced, folder.join("cicc")))
        .map_err(Error::io("cannot write in", &folder))
}

/// The versions of one major release on the package index; 13 stands for all later ones too.
pub fn published(
    tool: Tool,
    major: u32,
    cache: &Path,
    cancellation: &Cancellation,
) -> Result<Vec<String>, Error> {
    let (package, _) = package(tool, major);
    fs::create_dir_all(cache).map_err(Error::io("cannot create", cache))?;
    let scratch = Scratch::within(cache)?;
    let mut command = pip(&scratch, &["index", "versions", &package])?;
    let text = scratch.output(&mut command, &Limits::new(PIP_LIMIT, cancellation))?;
    let list = text.lines().find_map(|line| line.strip_prefix("Available versions:"));
    let list = list.ok_or_else(|| Error::Missing(format!("pip lists no versions of {package}")))?;
    let versions = list.split(',').map(|version| version.trim().to_owned());
    // The unsuffixed package also has early placeholder releases, which hold no program.
    Ok(versions.filter(|version| version_order(version).first() >= Some(&major.min(13))).collect())
}
