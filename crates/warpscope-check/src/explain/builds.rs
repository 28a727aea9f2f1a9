//! What a report says of the builds that were tried: which releases fail, and what avoids it.

use std::fmt::Write;

use warpscope_cuda::version_order;

use crate::Verdict;
use crate::finding::{Affected, Finding};

/// The releases at the failing level, the oldest first, each with whether it fails for any target.
fn releases(finding: &Finding) -> Vec<(&str, bool)> {
    let is_decided = |it: &&Affected| it.verdict == Verdict::Agree || it.verdict.is_finding();
    let tried = finding.affected.iter().filter(|it| it.opt == finding.opt).filter(is_decided);
    let mut releases: Vec<_> = tried.map(|it| (&*it.ptxas, it.verdict.is_finding())).collect();
    releases.sort_by_key(|&(version, fails)| (version_order(version), !fails));
    releases.dedup_by_key(|&mut (version, _)| version);
    releases
}

fn range(finding: &Finding) -> String {
    let releases = releases(finding);
    let failing: Vec<_> = releases.iter().filter(|it| it.1).map(|it| it.0).collect();
    match (&releases[..], failing.first().zip(failing.last())) {
        ([(first, _), .., (last, _)], Some((oldest, newest))) => format!(
            "Of {} releases from {first} to {last} that can compile the case, {} fail. The oldest is {oldest}, and the newest {newest}.",
            releases.len(),
            failing.len()
        ),
        _ => format!(
            "No release but {} gave a result. `warpscope bisect --update` on this folder tries every published one.",
            finding.ptxas
        ),
    }
}

/// `hidden` is an instruction that is compiled rightly when the optimiser cannot see around it.
fn workarounds(finding: &Finding, hidden: Option<&str>) -> Vec<String> {
    let right = finding.affected.iter().filter(|it| it.verdict == Verdict::Agree);
    let right: Vec<_> = right.filter(|it| it.arch == finding.arch).collect();
    let levels = right.iter().filter(|it| it.ptxas == finding.ptxas).map(|it| it.opt);
    let others = right.iter().filter(|it| it.opt == finding.opt).map(|it| &it.ptxas);
    let mut ways = Vec::new();
    ways.extend(hidden.map(|mnemonic| {
        format!(
            "Pass the operands and the result of `{mnemonic}` through volatile shared memory, and branch around it in place of any guard."
        )
    }));
    ways.extend(levels.max().map(|level| format!("Compile with `-Xptxas -O{level}`.")));
    ways.extend(others.max_by_key(|it| version_order(it)).map(|it| format!("Use ptxas {it}.")));
    ways
}

/// Neighbouring releases with the same result share a row.
fn table(affected: &[Affected]) -> String {
    let mut sorted = Vec::from_iter(affected);
    sorted.sort_by_key(|it| (it.arch, it.opt, version_order(&it.ptxas)));
    let mut text = String::from("| ptxas | Target | Level | Result |\n|---|---|---|---|\n");
    for run in sorted.chunk_by(|a, b| (a.arch, a.opt, a.verdict) == (b.arch, b.opt, b.verdict)) {
        let Affected { ptxas, arch, opt, verdict } = run[0];
        let last = run[1..].last().map(|it| format!(" to {}", it.ptxas)).unwrap_or_default();
        let _ = writeln!(text, "| {ptxas}{last} | {arch} | -O{opt} | {verdict} |");
    }
    text
}

pub(super) fn builds(finding: &Finding, hidden: Option<&str>) -> String {
    let ways = match &workarounds(finding, hidden)[..] {
        [] => "Nothing that was tried avoids the fault.\n".to_owned(),
        ways => {
            let list = String::from_iter(ways.iter().map(|way| format!("- {way}\n")));
            format!("Each of these was tried, and gives the right result:\n\n{list}")
        }
    };
    let (range, table) = (range(finding), table(&finding.affected));
    format!("## Releases\n\n{range}\n\n{table}\n## Workarounds\n\n{ways}\n")
}
