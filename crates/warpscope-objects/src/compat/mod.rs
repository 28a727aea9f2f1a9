//! Whether a binary runs on a GPU.
//!
//! ```
//! use warpscope_objects::compat::{Gpu, Verdict, judge};
//! use warpscope_objects::{Options, inspect};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("idle.ptx");
//! std::fs::write(&path, ".version 8.0 .target sm_80 .entry idle() { ret; }")?;
//! let report = inspect(&[path], &Options::default())?;
//! let answer = judge(report, &[Gpu::parse("H100")?], None);
//! assert_eq!(answer.results[0].verdict, Verdict::Jit);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod explain;
mod gpu;
mod rules;
mod sample;
mod tables;
mod unit;

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::object::named_enum;
use crate::{Coverage, Report};
pub use gpu::{Driver, Gpu};
use rules::{Service, Setting};
use sample::Sampler;
use unit::Unit;

/// Naming a unit's kernels means decoding it, so for each GPU only the first few get theirs.
const UNITS_WITH_KERNELS: usize = 20;

named_enum!(Verdict {
    /// Every unit has native code.
    Runs = "runs",
    /// Every unit is served, some only once the driver has compiled them.
    Jit = "jit",
    /// Some units are not served.
    Partial = "partial",
    /// No unit is served.
    Fails = "fails",
    Unknown = "unknown",
});

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Compatibility {
    pub driver: Option<u32>,
    pub coverage: Coverage,
    /// Whether the input has any GPU code at all.
    pub has_gpu_code: bool,
    /// One for each GPU.
    pub results: Vec<GpuResult>,
    /// What could not be read.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GpuResult {
    /// As it was asked for.
    pub gpu: String,
    pub target: String,
    /// Over all units for this GPU's maker.
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    /// Each file with code for this GPU's maker.
    pub files: Vec<FileResult>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FileResult {
    pub file: String,
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    /// The oldest NVIDIA driver branch on which the verdict holds.
    pub oldest_driver: Option<u32>,
    pub units: usize,
    /// The units that are not served, when others are.
    pub unserved: Vec<UnservedUnit>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UnservedUnit {
    pub object_id: String,
    pub targets: Vec<String>,
    /// Demangled; `null` past the first 20 units, or if they cannot be read.
    pub kernels: Option<Vec<String>>,
}

/// Judges an inventory. It opens the files again to decode a few images: one for each file's
/// toolkit, and those whose kernels it names.
pub fn judge(mut report: Report, gpus: &[Gpu], driver: Option<Driver>) -> Compatibility {
    let mut sampler = Sampler::default();
    sampler.find_relocatable(&mut report);
    if gpus.iter().any(Gpu::is_nvidia) {
        sampler.find_toolkits(&mut report);
    }
    let files = unit::by_file(&report).into_iter().map(|(name, units)| {
        (name, File { toolkit: sample::toolkit(&units), units, is_incomplete: false })
    });
    let mut files: BTreeMap<_, _> = files.collect();
    let hides_images = |o: &&crate::Object| o.is_problem() && !o.kind.is_image();
    for object in report.objects.iter().filter(hides_images) {
        files.entry(report.file_of(object)).or_default().is_incomplete = true;
    }
    for artifact in report.artifacts.iter().filter(|artifact| artifact.error.is_some()) {
        files.entry(artifact.path.clone()).or_default().is_incomplete = true;
    }

    let mut judge = Judge { report: &report, sampler, driver, named_units: 0 };
    Compatibility {
        driver: driver.map(Driver::branch),
        coverage: report.coverage,
        has_gpu_code: !files.is_empty(),
        results: gpus.iter().map(|gpu| judge.gpu(gpu, &files)).collect(),
        problems: report.problems().collect(),
    }
}

/// The images, as indices into `objects`, that one of `gpus` loads or may load.
pub(crate) fn loaded_images(report: &Report, gpus: &[Gpu]) -> HashSet<usize> {
    let mut loaded = HashSet::new();
    for unit in unit::units(report) {
        for gpu in gpus {
            let Some(best) = unit.best(&gpu.device, Setting::default()).1 else { continue };
            // Which AMD feature variant loads depends on settings that the GPU's name may not give.
            let fits = |m: &&unit::Member| {
                rules::fit(m.image, &gpu.device, Setting::default()).service > Service::Blocked
            };
            let is_variant = |m: &&unit::Member| {
                (m.image.kind, &m.image.target) == (best.image.kind, &best.image.target)
            };
            loaded
                .extend(unit.loadable().filter(is_variant).filter(fits).map(|member| member.index));
        }
    }
    loaded
}

#[derive(Default)]
struct File<'a> {
    units: Vec<Unit<'a>>,
    toolkit: Option<u32>,
    /// Damage may hide some of its images.
    is_incomplete: bool,
}

struct Judge<'a> {
    report: &'a Report,
    sampler: Sampler,
    driver: Option<Driver>,
    named_units: usize,
}

