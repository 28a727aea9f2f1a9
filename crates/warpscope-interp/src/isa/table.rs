//! All the entries, and the search among them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::semantics::{Entry, Semantics};
use super::spelling::Spelling;
use super::{approximate, bits, carry, compare, convert, float, integer, logic, narrow, video};

/// The order fixes that of the forms, and so what each seed generates. Stored campaigns and
/// recordings rest on it, so a new form goes among the variants.
pub(crate) fn entries() -> impl Iterator<Item = &'static Entry> {
    [
        integer::ENTRIES,
        carry::ENTRIES,
        logic::ENTRIES,
        bits::ENTRIES,
        compare::ENTRIES,
        convert::ENTRIES,
        narrow::ENTRIES,
        float::ROUNDING_ENTRIES,
        approximate::ENTRIES,
        float::EXACT_ENTRIES,
        video::ENTRIES,
    ]
    .into_iter()
    .flatten()
}

/// The meaning of an instruction, provided that every one of its modifiers is understood.
pub(crate) fn decode(spelling: &Spelling) -> Option<Semantics> {
    static BY_OPCODE: LazyLock<FxHashMap<&str, Vec<&Entry>>> = LazyLock::new(|| {
        let mut by_opcode = FxHashMap::<_, Vec<_>>::default();
        for entry in entries() {
            for opcode in entry.opcodes.split_whitespace() {
                by_opcode.entry(opcode).or_default().push(entry);
            }
        }
        by_opcode
    });
    BY_OPCODE.get(spelling.opcode)?.iter().find_map(|entry| {
        let mut rest = spelling.clone();
        (entry.decode)(&mut rest).filter(|_| rest.is_used_up())
    })
}
