//! Campaigns and their findings, as a table and as a page.

use std::fmt::Write as _;
use std::io::{self, Write};

use html_escape::encode_text;
use warpscope_check::Executor;
use warpscope_check::Finding;
use warpscope_fuzz::campaign::Summary;

use super::number::count;
use super::table::{Cell, Column, Table};
use super::{FAINT, printable};

/// Such as `1200 programs: 1197 agree, 3 miscompile; 2 findings`.
pub fn line(summary: &Summary) -> String {
    let verdicts = summary
        .verdicts
        .iter()
        .filter(|it| *it.1 > 0)
        .map(|(verdict, count)| format!("{count} {verdict}"));
    let verdicts = Some(verdicts.collect::<Vec<_>>().join(", "))
        .filter(|it| !it.is_empty())
        .map(|it| format!(": {it}"));
    format!(
        "{}{}; {}",
        count(summary.programs as usize, "program"),
        verdicts.unwrap_or_default(),
        count(summary.findings.len(), "finding")
    )
}

fn evidence(finding: &Finding) -> &'static str {
    match finding.seen_on.contains(&Executor::Gpu) {
        _ if finding.verdict != warpscope_check::Verdict::Miscompile => "crash",
        true => "confirmed on hardware",
        false if finding.possibly_ours => "emulated, possibly ours",
        false => "emulated",
    }
}

/// The cells of a finding's row, less its folder.
fn row(finding: Option<&Finding>, signature: &str, hits: u64) -> [String; 4] {
    let statements = finding
        .map_or("-".into(), |it| it.reduced.as_ref().unwrap_or(&it.program).statements.to_string());
    [signature.to_owned(), hits.to_string(), statements, finding.map_or("-", evidence).to_owned()]
}

pub fn write(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    writeln!(out, "{}", line(summary))?;
    for (reason, programs) in &summary.undecided {
        let seed = summary.undecided_seeds.get(reason).map(|seed| format!(" (seed {seed})"));
        let (reason, seed) = (printable(reason), seed.unwrap_or_default());
        writeln!(out, "{FAINT}{programs:>8} undecided: {reason}{seed}{FAINT:#}")?;
    }
    for (programs, note) in [
        (summary.muted, "of known signatures"),
        (summary.repeated, "more were repeats, from campaigns that overlap"),
        (summary.pending, "still to reduce; the same command goes on with them"),
    ] {
        if programs > 0 {
            writeln!(out, "{FAINT}{programs:>8} {note}{FAINT:#}")?;
        }
    }
    let mut table = Table::new([
        Column::left("SIGNATURE"),
        Column::right("HITS"),
        Column::right("STATEMENTS"),
        Column::left("EVIDENCE"),
        Column::shrinking_path("FOLDER"),
    ]);
    for tally in &summary.findings {
        let cells = row(Finding::load(&tally.dir).ok().as_ref(), &tally.signature, tally.hits);
        table.row(cells.into_iter().chain([tally.dir.display().to_string()]).map(Cell::from));
        for case in &tally.cases {
            let mut cells = row(Finding::load(case).ok().as_ref(), "  with other opcodes", 0);
            cells[1].clear();
            table.row(cells.into_iter().chain([case.display().to_string()]).map(Cell::from));
        }
    }
    if summary.findings.is_empty() { Ok(()) } else { writeln!(out).and_then(|()| table.write(out)) }
}

pub fn page(summary: &Summary) -> String {
    let (mut rows, mut details) = (String::new(), String::new());
    for (index, tally) in summary.findings.iter().enumerate() {
        let [signature, rest @ ..] =
            row(Finding::load(&tally.dir).ok().as_ref(), &tally.signature, tally.hits)
                .map(|it| encode_text(&it).into_owned());
        let _ = writeln!(
            rows,
            "<tr><td><a href=\"#finding-{index}\">{signature}</a><td>{}",
            rest.join("<td>")
        );
        let reports = [&tally.dir].into_iter().chain(&tally.cases).map(|folder| {
            format!("{}\n\n{}", folder.display(), Finding::notes(folder).unwrap_or_default())
        });
        let _ = writeln!(
            details,
            "<details><summary>{signature}</summary><pre id=\"finding-{index}\">{}</pre></details>",
            encode_text(&reports.collect::<Vec<_>>().join("\n\n"))
        );
    }
    format!(
        include_str!("campaign.html"),
        totals = encode_text(&line(summary)),
        rows = rows,
        details = details
    )
}
