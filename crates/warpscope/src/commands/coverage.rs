use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_check::Coverage;
use warpscope_objects::Binary;

use crate::flags::tools::ToolFlags;
use crate::render::{self, FAINT, Format, HEADING, printable};
use crate::status::Status;

const MOST_GAPS: usize = 8;

/// List what the executors know, or count the kernels of binaries that they can run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpscope coverage
  warpscope coverage libcurand.so.10 --arch sm_90")]
pub struct Opts {
    /// Binaries or PTX files
    paths: Vec<PathBuf>,
    #[command(flatten)]
    tools: ToolFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct Covered {
    ptx_opcodes: Vec<&'static str>,
    sass_opcodes: Vec<&'static str>,
    /// The generator's families, each with the opcodes of the table's forms in it.
    families: BTreeMap<&'static str, BTreeSet<&'static str>>,
    files: Vec<File>,
}

#[derive(Serialize, JsonSchema)]
struct File {
    path: PathBuf,
    #[serde(flatten)]
    covered: warpscope_check::Covered,
}

impl Opts {
    pub fn run(self, format: Format) -> anyhow::Result<Status> {
        let opcodes_of = |family| {
            let forms = warpscope_interp::forms().iter().chain(warpscope_interp::variants());
            let forms = forms.filter(|form| form.families.contains(&family));
            (family, forms.filter_map(|form| form.mnemonic.split('.').next()).collect())
        };
        let families = warpscope_fuzz::generate::families().into_iter().map(opcodes_of).collect();
        let mut covered = Covered {
            ptx_opcodes: warpscope_interp::opcodes(),
            sass_opcodes: warpscope_sass::opcodes(),
            families,
            files: Vec::new(),
        };
        for path in self.paths {
            let settings = self.tools.tools(false)?.settings;
            let targets = self.tools.arch.as_slice();
            let found = warpscope_check::Covered::of(&Binary::open(&path)?, targets, &settings)?;
            covered.files.push(File { path, covered: found });
        }
        let mut out = render::stdout();
        match format {
            Format::Json => render::json(&covered)?,
            Format::Text if covered.files.is_empty() => write_tables(&mut out, &covered)?,
            Format::Text => {
                covered.files.iter().try_for_each(|file| write_shares(&mut out, file))?
            }
        }
        out.flush()?;
        Ok(Status::Done)
    }
}

/// As Markdown, since the manual holds a copy.
fn write_tables(out: &mut impl Write, covered: &Covered) -> std::io::Result<()> {
    writeln!(out, "# Instruction tables\n\nThis is the output of `warpscope coverage`.\n")?;
    for (title, opcodes) in [
        ("The reference: PTX", &covered.ptx_opcodes),
        ("The emulator: SASS, and the uniform twin of each", &covered.sass_opcodes),
    ] {
        writeln!(
            out,
            "## {title}\n\n{}\n",
            opcodes.chunks(12).map(|line| line.join(" ")).collect::<Vec<_>>().join("\n")
        )?;
    }
    writeln!(out, "## The reference: [tensor cores](tensor-cores.md) and asynchronous work\n")?;
    writeln!(out, "| Instructions | Forms | Results |\n|---|---|---|")?;
    for family in warpscope_interp::TENSOR_FORMS {
        writeln!(out, "| {} | {} | {} |", family.instructions, family.forms, family.evidence)?;
    }
    writeln!(out, "\n## The emulator: tensor cores and asynchronous work\n")?;
    writeln!(out, "| Opcodes | Forms | Results |\n|---|---|---|")?;
    for family in warpscope_sass::TENSOR_FAMILIES {
        writeln!(out, "| {} | {} | {} |", family.opcodes, family.forms, family.evidence)?;
    }
    writeln!(out)?;
    writeln!(out, "## The generator: families\n\n| Family | Opcodes |\n|---|---|")?;
    for (family, opcodes) in &covered.families {
        let opcodes = if opcodes.is_empty() {
            "a construct of several instructions".into()
        } else {
            Vec::from_iter(opcodes.iter().copied()).join(" ")
        };
        writeln!(out, "| `{family}` | {opcodes} |")?;
    }
    Ok(())
}

fn write_shares(out: &mut impl Write, file: &File) -> std::io::Result<()> {
    writeln!(out, "{HEADING}{}{HEADING:#}", printable(&file.path.to_string_lossy()))?;
    let by_target =
        file.covered.sass_by_target.iter().map(|(target, it)| (format!("SASS for {target}"), it));
    for (name, Coverage { kernels, supported, gaps, .. }) in
        [("PTX".to_owned(), &file.covered.ptx)].into_iter().chain(by_target)
    {
        let share = if *kernels == 0 {
            String::new()
        } else {
            format!(" ({:.1}%)", 100.0 * *supported as f64 / *kernels as f64)
        };
        writeln!(out, "  {name}: {supported} of {kernels} kernels are fully supported{share}")?;
        let mut gaps: Vec<_> = gaps.iter().collect();
        gaps.sort_by_key(|gap| std::cmp::Reverse(gap.1));
        gaps.iter().take(MOST_GAPS).try_for_each(|(gap, count)| {
            writeln!(out, "{FAINT}{count:>10}  {}{FAINT:#}", printable(gap))
        })?;
    }
    Ok(())
}
