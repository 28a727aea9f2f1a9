//! The head of a report: what is wrong, why it is wrong, and how sure that is.

use std::collections::BTreeSet;

use super::explanation::Explanation;
use super::rules::{self, Rule, Use};
use crate::analysis::roles;
use crate::finding::Finding;
use crate::{Case, Executor, Holder, Verdict};

/// A title names this many instructions at most.
const MOST_NAMED: usize = 3;
const MANUAL: &str = "https://docs.nvidia.com/cuda/parallel-thread-execution/";

/// Such as "`cvt.sat.u32.s32` after `abs.s32`".
fn operations(names: &[String]) -> Option<String> {
    let quoted: Vec<_> = names.iter().rev().take(MOST_NAMED).map(|it| format!("`{it}`")).collect();
    match &quoted[..] {
        [] => None,
        [only] => Some(only.clone()),
        [last, earlier @ ..] => Some(format!("{last} after {}", earlier.join(" and "))),
    }
}

fn title(finding: &Finding, explanation: &Explanation) -> String {
    let subject = match operations(&explanation.mnemonics) {
        _ if explanation.uniform_conflict.is_some() => {
            return "A value that differs by lane is kept in a uniform register".into();
        }
        Some(operations) if finding.reduced.is_some() => operations,
        _ => "A kernel".into(),
    };
    let place = if finding.features.contains("loop") { " with a loop" } else { "" };
    let fault = match &finding.difference {
        Some(word) => format!("gives {:#x}, not {:#x}", word.actual, word.expected),
        None if finding.verdict == Verdict::CompilerCrash => "makes ptxas crash".into(),
        None => "does not run to its end".into(),
    };
    format!("{subject}{place} {fault}")
}

fn described(holder: &Holder) -> String {
    match holder {
        Holder::Output(index) => format!("output {index}"),
        Holder::Input(index) => format!("buffer {index}"),
        Holder::Variable(name) => format!("the variable `{name}`"),
    }
}

fn uses<'a>(case: &'a Case, explanation: &Explanation) -> Vec<Use<'a>> {
    let trace = explanation.departure.as_ref().map_or(&[][..], |it| &it.trace);
    let instructions = case.module.functions().flat_map(roles::instructions);
    let with_results = instructions.map(|instruction| {
        let steps = trace.iter().filter(|(line, _)| *line == instruction.position.line);
        Use { instruction, results: steps.flat_map(|(_, values)| values).copied().collect() }
    });
    with_results.collect()
}

fn cited(rule: &Rule) -> String {
    format!("{} (\"{}\")", rule.text, rule.section)
}

fn manual(mnemonics: &[String], uses: &[Use]) -> String {
    let opcodes = mnemonics.iter().filter_map(|mnemonic| mnemonic.split('.').next());
    let opcodes: BTreeSet<_> = opcodes.map(|opcode| format!("`{opcode}`")).collect();
    let entries = match Vec::from_iter(opcodes).join(", ") {
        none if none.is_empty() => none,
        opcodes => format!(", and its entries for {opcodes}"),
    };
    let rules = String::from_iter(rules::rules(uses).iter().map(|it| format!("- {}\n", cited(it))));
    let text = format!(
        "The right result follows from the [PTX ISA manual]({MANUAL}){entries}.\n\n{rules}"
    );
    format!("## The rule\n\n{}\n\n", text.trim_end())
}

fn cautions(finding: &Finding, uses: &[Use], explanation: &Explanation) -> Vec<String> {
    let mut cautions = vec![String::from(match finding.seen_on.contains(&Executor::Gpu) {
        true => "Confirmed on hardware. The expected value comes from warpscope's PTX interpreter.",
        false => {
            "Emulated, not confirmed on hardware: the expected value comes from warpscope's PTX interpreter, and the wrong one from its emulator."
        }
    })];
    if finding.possibly_ours {
        cautions.push("The code from -O0 differs from the interpreter too, so the fault may be warpscope's. Check the case against the PTX manual before sending it.".into());
    }
    if let Some(read) = explanation.departure.as_ref().and_then(|it| it.unwritten.as_ref()) {
        cautions.push(format!(
            "At {:#06x} the code reads {}, which the thread has not written. On hardware it holds whatever was left there, so the reproducer may pass by luck.",
            read.code_offset, read.register
        ));
    }
    if explanation.is_right_in_other_order {
        cautions.push("The result is right if the lanes that take a branch run before those that fall through, so the reproducer may pass on hardware.".into());
    }
    cautions.extend(rules::readings(uses).into_iter().map(cited));
    cautions
}

/// The title, and the description that someone has added to the finding.
pub(super) fn heading(finding: &Finding, usual_title: impl FnOnce() -> String) -> String {
    let title = finding.title.clone().unwrap_or_else(usual_title);
    let description = finding.description.iter().map(|text| format!("{text}\n\n"));
    format!("# {title}\n\n{}", String::from_iter(description))
}

pub(super) fn statement(finding: &Finding, case: &Case, explanation: &Explanation) -> String {
    let Finding { ptxas, arch, opt, signature, .. } = finding;
    let mut text = heading(finding, || title(finding, explanation));
    text +=
        &format!("Found with ptxas {ptxas} at -O{opt} for {arch}. Signature: `{signature}`\n\n");
    text += &match &finding.difference {
        Some(it) => format!(
            "The word at byte {} of {} must be `{:#010x}`. The compiled code stores `{:#010x}`.\n\n",
            it.offset,
            described(&it.holder),
            it.expected,
            it.actual
        ),
        None => super::markdown::fenced("text", finding.reason.lines().map(str::to_owned)),
    };
    if finding.verdict == Verdict::CompilerCrash {
        return text + "No GPU is needed to see this.\n\n";
    }
    let uses = uses(case, explanation);
    let cautions = cautions(finding, &uses, explanation);
    let cautions = String::from_iter(cautions.iter().map(|caution| format!("- {caution}\n")));
    text + &manual(&explanation.mnemonics, &uses) + &format!("## How sure this is\n\n{cautions}\n")
}
