//! Tries one program on many releases of ptxas. A fault that was fixed can come back, so none is
//! skipped.

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_cuda::{Ptxas, version_order};

use super::check::Survey;
use super::open::Program;
use super::tools::Tools;
use crate::arguments::Pattern;
use crate::{Error, Oracle, Run, Verdict};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Bisected {
    #[serde(flatten)]
    pub survey: Survey,
    /// One for each version that fails.
    pub workarounds: Vec<Workaround>,
    /// Published versions that could not be installed, with the reasons.
    pub unavailable: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Workaround {
    pub ptxas: String,
    /// The highest level at which this version is right.
    pub level: Option<u8>,
    /// The nearest version that is right at every level tried. Of two as near, the newer.
    pub version: Option<String>,
}

fn workarounds(runs: &[Run]) -> Vec<Workaround> {
    let rows: Vec<_> = runs.chunk_by(|a, b| a.origin.ptxas == b.origin.ptxas).collect();
    let is_right = |run: &Run| run.verdict == Some(Verdict::Agree);
    let mut workarounds = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if !row.iter().any(|run| run.verdict.is_some_and(Verdict::is_finding)) {
            continue;
        }
        let good = (0..rows.len()).rev().filter(|&other| rows[other].iter().all(is_right));
        let nearest = good.min_by_key(|other| other.abs_diff(index));
        workarounds.push(Workaround {
            ptxas: row[0].origin.ptxas.clone().unwrap_or_default(),
            level: row.iter().filter(|run| is_right(run)).filter_map(|run| run.origin.opt).max(),
            version: nearest.and_then(|other| rows[other][0].origin.ptxas.clone()),
        });
    }
    workarounds
}

/// Installs each version from `since` on. Those that cannot be had go to `unavailable`.
fn published(
    tools: &Tools,
    since: Option<&str>,
    unavailable: &mut Vec<String>,
) -> Result<Vec<Ptxas>, Error> {
    let oldest = since.map(version_order);
    let mut compilers = Vec::new();
    for version in tools.toolchain.published_ptxas()? {
        if Some(version_order(&version)) < oldest {
            continue;
        }
        match tools.toolchain.ptxas(Some(&version)).map_err(Error::from) {
            Ok(ptxas) => compilers.push(ptxas),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => unavailable.push(format!("{version}: {error}")),
        }
    }
    Ok(compilers)
}

/// The versions in `tools`, or else the published ones, with the oldest first.
pub(super) fn releases(
    tools: &Tools,
    since: Option<&str>,
    unavailable: &mut Vec<String>,
) -> Result<Vec<Ptxas>, Error> {
    let mut compilers = match tools.ptxas[..] {
        [] => published(tools, since, unavailable)?,
        _ => tools.compilers(None)?,
    };
    if compilers.is_empty() {
        return Err(Error::Request(format!("there is no ptxas to try {}", unavailable.join("\n"))));
    }
    compilers.sort_by_key(|ptxas| version_order(ptxas.version()));
    Ok(compilers)
}

impl Program {
    /// Tries the versions in `tools`, or else every published one from `since` on.
    pub fn bisect(&self, tools: &Tools, since: Option<&str>) -> Result<Bisected, Error> {
        let mut subject = self.subject(Pattern::Random)?;
        subject.shipped = None;
        let mut unavailable = Vec::new();
        let compilers = releases(tools, since, &mut unavailable)?;
        let mut oracle = Oracle::new(tools.settings.clone());
        let candidates =
            oracle.candidates(&subject, &self.builds(&compilers, tools, &[0, 1, 2, 3]))?;
        let survey = self.survey(&mut oracle, &candidates, &mut subject)?;
        let runs = &survey.check.runs[1..];
        if let Some(newest) = runs.last().filter(|_| runs.iter().all(|run| run.verdict.is_none())) {
            let said = newest.reason.as_deref().unwrap_or_default();
            return Err(Error::Request(format!(
                "every version refuses the source; the newest says: {said}"
            )));
        }
        Ok(Bisected { workarounds: workarounds(runs), survey, unavailable })
    }
}
