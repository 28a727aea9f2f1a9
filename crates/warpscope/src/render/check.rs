//! The result of a check, for people.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::Style;
use warpscope_fuzz::oracle::{Check, Executor, Run, Verdict};

use super::table::{Cell, Column, Table};
use super::{BAD, FAINT, GOOD, WARNING, printable};

const MOST_WORDS: usize = 8;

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
    let levels: BTreeSet<_> = runs.iter().map(|run| run.opt).collect();
    let heading =
        |level: &Option<u8>| Column::left(level.map_or("SHIPPED".into(), |it| format!("-O{it}")));
    let mut table = Table::new(
        ["PTXAS", "TARGET", "RUN ON"]
            .map(Column::left)
            .into_iter()
            .chain(levels.iter().map(heading)),
    );
    for row in
        runs.chunk_by(|a, b| (a.executor, &a.ptxas, &a.arch) == (b.executor, &b.ptxas, &b.arch))
    {
        let executor = if row[0].executor == Executor::Gpu { "GPU" } else { "emulator" };
        let names = [&row[0].ptxas, &row[0].arch]
            .map(|name| name.clone().unwrap_or("-".into()))
            .into_iter()
            .chain([executor.into()]);
        let cells = levels
            .iter()
            .map(|level| row.iter().find(|run| run.opt == *level).map_or(Cell::from("-"), cell));
        table.row(names.map(Cell::from).chain(cells));
    }
    table
}

fn word(run: &Run, output: usize, offset: usize) -> Option<u32> {
    let digits = run.outputs.as_ref()?.get(output)?.get(2 * offset..)?;
    u32::from_str_radix(&format!("{digits:0<8.8}"), 16).ok().map(u32::swap_bytes)
}

pub fn write(out: &mut impl Write, check: &Check) -> io::Result<()> {
    let style = style(check.verdict);
    let reason: Vec<_> = check.reason.lines().map(printable).collect();
    writeln!(out, "{style}{}{style:#}: {}", check.verdict, reason.join("\n"))?;
    if check.possibly_ours {
        writeln!(out, "-O0 differs too, so the fault is possibly warpscope's own.")?;
    }
    writeln!(out)?;
    matrix(check).write(out)?;
    let words: BTreeSet<_> = check
        .runs
        .iter()
        .flat_map(|run| &run.differences)
        .map(|it| (it.output, it.offset))
        .collect();
    if words.is_empty() {
        return Ok(());
    }
    let has_one_ptxas = check.runs[1..].iter().all(|run| run.ptxas == check.runs[1].ptxas);
    let heading = |run: &Run| match (run.executor, run.opt) {
        (Executor::Reference, _) => "REFERENCE".to_owned(),
        (Executor::Emulator, Some(opt)) if has_one_ptxas => format!("-O{opt}"),
        _ => run.label().replace("ptxas ", ""),
    };
    let mut table = Table::new(
        ["OUTPUT".to_owned(), "BYTE".into()]
            .into_iter()
            .chain(check.runs.iter().map(heading))
            .map(Column::right),
    );
    for &(output, offset) in words.iter().take(MOST_WORDS) {
        let values = check.runs.iter().map(|run| match word(run, output, offset) {
            value @ Some(bits) if value != word(&check.runs[0], output, offset) => {
                Cell::from(format!("{bits:#010x}")).styled(style)
            }
            value => value.map_or("-".into(), |bits| format!("{bits:#010x}")).into(),
        });
        table.row([output, offset].map(|it| Cell::from(it.to_string())).into_iter().chain(values));
    }
    writeln!(out)?;
    table.write(out)
}
