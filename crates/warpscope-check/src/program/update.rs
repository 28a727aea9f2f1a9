//! Writes a finding's report anew, with other releases of ptxas in it.

use std::path::Path;

use warpscope_files::{OutputFolder, Replace, read_text};

use super::bisect::releases;
use super::open::Program;
use super::tools::Tools;
use crate::case::MOST_PTX_BYTES;
use crate::finding::{CPP_PROGRAM, REPRODUCER};
use crate::triage::{self, Name, Symptom};
use crate::{Cpp, Culprit, Draft, Earlier, Error, Finding, Oracle};

fn stored_cpp(finding: &Finding, folder: &Path) -> Result<Option<Cpp>, Error> {
    let Some(origin) = finding.source.clone() else { return Ok(None) };
    Ok(Some(Cpp {
        program: read_text(&folder.join(CPP_PROGRAM), MOST_PTX_BYTES)?,
        reproducer: read_text(&folder.join(REPRODUCER), MOST_PTX_BYTES)?,
        fault: (origin.stage == Culprit::FrontEnd).then(|| finding.reason.clone()),
        origin,
    }))
}

impl Program {
    /// Tries the versions that [`Self::bisect`] would on the finding that this was opened from. Its
    /// case, its signature, and its title and description stay as they are.
    pub fn update_finding(&self, tools: &Tools, since: Option<&str>) -> Result<Finding, Error> {
        let Some((folder, finding)) = &self.finding else {
            return Err(Error::Request("only the folder of a finding can be updated".into()));
        };
        let own_tools = Tools { ptxas: Vec::new(), levels: Vec::new(), ..tools.clone() };
        let builds = self.builds(&self.compilers(&own_tools)?, &own_tools, &[finding.opt]);
        let mut oracle = Oracle::new(tools.settings.clone());
        let case = finding.subject(folder)?.case;
        let cpp = stored_cpp(finding, folder)?;
        let symptom = match cpp.as_ref().is_some_and(|cpp| cpp.fault.is_some()) {
            true => Ok(Symptom::of_front_end(&builds[0])),
            false => triage::confirm(&mut oracle, &[&case], &builds)?.remove(0),
        };
        let symptom = symptom.map_err(|verdict| {
            Error::Request(format!(
                "the finding is not updated, since its verdict is now {verdict}"
            ))
        })?;
        let draft = Draft {
            name: Name::new(finding.signature.clone(), finding.features.clone()),
            symptom: &symptom,
            original: &finding.original(folder)?,
            reduced: finding.reduced.as_ref().map(|_| case),
            generated: finding.generated.clone(),
            hits: finding.hits,
            cpp,
            earlier: Some(Earlier::SameCase(finding)),
        };
        let versions = releases(tools, since, &mut Vec::new())?;
        let folder = OutputFolder::prepare(folder, &Finding::FILES, Replace::Always)?;
        draft.save(&mut oracle, &versions, &folder)
    }
}