impl Judge<'_> {
    fn gpu(&mut self, gpu: &Gpu, files: &BTreeMap<String, File>) -> GpuResult {
        self.named_units = 0;
        let judged = files.iter().filter_map(|(name, file)| self.file(gpu, name, file));
        let (results, links): (Vec<_>, Vec<bool>) = judged.unzip();
        // Linker input beside linked code, such as a static library in a wheel, is no fault.
        let only_links = links.iter().all(|&only| only);
        let counted = results.iter().zip(&links).filter(|(_, only)| only_links || !**only);
        let verdicts: Vec<_> = counted.map(|(file, _)| file.verdict).collect();
        let verdict = if files.is_empty() { Verdict::Unknown } else { combine(&verdicts) };
        let reasons = explain::overall(gpu, &results, files.is_empty());
        GpuResult { gpu: gpu.label.clone(), target: gpu.target(), verdict, reasons, files: results }
    }

    /// The result, and whether the file holds nothing but linker input.
    fn file(&mut self, gpu: &Gpu, name: &str, file: &File) -> Option<(FileResult, bool)> {
        let concerned: Vec<_> = file.units.iter().filter(|u| u.concerns(&gpu.device)).collect();
        if concerned.is_empty() && !(file.is_incomplete && file.units.is_empty()) {
            return None;
        }
        let setting = Setting { driver: self.driver, toolkit: file.toolkit, zstd: false };
        let units = concerned.iter().filter(|unit| unit.loadable().next().is_some());
        let fits: Vec<_> = units.map(|unit| (*unit, unit.best(&gpu.device, setting).0)).collect();
        let mut verdicts: Vec<_> = fits.iter().map(|(_, fit)| verdict_of(fit.service)).collect();
        verdicts.extend(file.is_incomplete.then_some(Verdict::Unknown));
        let verdict = combine(&verdicts);
        let unserved = fits.iter().filter(|(_, fit)| fit.service <= Service::Blocked);
        let unserved: Vec<_> = match verdict {
            Verdict::Partial => unserved.map(|(unit, _)| self.describe(unit)).collect(),
            _ => Vec::new(),
        };
        let served = fits.iter().filter(|(_, fit)| fit.service >= Service::Jit);
        let result = FileResult {
            file: name.to_owned(),
            verdict,
            reasons: explain::file(gpu, self.driver, &fits, &unserved, file.is_incomplete),
            oldest_driver: served.filter_map(|(_, fit)| fit.driver).max(),
            units: fits.len(),
            unserved,
        };
        Some((result, fits.is_empty() && !file.is_incomplete))
    }

    fn describe(&mut self, unit: &Unit) -> UnservedUnit {
        self.named_units += 1;
        let is_named = self.named_units <= UNITS_WITH_KERNELS;
        UnservedUnit {
            object_id: unit.container.id.to_string(),
            targets: explain::targets([unit]),
            kernels: is_named.then(|| self.sampler.kernel_names(self.report, unit)).flatten(),
        }
    }
}

fn verdict_of(service: Service) -> Verdict {
    match service {
        Service::Native => Verdict::Runs,
        Service::Jit => Verdict::Jit,
        Service::Uncertain => Verdict::Unknown,
        Service::Blocked | Service::None => Verdict::Fails,
    }
}

fn combine(parts: &[Verdict]) -> Verdict {
    let any = |verdict| parts.contains(&verdict);
    let served = any(Verdict::Runs) || any(Verdict::Jit);
    match () {
        _ if any(Verdict::Partial) || (served && any(Verdict::Fails)) => Verdict::Partial,
        _ if any(Verdict::Unknown) => Verdict::Unknown,
        _ if !served => Verdict::Fails,
        _ if any(Verdict::Jit) => Verdict::Jit,
        _ => Verdict::Runs,
    }
}
