//! The two programs that we take from NVIDIA's toolkit.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::{Error, process};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    Ptxas,
    Nvdisasm,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ptxas => "ptxas",
            Self::Nvdisasm => "nvdisasm",
        }
    }

    /// What is installed when no version is named and none is at hand.
    pub fn default_version(self) -> &'static str {
        match self {
            Self::Ptxas => "13.5.37",
            Self::Nvdisasm => "13.5.76",
        }
    }

    pub(crate) fn file_name(self) -> String {
        format!("{self}{}", std::env::consts::EXE_SUFFIX)
    }

    /// Asks the program, which answers with a line such as `... release 13.2, V13.2.78`.
    pub(crate) fn version_of(self, program: &Path) -> Result<String, Error> {
        let text =
            process::output(Command::new(program).arg("--version"), Duration::from_secs(30))?;
        let mut versions = text.split_whitespace().filter_map(|word| word.strip_prefix('V'));
        let version = versions.find(|word| is_version(word)).filter(|_| text.contains(self.name()));
        version.map(str::to_owned).ok_or_else(|| {
            Error::Missing(format!(
                "{} is not {self}, to judge by its --version",
                program.display()
            ))
        })
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Whether a request for a tool names a version, and not a path to run.
pub fn is_version(text: &str) -> bool {
    text.split('.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

/// A key that sorts versions such as `13.1.80` and `13.1.115` from old to new.
pub fn version_order(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}
