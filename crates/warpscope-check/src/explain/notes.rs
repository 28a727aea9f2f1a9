//! The report of a finding, ready to send to the compiler's makers.

use std::collections::BTreeSet;
use std::fmt::{LowerHex, Write};

use warpscope_launch::{Direction, Launch};

use super::builds::builds;
use super::departure::Departure;
use super::explanation::Explanation;
use super::markdown::fenced;
use super::statement::{heading, statement};
use crate::finding::{Finding, PROGRAM, REDUCED};
use crate::{Culprit, Subject};

fn in_hex(values: &[impl LowerHex]) -> String {
    values.iter().map(|value| format!("{value:#x}")).collect::<Vec<_>>().join(", ")
}

fn describe(launch: &Launch) -> String {
    let arguments = launch.arguments.iter().map(|argument| match &argument.pointers[..] {
        [pointer] if argument.bytes.len() == 8 => match &launch.buffers[pointer.buffer] {
            buffer if buffer.direction == Direction::Out => {
                format!("a zeroed buffer of {} bytes", buffer.bytes.len())
            }
            buffer if buffer.bytes.len() <= 16 => {
                format!("a buffer with the bytes `{}`", hex::encode(buffer.bytes.as_slice()))
            }
            buffer => format!("a buffer of {} bytes, as in `reproduce.cu`", buffer.bytes.len()),
        },
        _ => {
            format!("`0x{}`", hex::encode(argument.bytes.iter().rev().copied().collect::<Vec<_>>()))
        }
    });
    format!(
        "Launch with grid {:?} and block {:?}. Arguments: {}.\n\n",
        launch.geometry.grid,
        launch.geometry.block,
        arguments.collect::<Vec<_>>().join("; ")
    )
}

/// The kernel of a `.cu` file, and the command on its first line.
fn in_cpp(reproducer: &str) -> String {
    let command = reproducer.lines().next().unwrap_or_default().trim_start_matches("// ");
    let kernel = reproducer.lines().skip_while(|line| !line.contains("__global__"));
    let kernel = kernel.take_while(|line| !line.is_empty()).map(str::to_owned);
    let how =
        "`reproduce.cu` has its inputs and its right result, and prints `right` or `WRONG`.\n\n";
    format!(
        "## In CUDA C++\n\n{}{how}{}",
        fenced("cpp", kernel),
        fenced("sh", [command.to_owned()])
    )
}

fn front_end_notes(finding: &Finding, nvcc: &str, subject: &Subject, reproducer: &str) -> String {
    let Finding { arch, signature, reason, .. } = finding;
    let evidence = "No GPU was used: the right result follows from the rules of C++, and the wrong one \
                    comes from running the PTX on warpscope's interpreter. ptxas plays no part.";
    let ptx = fenced("ptx", subject.text.lines().map(str::to_owned));
    let operations = Vec::from_iter(finding.features.iter().map(String::as_str)).join(", ");
    let heading =
        heading(finding, || format!("nvcc's front end gives wrong PTX for: {operations}"));
    format!(
        "{heading}Found with nvcc {nvcc} for {arch}. Signature: `{signature}`\n\n\
         For a well-defined kernel, {reason}.\n\n{evidence}\n\n{}## The PTX\n\n{}\n",
        in_cpp(reproducer),
        ptx.trim_end()
    )
}

/// `reproducer` is the C++ that the case was compiled from, if it was.
pub(crate) fn notes(
    finding: &Finding,
    subject: &Subject,
    explanation: &Explanation,
    reproducer: Option<&str>,
) -> String {
    if let Some((source, reproducer)) = finding.source.as_ref().zip(reproducer)
        && source.stage == Culprit::FrontEnd
    {
        return front_end_notes(finding, &source.nvcc, subject, reproducer);
    }
    let Finding { arch, opt, .. } = finding;
    let file = if finding.reduced.is_some() { REDUCED } else { PROGRAM };
    let mut text = statement(finding, &subject.case, explanation);
    text.extend(reproducer.map(in_cpp));
    text +=
        &format!("## To reproduce\n\n{}", fenced("ptx", subject.text.lines().map(str::to_owned)));
    text += &describe(&subject.case.launch);
    let mut commands = vec![format!("ptxas -arch={arch} -O{opt} {file}")];
    commands.extend(BTreeSet::from([0, *opt]).iter().filter(|_| reproducer.is_none()).map(|opt| {
        format!("nvcc -arch={arch} -Xptxas -O{opt} reproduce.cu -o reproduce && ./reproduce")
    }));
    text += &fenced("sh", commands);
    text += &builds(finding, explanation.cure.as_deref());
    text + &machine_code(subject, explanation, *opt)
}

fn machine_code(subject: &Subject, explanation: &Explanation, opt: u8) -> String {
    let (mut text, [unoptimised, optimised]) = (String::new(), &explanation.listings);
    let instruction =
        |offset: u64| optimised.get(offset as usize / 16).cloned().unwrap_or_default();
    if let Some(departure) = &explanation.departure {
        let source: Vec<_> = subject.text.lines().collect();
        let line =
            |number: u32| source.get((number as usize).wrapping_sub(1)).map_or("", |it| it.trim());
        let _ = write!(
            text,
            "## The correct values\n\nThread {}, by line of PTX:\n\n",
            departure.thread
        );
        text += &fenced(
            "text",
            departure.trace.iter().map(|(number, values)| {
                format!("{number:>4}  {:<52} {}", line(*number), in_hex(values))
            }),
        );
        let value =
            departure.value.map(|it| format!(", which gives `{it:#x}`")).unwrap_or_default();
        let Departure { instruction: first, code_offset, .. } = departure;
        let finding = match &departure.stops_short_at {
            Some(mnemonic) => format!(
                "The code stores the result of `{mnemonic}` as it is. What the PTX goes on to do with it is missing."
            ),
            None => format!(
                "Followed back from the store, the wrong value begins with `{first}` at {code_offset:#06x}{value}."
            ),
        };
        text += &format!(
            "## Where the code departs from them\n\n{finding} These steps feed the store:\n\n"
        );
        let mark = |offset: u64| if offset == departure.code_offset { '>' } else { ' ' };
        text += &fenced(
            "text",
            departure.chain.iter().map(|(offset, values)| {
                format!("{} {:<56} {}", mark(*offset), instruction(*offset), in_hex(values))
            }),
        );
    }
    if let Some(offset) = explanation.uniform_conflict {
        let _ = write!(
            text,
            "At `{}`, lanes read a uniform register that other lanes of the warp have changed. A value that differs by lane seems to be kept in it.\n\n",
            instruction(offset)
        );
    }
    if !optimised.is_empty() {
        // Unoptimised code is full of moves of a register to itself.
        let is_idle = |line: &&String| {
            line.split_once("MOV ")
                .and_then(|it| it.1.split_once(", "))
                .is_some_and(|(to, from)| to == from)
        };
        let left: Vec<_> = unoptimised.iter().filter(|line| !is_idle(line)).collect();
        let row = |index: usize| {
            format!(
                "{:<64} {}",
                left.get(index).map_or("", |it| it),
                optimised.get(index).map_or("", |it| it)
            )
        };
        let rows = [format!("{:<64} -O{opt}", "-O0")]
            .into_iter()
            .chain((0..left.len().max(optimised.len())).map(row));
        text += &format!("## Machine code\n\n{}", fenced("text", rows));
    }
    text.trim_end().to_owned() + "\n"
}
