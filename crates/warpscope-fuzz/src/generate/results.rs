//! The forms with more results or sources than those of the instruction table have.

use warpscope_interp::Class;
use warpscope_ptx::Operand;

use super::Builder;
use super::pools::{Kind, PREDICATE, WORD};
use super::writer::int;

const HALF_WORD: Kind = (Class::Integer, 16);
const DOUBLE_WORD: Kind = (Class::Integer, 64);
/// `lop3` writes a predicate from this version of PTX on, which modules have from this target on.
const FIRST_SM_WITH_PREDICATE: u32 = 100;

impl Builder<'_> {
    pub(super) fn with_several_results(&mut self) {
        let has_logic =
            self.menu.target.number >= FIRST_SM_WITH_PREDICATE && !self.shape.forbids(&["lop3"]);
        if has_logic && self.random.percent(50) { self.tested_logic() } else { self.quarters() }
    }

    fn tested_logic(&mut self) {
        let [a, b, c] = [self.derived(WORD, None), self.read(WORD), self.read(WORD)];
        let other = self.read(PREDICATE);
        let (value, predicate) = (self.writer.register(32), self.writer.register(1));
        let results = Operand::Pair(Box::new(value.clone()), Box::new(predicate.clone()));
        let mnemonic = self.random.pick(&["lop3.and.b32", "lop3.or.b32"]);
        self.writer.emit(mnemonic, &[&results, &a, &b, &c, &int(self.random.below(256)), &other]);
        self.retain(PREDICATE, &predicate);
        if self.random.percent(50) {
            self.retain(WORD, &value);
        }
    }

    /// Splits 64 bits in four, and joins some of the parts again with others.
    fn quarters(&mut self) {
        let whole = self.derived(DOUBLE_WORD, None);
        let mut parts: Vec<_> = (0..4).map(|_| self.writer.register(16)).collect();
        self.writer.copy(64, &Operand::Vector(parts.clone()), &whole);
        let changed = self.random.pick(&parts);
        parts.push(self.derived(HALF_WORD, Some((HALF_WORD, &changed))));
        let chosen = Operand::Vector((0..4).map(|_| self.random.pick(&parts)).collect());
        let joined = self.writer.copied(64, &chosen);
        self.retain(DOUBLE_WORD, &joined);
    }
}
