//! Names the fault in a reduced case by what is left in it, so that repeats get one name.

use std::collections::BTreeSet;

use warpscope_ptx::{Function, Instruction, Operand, Statement};

use super::{flatten, flow, roles};
use crate::Case;

/// Modifiers that choose another lowering. Types, signs, roundings and relations mostly do not.
const TELLING: &str = "sat hi wide cc relu pack shiftamt shared local const";

/// The kind of every fault in which a uniform register holds what differs by lane.
pub const DIVERGENT_UNIFORM: &str = "divergent-uniform";

/// Features that most programs have.
pub const EVERYDAY: [&str; 5] = ["add", "logic", "compare", "loop", "branch"];

/// Operations that the compiler rewrites into one another before it does much else.
const ALIKE: [(&str, &str); 13] = [
    ("add", "add sub"),
    ("carry", "addc subc madc"),
    ("logic", "and or xor not lop3"),
    ("minmax", "min max"),
    ("mul", "mul mad"),
    ("shift", "shl shr"),
    ("mul24", "mul24 mad24"),
    ("div", "div rem"),
    ("compare", "setp selp cnot"),
    ("dot", "dp4a dp2a"),
    ("memory", "ld st"),
    ("atom", "atom red"),
    ("count", "clz bfind"),
];

/// What an instruction contributes, or `None` for one that every kernel needs.
pub fn feature(instruction: &Instruction) -> Option<String> {
    let opcode = instruction.opcode.as_str();
    let telling = TELLING.split(' ').filter(|modifier| instruction.has_modifier(modifier));
    let is_plumbing = match opcode {
        "mov" | "cvta" | "bra" | "ret" => true,
        "ld" | "st" => telling.clone().next().is_none(),
        "setp" => {
            instruction.mnemonic() == "setp.ne.u16"
                && instruction.operands.last() == Some(&Operand::Integer(0))
        }
        "cvt" => ["cvt.u32.u16", "cvt.u16.u32"].contains(&&*instruction.mnemonic()),
        "selp" => instruction.operands.get(1..3) == Some(&[1, 0].map(Operand::Integer)),
        _ => false,
    };
    let has = |test: fn(&str) -> bool| instruction.modifiers.iter().any(|modifier| test(modifier));
    let class = if has(|it| it.ends_with("16x2") && !it.contains('f')) {
        Some("16x2")
    } else if has(|it| it.contains("f16") || it.starts_with("e4m") || it.starts_with("e5m")) {
        Some("half")
    } else {
        has(|it| it.starts_with("f32") || it == "f64").then_some("float")
    };
    let family = match opcode {
        _ if instruction.has_modifier("cc") || opcode.ends_with("dc") || opcode == "subc" => {
            return Some("carry".into());
        }
        _ if opcode.starts_with('v') && opcode != "vote" => {
            return Some(if opcode.ends_with(['2', '4']) { "video.simd" } else { "video" }.into());
        }
        _ => ALIKE
            .iter()
            .find(|alike| alike.1.split(' ').any(|it| it == opcode))
            .map_or(opcode, |alike| alike.0),
    };
    let class = class.filter(|_| !["set", "selp"].contains(&opcode));
    (!is_plumbing)
        .then(|| [family].into_iter().chain(telling).chain(class).collect::<Vec<_>>().join("."))
}

/// The instructions whose results can reach a stored value, and not just an address or a branch.
fn on_data_path(function: &Function) -> Vec<&Instruction> {
    let instructions: Vec<_> = roles::instructions(function).collect();
    let mut wanted: BTreeSet<&str> = BTreeSet::new();
    loop {
        let is_wanted = |it: &&Instruction| {
            !roles::is_pure(it) && it.opcode != "bra"
                || roles::written(it).iter().any(|name| wanted.contains(name))
        };
        let (chosen, before): (Vec<_>, _) =
            (instructions.iter().copied().filter(is_wanted).collect(), wanted.len());
        for instruction in &chosen {
            let mut addresses = Vec::new();
            for address in
                instruction.operands.iter().filter(|it| matches!(it, Operand::Address(_)))
            {
                address.for_each_name(&mut |name| addresses.push(name));
            }
            wanted.extend(
                roles::read(instruction).into_iter().filter(|name| !addresses.contains(name)),
            );
        }
        if wanted.len() == before {
            return chosen;
        }
    }
}

/// The distinct operations that can be at fault in a flattened case, in their order.
pub(crate) fn telling_mnemonics(case: &Case) -> Vec<String> {
    let is_telling = |it: &&Instruction| feature(it).is_some();
    let functions = || case.module.functions();
    let mut telling: Vec<_> = functions().flat_map(on_data_path).filter(is_telling).collect();
    if telling.is_empty() {
        telling = functions().flat_map(roles::instructions).filter(is_telling).collect();
    }
    let mut seen = BTreeSet::new();
    telling.into_iter().map(Instruction::mnemonic).filter(|it| seen.insert(it.clone())).collect()
}

/// Those of [`telling_mnemonics`], sorted and joined by `+`.
pub(crate) fn opcodes(case: &Case) -> String {
    let mnemonics = telling_mnemonics(&flatten::flattened(case));
    let opcodes: BTreeSet<_> = mnemonics.iter().filter_map(|it| it.split('.').next()).collect();
    Vec::from_iter(opcodes).join("+")
}

fn has_loop(body: &[Statement]) -> bool {
    let successors = flow::successors(body);
    let backward =
        successors.iter().enumerate().filter(|(index, next)| next.iter().any(|next| next <= index));
    backward.into_iter().any(|(index, next)| flow::reachable(&successors, next.clone())[index])
}

pub fn features(case: &Case) -> BTreeSet<String> {
    let case = flatten::flattened(case);
    let mut features: BTreeSet<_> =
        case.module.functions().flat_map(on_data_path).filter_map(feature).collect();
    let all = || case.module.functions().flat_map(roles::instructions);
    if case
        .module
        .functions()
        .any(|function| has_loop(function.body.as_deref().unwrap_or_default()))
    {
        features.insert("loop".into());
    } else if all().any(|it| it.opcode == "bra" && it.guard.is_some()) {
        features.insert("branch".into());
    }
    // If only a branch goes wrong, the fault is in what decides it.
    if features.iter().all(|it| it == "loop" || it == "branch") {
        features.extend(all().filter_map(feature));
    }
    // A call or a plain branch that is left mostly serves to hide a constant.
    if features.iter().any(|it| it != "call" && !EVERYDAY.contains(&it.as_str())) {
        features.retain(|it| it != "call" && it != "branch");
    }
    features
}

/// Such as `loop+neg@13.0.88,13.2.78`.
pub fn signature(kind: Option<&str>, features: &BTreeSet<String>, versions: &[String]) -> String {
    let parts: Vec<_> = kind.into_iter().chain(features.iter().map(String::as_str)).collect();
    format!(
        "{}@{}",
        if parts.is_empty() { "moves".into() } else { parts.join("+") },
        versions.join(",")
    )
}
