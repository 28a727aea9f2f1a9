//! The rules of the PTX manual that a case rests on, in our own words.

use warpscope_ptx::Instruction;

use crate::analysis::features;

/// An instruction of the case, and the values that it gave in the thread that was followed.
pub(super) struct Use<'a> {
    pub instruction: &'a Instruction,
    pub results: Vec<u64>,
}

pub(super) struct Rule {
    /// The title of the manual's section.
    pub section: &'static str,
    pub text: &'static str,
    applies: fn(&Use) -> bool,
}

impl Use<'_> {
    fn is(&self, opcodes: &[&str]) -> bool {
        opcodes.contains(&self.instruction.opcode.as_str())
    }

    fn has(&self, modifiers: &[&str]) -> bool {
        modifiers.iter().any(|modifier| self.instruction.has_modifier(modifier))
    }

    fn wraps_at_least_integer(&self) -> bool {
        let gives_least =
            |(ty, bits): (&str, u32)| self.has(&[ty]) && self.results.contains(&(1 << (bits - 1)));
        self.is(&["neg", "abs"])
            && [("s16", 16), ("s32", 32), ("s64", 64)].into_iter().any(gives_least)
    }
}

const RULES: &[Rule] = &[
    Rule {
        section: "Predicated Execution",
        text: "An instruction whose guard is false is not executed, so its destination keeps its value.",
        applies: |it| it.instruction.guard.is_some() && !it.is(&["bra", "ret"]),
    },
    Rule {
        section: "Floating-Point Instructions",
        text: "With `.ftz`, a subnormal input or result counts as a zero of the same sign.",
        applies: |it| it.has(&["ftz"]),
    },
    Rule {
        section: "Floating-Point Instructions: min, max",
        text: "If one operand is a NaN, the result is the other, or a NaN with `.NaN`. -0.0 is less than +0.0.",
        applies: |it| it.is(&["min", "max"]) && it.has(&["f16", "f16x2", "bf16", "f32", "f64"]),
    },
    Rule {
        section: "Floating-Point Instructions: add, sub, mul, fma",
        text: "`.sat` clamps the result to 0.0 through 1.0, and turns a NaN into +0.0.",
        applies: |it| {
            it.is(&["add", "sub", "mul", "fma"]) && it.has(&["sat"]) && it.has(&["f16", "f32"])
        },
    },
    Rule {
        section: "Floating-Point Instructions: tanh, ex2",
        text: "The result for a NaN is a NaN.",
        applies: |it| it.is(&["tanh", "ex2"]),
    },
    Rule {
        section: "Comparison and Selection Instructions: selp",
        text: "`selp` copies the bits of its first source if the predicate is true, and otherwise those of its second.",
        applies: |it| it.is(&["selp"]) && features::feature(it.instruction).is_some(),
    },
    Rule {
        section: "Rounding Modifiers",
        text: "`.rn` and `.rni` round to nearest, with ties to even; `.rz` and `.rzi` toward zero; `.rm` and `.rmi` down; `.rp` and `.rpi` up.",
        applies: |it| it.has(&["rn", "rni", "rz", "rzi", "rm", "rmi", "rp", "rpi"]),
    },
    Rule {
        section: "Data Movement and Conversion Instructions: cvt",
        text: "The source is read as the source type that the instruction names. A float that is converted to an integer is clamped to the destination's range, and so is an integer with `.sat`. A float result with `.sat` is clamped to 0.0 through 1.0.",
        applies: |it| it.is(&["cvt"]),
    },
    Rule {
        section: "Integer Arithmetic Instructions",
        text: "`.sat` limits the exact result of that one instruction to the range of its type. Without it, only the low bits are kept.",
        applies: |it| {
            it.is(&["add", "sub", "mad", "mad24"]) && it.has(&["sat"]) && it.has(&["s32"])
        },
    },
    Rule {
        section: "Extended-Precision Integer Arithmetic Instructions",
        text: "`.cc` writes the carry or borrow of the unsigned operation to the condition code, and `addc`, `subc` and `madc` take it in.",
        applies: |it| it.has(&["cc"]),
    },
    Rule {
        section: "Logic and Shift Instructions",
        text: "The count of `shl` and `shr` is an unsigned 32-bit value, and one that exceeds the width is clamped to the width.",
        applies: |it| it.is(&["shl", "shr"]),
    },
    Rule {
        section: "Logic and Shift Instructions: cnot",
        text: "`cnot` gives 1 for zero, and 0 for anything else.",
        applies: |it| it.is(&["cnot"]),
    },
    Rule {
        section: "Comparison and Selection Instructions: set",
        text: "`set` gives all ones in an integer destination, or 1.0 in a float one, if its condition holds, and otherwise zero.",
        applies: |it| it.is(&["set"]),
    },
    Rule {
        section: "Comparison and Selection Instructions: slct",
        text: "`slct` takes its first source if the third is at least zero, and otherwise its second.",
        applies: |it| it.is(&["slct"]),
    },
    Rule {
        section: "Operand Size Exceeding Instruction-Type Size",
        text: "A result that is narrower than its register is extended: with its sign if its type is signed, and otherwise with zeros.",
        applies: |it| it.is(&["ld"]) && it.has(&["s8", "u8", "s16", "u16"]) && !it.has(&["param"]),
    },
    Rule {
        section: "Data Movement and Conversion Instructions: mov",
        text: "Packing and unpacking put the first element of the vector in the low bits.",
        applies: |it| it.is(&["mov"]) && it.instruction.to_string().contains('{'),
    },
    Rule {
        section: "Video Instructions",
        text: "The operands are extended by their own types, and the operation is exact. Saturation, and then the secondary operation or the merge, work on that exact value.",
        applies: |it| it.instruction.opcode.starts_with('v') && !it.is(&["vote"]),
    },
    Rule {
        section: "Divergence of Threads in Control Constructs",
        text: "A branch may diverge unless it is marked `.uni`, and each thread keeps its own registers on either path.",
        applies: |it| it.is(&["bra", "brx"]) && (it.instruction.guard.is_some() || it.is(&["brx"])),
    },
];

/// Where the manual can be read in another way.
const READINGS: &[Rule] = &[
    Rule {
        section: "Integer Arithmetic Instructions: neg, abs",
        text: "This takes `neg` and `abs` of the least integer to wrap to that same integer, as in two's complement. The manual does not single out that input.",
        applies: |it| it.wraps_at_least_integer(),
    },
    Rule {
        section: "Machine-Specific Semantics of 16-bit Code",
        text: "This takes 16-bit arithmetic to wrap at 16 bits. The manual lets a machine keep more bits than that, and lets them show.",
        applies: |it| {
            it.is(&["neg", "abs", "add", "sub", "mul", "mad", "shl"])
                && it.has(&["s16", "u16", "b16"])
                && !it.has(&["wide"])
        },
    },
];

fn applying(rules: &'static [Rule], uses: &[Use]) -> Vec<&'static Rule> {
    rules.iter().filter(|rule| uses.iter().any(rule.applies)).collect()
}

pub(super) fn rules(uses: &[Use]) -> Vec<&'static Rule> {
    applying(RULES, uses)
}

pub(super) fn readings(uses: &[Use]) -> Vec<&'static Rule> {
    applying(READINGS, uses)
}
