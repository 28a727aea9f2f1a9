//! Decodes the few images for which headers are not enough.

use std::collections::HashMap;
use std::path::Path;

use super::unit::{Unit, by_file, units};
use crate::compress::{self, Buffer};
use crate::error::{Defect, Read};
use crate::limits::Budget;
use crate::reader::Reader;
use crate::source::Source;
use crate::{Compression, Coverage, Kernel, Kind, Object, Report, code};

/// Holds one file open at a time, with the compressed containers on the way to the last image.
#[derive(Default)]
pub(super) struct Sampler {
    open: Option<(usize, Source)>,
    /// By artifact. All samples of a file share one.
    budgets: HashMap<usize, Budget>,
    decoded: HashMap<usize, Buffer>,
    /// By image, since most GPUs miss the same units.
    names: HashMap<usize, Option<Vec<String>>>,
}

impl Sampler {
    fn read(&mut self, report: &Report, index: usize) -> Read<(Object, Vec<Kernel>)> {
        let mut object = report.objects[index].clone();
        let artifact = object.location.artifact;
        let source = match self.open.take().filter(|open| open.0 == artifact) {
            Some((_, source)) => source,
            None => Source::open(Path::new(&report.artifacts[artifact].path))
                .map_err(Defect::unsupported)?,
        };
        let source = &self.open.insert((artifact, source)).1;
        let budget = self
            .budgets
            .entry(artifact)
            .or_insert_with(|| Budget::new(report.limits, source.len()));
        let line: Vec<_> =
            std::iter::successors(Some(index), |&at| report.objects[at].layout.parent).collect();
        self.decoded.retain(|held, _| line.contains(held));
        // The bytes so far are `range` of the file, or of the innermost decoded container.
        let (mut holder, mut range) = (None, 0..source.len());
        for &step in line.iter().rev() {
            let outer = &holder.map_or(&**source, |holder| &self.decoded[&holder])[range.clone()];
            let inner = &report.objects[step];
            let encoded = outer.range_at(inner.location.offset, inner.encoded_size)?;
            if inner.compression == Compression::None {
                range = range.start + encoded.start..range.start + encoded.end;
                continue;
            }
            if !self.decoded.contains_key(&step) {
                let buffer = compress::decode(inner, &outer[encoded], budget)?;
                self.decoded.extend(buffer.map(|buffer| (step, buffer)));
            }
            (holder, range) = (Some(step), 0..self.decoded[&step].len());
        }
        let bytes = &holder.map_or(&**source, |holder| &self.decoded[&holder])[range];
        let kernels = code::read(&mut object, bytes, false);
        Ok((object, kernels))
    }

    /// Adds to the report what decoding an image shows, damage included.
    fn learn(&mut self, report: &mut Report, index: usize) {
        let read = self.read(report, index);
        let object = &mut report.objects[index];
        match read {
            Ok((read, _)) => *object = Object { target: object.target.take(), ..read },
            Err(defect) => object.fail(defect),
        }
    }

    /// Outside a host file, no section name says that a fatbin holds relocatable code.
    pub fn find_relocatable(&mut self, report: &mut Report) {
        let bare = units(report).into_iter().filter(|it| it.container.location.section.is_none());
        let members = |unit: &Unit| unit.images.iter().map(|member| member.index).collect();
        let samples: Vec<(_, Vec<_>)> = bare
            .filter_map(|unit| Some((smallest([&unit], Kind::Cubin)?, members(&unit))))
            .collect();
        for (sample, members) in samples {
            if report.objects[sample].relocatable.is_none() {
                self.learn(report, sample);
            }
            if report.objects[sample].relocatable == Some(true) {
                members.into_iter().for_each(|at| report.objects[at].relocatable = Some(true));
            }
        }
        report.coverage = Coverage::of(&report.artifacts, &report.objects, report.analysis);
    }

    /// Gives each file a cubin whose producer is known, by decoding its smallest.
    pub fn find_toolkits(&mut self, report: &mut Report) {
        let unknown = by_file(report).into_values().filter(|units| toolkit(units).is_none());
        let samples: Vec<_> = unknown.filter_map(|units| smallest(&units, Kind::Cubin)).collect();
        samples.into_iter().for_each(|sample| self.learn(report, sample));
        report.coverage = Coverage::of(&report.artifacts, &report.objects, report.analysis);
    }

    pub fn kernel_names(&mut self, report: &Report, unit: &Unit) -> Option<Vec<String>> {
        let kinds = [Kind::Cubin, Kind::Amdgpu, Kind::Ptx];
        let sample = kinds.into_iter().find_map(|kind| smallest([unit], kind))?;
        if !self.names.contains_key(&sample) {
            let read = self.read(report, sample).ok().filter(|it| it.0.kernel_count.is_some());
            let name =
                |kernel: &Kernel| crate::demangle(&kernel.name).unwrap_or(kernel.name.to_string());
            self.names.insert(sample, read.map(|(_, kernels)| kernels.iter().map(name).collect()));
        }
        self.names[&sample].clone()
    }
}

/// The major CUDA release that built a file.
pub(super) fn toolkit(units: &[Unit]) -> Option<u32> {
    let mut cubins = units.iter().flat_map(Unit::loadable).filter(|m| m.image.kind == Kind::Cubin);
    let release = cubins.find_map(|member| member.image.producer.as_ref()?.toolkit.as_ref())?;
    release.split('.').next()?.parse().ok()
}

fn smallest<'a>(units: impl IntoIterator<Item = &'a Unit<'a>>, kind: Kind) -> Option<usize> {
    let members = units.into_iter().flat_map(Unit::loadable);
    let sound = members.filter(|member| member.image.kind == kind && !member.image.is_problem());
    Some(sound.min_by_key(|member| member.image.decoded_size)?.index)
}
