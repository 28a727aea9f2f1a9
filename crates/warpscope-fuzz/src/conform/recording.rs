//! What a GPU gave, as a file keeps it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use warpscope_check::{Case, Outcome, Target};
use warpscope_cuda::Ptxas;
use warpscope_launch::{Launch, Stop, StopKind};

use crate::generate::{FIRST_RELEASED_VERSION, GENERATOR_VERSION};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Vectors {
    pub device: String,
    pub arch: Target,
    pub ptxas: String,
    /// One form in this many is probed.
    pub form_stride: usize,
    pub generated_programs: u64,
    /// Each is whole, so that the recording outlasts changes to the generator.
    #[serde(default)]
    pub(super) programs: Vec<Program>,
    /// All that release 0.1.0 kept: from a digest of a run to a digest of its outputs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    results: BTreeMap<String, Digested>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Program {
    pub name: String,
    pub ptx: String,
    pub launch: Launch,
    pub runs: Vec<Recorded>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Recorded {
    pub opt: u8,
    #[serde(flatten)]
    pub gave: Gave,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Gave {
    /// One for each `out` or `inout` buffer.
    Outputs(Vec<Bytes>),
    Stop(Stop),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Bytes(#[serde(with = "hex")] Vec<u8>);

/// A result in the form that is compared. All stops are alike, since a GPU tells few apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digested(String);

fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

impl Gave {
    /// `None` if the code was not made, or the executor cannot run it.
    pub fn of(outcome: &Outcome, launch: &Launch) -> Option<Self> {
        match outcome {
            Outcome::Finished(finished) => {
                let outputs = finished.outputs(launch);
                Some(Self::Outputs(outputs.iter().map(|output| Bytes(output.to_vec())).collect()))
            }
            Outcome::Stopped(Stop {
                kind: StopKind::Unsupported | StopKind::BadLaunch, ..
            }) => None,
            Outcome::Stopped(stop) => Some(Self::Stop(stop.clone())),
            Outcome::NotCompiled(_) => None,
        }
    }

    pub fn digested(&self) -> Digested {
        Digested(match self {
            Self::Outputs(outputs) => {
                digest(Vec::from_iter(outputs.iter().flat_map(|Bytes(bytes)| bytes).copied()))
            }
            Self::Stop(_) => "stopped".into(),
        })
    }
}

impl Vectors {
    /// Digests stand for the programs of the release that wrote them.
    pub(super) fn generator_version(&self) -> u32 {
        if self.results.is_empty() { GENERATOR_VERSION } else { FIRST_RELEASED_VERSION }
    }

    pub fn new(
        device: &str,
        arch: Target,
        ptxas: &Ptxas,
        form_stride: usize,
        generated_programs: u64,
    ) -> Self {
        Self {
            device: device.to_owned(),
            arch,
            ptxas: ptxas.version().to_owned(),
            form_stride,
            generated_programs,
            programs: Vec::new(),
            results: BTreeMap::new(),
        }
    }

    /// What a recording that holds only digests has for a case.
    pub(super) fn digest_of(&self, case: &Case, opt: u8) -> Option<Digested> {
        if self.results.is_empty() {
            return None;
        }
        let run = format!("{}{}{opt}", case.module, serde_json::json!(case.launch));
        self.results.get(&digest(run)).cloned()
    }
}
