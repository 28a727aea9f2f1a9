//! The result of a check, for people.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::Style;
use warpscope_check::{Check, Checked, Departure, Executor, Run, Survey, Value, Verdict};

use super::table::{Cell, Column, Table};
use super::{BAD, FAINT, GOOD, WARNING, printable};

const MOST_VALUES: usize = 8;
const MOST_PRINTED_LINES: usize = 20;

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Agree => GOOD,
        _ if verdict.is_finding() => BAD,
        _ => WARNING,
    }
}

fn cell(run: &Run) -> Cell<'static> {
    let text = match (run.verdict, run.differing_words) {
        (None, _) => return Cell::from("refused").styled(FAINT),
        (Some(verdict), Some(words @ 1..)) => {
            format!("{verdict} ({})", super::number::count(words, "word"))
        }
        (Some(verdict), _) => verdict.to_string(),
    };
    Cell::from(text).styled(run.verdict.map_or(FAINT, style))
}

/// A row for each ptxas, and a column for each level.
pub fn matrix(check: &Check) -> Table<'static> {
    let runs = &check.runs[1..];
    let levels: BTreeSet<_> = runs.iter().map(|run| run.origin.opt).collect();
    let heading =
        |level: &Option<u8>| Column::left(level.map_or("SHIPPED".into(), |it| format!("-O{it}")));
    let mut table = Table::new(
        ["PTXAS", "TARGET", "RUN ON"]
            .map(Column::left)
            .into_iter()
            .chain(levels.iter().map(heading)),
    );
    let is_one_row = |a: &Run, b: &Run| {
        (a.executor, &a.origin.ptxas, a.origin.arch) == (b.executor, &b.origin.ptxas, b.origin.arch)
    };
    for row in runs.chunk_by(is_one_row) {
        let Run { executor, origin, .. } = &row[0];
        let executor = if *executor == Executor::Gpu { "GPU" } else { "emulator" };
        let names =
            [origin.ptxas.clone(), origin.arch.map(|it| it.to_string()), Some(executor.into())];
        let names = names.into_iter().map(|name| name.unwrap_or("-".into()));
        let cells = levels.iter().map(|level| {
            row.iter().find(|run| run.origin.opt == *level).map_or(Cell::from("-"), cell)
        });
        table.row(names.map(Cell::from).chain(cells));
    }
    table
}

/// A row for each of the first values that differ, and a column for each run.
fn values(check: &Check) -> Option<Table<'static>> {
    let mut places = BTreeSet::new();
    let all = check.runs.iter().flat_map(|run| &run.values);
    let values: Vec<&Value> = all.filter(|it| places.insert(&it.place)).take(MOST_VALUES).collect();
    let has_one_ptxas =
        check.runs[1..].iter().all(|run| run.origin.ptxas == check.runs[1].origin.ptxas);
    let heading = |run: &Run| match (run.executor, run.origin.opt) {
        (Executor::Reference, _) => "REFERENCE".to_owned(),
        (Executor::Emulator, Some(opt)) if has_one_ptxas => format!("-O{opt}"),
        (Executor::Emulator, None) => "SHIPPED".to_owned(),
        _ => run.label().replace("ptxas ", ""),
    };
    let runs = check.runs.iter().map(heading).map(Column::right);
    let mut table = Table::new([Column::left("VALUE")].into_iter().chain(runs));
    for value in &values {
        let cell = |run: &Run| match run.value_at(value) {
            Some(text) if text != value.expected => Cell::from(text).styled(style(check.verdict)),
            text => Cell::from(text.unwrap_or("-".into())),
        };
        table.row([Cell::from(value.place.clone())].into_iter().chain(check.runs.iter().map(cell)));
    }
    (!values.is_empty()).then_some(table)
}

pub fn write_verdict(out: &mut impl Write, check: &Check) -> io::Result<()> {
    let style = style(check.verdict);
    let reason: Vec<_> = check.reason.lines().map(printable).collect();
    writeln!(out, "{style}{}{style:#}: {}", check.verdict, reason.join("\n"))
}

/// The inputs that were tried, with the reason for each that was set aside.
fn write_patterns(out: &mut impl Write, survey: &Survey) -> io::Result<()> {
    let is_alike = |verdict| verdict == survey.check.verdict;
    let alike =
        survey.patterns.iter().filter(|it| is_alike(it.verdict)).map(|it| it.pattern.name());
    writeln!(
        out,
        "\n{} on these inputs: {}",
        survey.check.verdict,
        Vec::from_iter(alike).join(", ")
    )?;
    for attempt in survey.patterns.iter().filter(|it| !is_alike(it.verdict)) {
        let (name, verdict) = (attempt.pattern.name(), attempt.verdict);
        match verdict {
            Verdict::Agree => writeln!(out, "{FAINT}{verdict} on {name} inputs{FAINT:#}")?,
            _ => writeln!(
                out,
                "{FAINT}set aside, {verdict} on {name} inputs: {}{FAINT:#}",
                printable(&attempt.reason)
            )?,
        }
    }
    Ok(())
}

pub fn write(out: &mut impl Write, checked: &Checked) -> io::Result<()> {
    let check = &checked.survey.check;
    write_verdict(out, check)?;
    if check.possibly_ours {
        writeln!(out, "-O0 differs too, so the fault is possibly warpscope's own.")?;
    }
    writeln!(out)?;
    matrix(check).write(out)?;
    if let Some(table) = values(check) {
        writeln!(out)?;
        table.write(out)?;
    }
    if let Some(Departure { thread, code_offset, instruction, value, .. }) = &checked.departure {
        let value = value.map(|it| format!(", which gives {it:#x}")).unwrap_or_default();
        let instruction = printable(instruction);
        writeln!(
            out,
            "\nThread {thread} first leaves the reference's values at {code_offset:#06x}: {instruction}{value}"
        )?;
    }
    if let Some(mnemonic) = checked.departure.as_ref().and_then(|it| it.stops_short_at.as_ref()) {
        writeln!(
            out,
            "It stores the result of {}; the steps after that are missing",
            printable(mnemonic)
        )?;
    }
    if let Some(source) = &checked.source {
        writeln!(out, "The wrong value is stored at {}:{}", printable(&source.file), source.line)?;
    }
    if let Some(printed) = check.runs[0].printed.as_deref().filter(|text| !text.is_empty()) {
        writeln!(out, "\nOn the reference, printf writes:")?;
        for line in printed.lines().take(MOST_PRINTED_LINES) {
            writeln!(out, "  {}", printable(line))?;
        }
        if printed.lines().nth(MOST_PRINTED_LINES).is_some() {
            writeln!(out, "{FAINT}  ...  --json gives the rest{FAINT:#}")?;
        }
    }
    if checked.survey.patterns.len() > 1 {
        write_patterns(out, &checked.survey)?;
    }
    if let Some(launch) = &checked.launch {
        writeln!(out, "\n{FAINT}launch: {}{FAINT:#}", printable(launch))?;
    }
    Ok(())
}
