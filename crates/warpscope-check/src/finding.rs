//! A fault of ptxas, as it is kept in a folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpscope_cuda::version_order;
use warpscope_files::{OutputFolder, stored};
use warpscope_launch::{Launch, Stop, StopKind, Target};

use crate::case::MOST_PTX_BYTES;
use crate::replay::Recipe;
use crate::{Difference, Error, Executor, Output, Subject, Verdict};

const RECORD: &str = "finding.json";
pub(crate) const PROGRAM: &str = "program.ptx";
pub(crate) const CPP_PROGRAM: &str = "program.cu";
pub(crate) const REDUCED: &str = "reduced.ptx";
pub(crate) const NOTES: &str = "NOTES.md";
pub(crate) const REPRODUCER: &str = "reproduce.cu";

/// The contents of `finding.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Added by hand, to head the report in place of what warpscope can say of the fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub signature: String,
    pub verdict: Verdict,
    /// How many programs of its campaign showed it.
    pub hits: u64,
    /// The build that it was found with.
    pub ptxas: String,
    pub arch: Target,
    pub opt: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// Whether -O0 is wrong too.
    pub possibly_ours: bool,
    /// Where the wrong result was seen. Only `gpu` means hardware.
    pub seen_on: BTreeSet<Executor>,
    /// The first wrong word, or else what happened in place of a result.
    pub difference: Option<Difference>,
    pub reason: String,
    /// The parts of the signature that are operations or kinds of control flow.
    pub features: BTreeSet<String>,
    pub affected: Vec<Affected>,
    pub generated: Option<Generated>,
    /// Present if the PTX was compiled from C++.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<CppOrigin>,
    pub program: Stage,
    pub reduced: Option<Stage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Affected {
    pub ptxas: String,
    pub arch: Target,
    pub opt: u8,
    pub verdict: Verdict,
}

/// How a finding's PTX came from the C++ in its folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CppOrigin {
    pub nvcc: String,
    pub flags: Vec<String>,
    pub stage: Culprit,
    /// What the C++ says that the kernel's one output must be.
    #[serde(with = "hex")]
    pub expected: Vec<u8>,
}

/// The stage of the compiler that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Culprit {
    /// The PTX is wrong on the reference.
    FrontEnd,
    Ptxas,
}

/// What makes the program again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generated {
    pub seed: u64,
    pub generator_version: u32,
    /// The generator's own description of what it draws.
    pub shape: serde_json::Value,
}

/// The program before it was reduced, or after.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    pub statements: usize,
    pub launch: Launch,
}

impl Finding {
    /// The record goes last, so a folder that has one is whole.
    pub const FILES: [&str; 6] = [PROGRAM, CPP_PROGRAM, REDUCED, NOTES, REPRODUCER, RECORD];

    /// The folder that `path` names, if it is that of a finding or its `finding.json`.
    pub fn folder(path: &Path) -> Option<&Path> {
        let folder = if path.ends_with(RECORD) { path.parent()? } else { path };
        folder.join(RECORD).is_file().then_some(folder)
    }

    /// The folders of the findings at or below `path`, sorted.
    pub fn folders_under(path: &Path) -> Result<Vec<PathBuf>, Error> {
        let is_visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut folders = Vec::new();
        for entry in
            walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible)
        {
            let entry =
                entry.map_err(|cause| warpscope_files::Error::reading(path)(cause.into()))?;
            folders.extend(
                entry.path().parent().filter(|_| entry.file_name() == RECORD).map(Path::to_owned),
            );
        }
        Ok(folders)
    }

    pub fn load(folder: &Path) -> Result<Self, Error> {
        Ok(stored::load(&folder.join(RECORD))?)
    }

    /// The reduced program if there is one, or else the original.
    pub fn subject(&self, folder: &Path) -> Result<Subject, Error> {
        self.reduced
            .as_ref()
            .map_or_else(|| self.original(folder), |it| it.open(&folder.join(REDUCED)))
    }

    pub fn original(&self, folder: &Path) -> Result<Subject, Error> {
        self.program.open(&folder.join(PROGRAM))
    }

    pub fn notes(folder: &Path) -> Option<String> {
        warpscope_files::read_text(&folder.join(NOTES), MOST_PTX_BYTES).ok()
    }

    pub(crate) fn recipe(&self) -> Recipe {
        Recipe { ptxas: self.ptxas.clone(), opt: self.opt, flags: self.flags.clone() }
    }

    /// Adds the builds and the executors that were tried on the same case before, and not again.
    pub(crate) fn keep_sightings(&mut self, earlier: &Self) {
        self.seen_on.extend(&earlier.seen_on);
        self.affected.extend_from_slice(&earlier.affected);
        Affected::sort(&mut self.affected);
    }

    /// Rewrites the record alone.
    pub fn update(&self, folder: &Path) -> Result<(), Error> {
        Ok(stored::save(&folder.join(RECORD), self)?)
    }

    pub(crate) fn save(
        &self,
        folder: &OutputFolder,
        mut files: Vec<(&str, String)>,
    ) -> Result<(), Error> {
        files.push((RECORD, stored::to_text(self)));
        Ok(folder.write(&files)?)
    }
}

impl Affected {
    /// Of two results for one build, the first is kept.
    pub(crate) fn sort(results: &mut Vec<Self>) {
        let key = |it: &Self| (version_order(&it.ptxas), it.arch, it.opt);
        results.sort_by_key(key);
        results.dedup_by_key(|it| key(it));
    }
}

impl CppOrigin {
    /// How PTX fails the C++, given the output that it has on the reference or why it has none.
    pub fn fault(expected: &[u8], reference: Result<&Output, &Stop>) -> Option<String> {
        match reference {
            Ok(output) => {
                let mut pairs = output.to_vec().into_iter().zip(expected).enumerate();
                let (byte, (actual, right)) =
                    pairs.find(|(_, (actual, right))| actual != *right)?;
                Some(format!(
                    "the PTX stores {actual:#04x} at byte {byte} of the output, which must be {right:#04x}"
                ))
            }
            Err(stop) => (stop.kind == StopKind::Undefined)
                .then(|| format!("the PTX is undefined: {}", stop.message)),
        }
    }
}

impl Stage {
    pub(crate) fn of(subject: &Subject) -> Self {
        Self { statements: subject.case.statements(), launch: subject.case.launch.clone() }
    }

    fn open(&self, path: &Path) -> Result<Subject, Error> {
        Subject::parse(&warpscope_files::read_text(path, MOST_PTX_BYTES)?, self.launch.clone())
    }
}
