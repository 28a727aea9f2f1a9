//! What a warp's lanes compute together in real kernels: scans, reductions, and votes among some
//! of them. Many of the results are the same in all lanes, which the compiler makes use of.

use warpscope_interp::{Class, families_of};
use warpscope_ptx::Operand;

use super::Builder;
use super::pools::{Kind, PREDICATE, WORD};
use super::writer::int;

const EVERYONE: u32 = u32::MAX;
const MEMBER_MASKS: [u32; 7] =
    [0xffff, 0xffff_0000, 0x5555_5555, 0x8000_0001, 0x0ff0, 0x7fff_ffff, 0x10];

impl Builder<'_> {
    pub(super) fn across_lanes(&mut self) {
        match self.random.below(5) {
            0 => self.shuffle_steps(),
            1 | 2 => self.among_some(),
            _ => self.among(EVERYONE),
        }
    }

    /// A scan or a butterfly.
    fn shuffle_steps(&mut self) {
        let start = self.read(WORD);
        let sum = self.writer.copied(32, &start);
        let (mode, bounds) = self.random.pick(&[("up", 0), ("down", 31), ("bfly", 31)]);
        let steps = self.random.between(1, 5);
        let segment = if self.random.percent(30) { (32 - (1 << steps)) << 8 } else { 0 };
        for step in 0..steps {
            let (other, is_inside) = (self.writer.register(32), self.writer.register(1));
            let results = Operand::Pair(Box::new(other.clone()), Box::new(is_inside.clone()));
            self.writer.emit(
                &format!("shfl.sync.{mode}.b32"),
                &[&results, &sum, &int(1 << step), &int(segment | bounds), &int(EVERYONE)],
            );
            self.writer.emit("add.s32", &[&sum, &sum, &other]);
            if mode != "bfly" {
                self.writer.guard(&is_inside, false);
            }
        }
        self.retain(WORD, &sum);
    }

    fn among_some(&mut self) {
        let members = self.random.pick(&MEMBER_MASKS);
        let own = self.writer.compute("mov.u32", 32, &[&Operand::name("%lanemask_eq")]);
        let bit = self.writer.compute("and.b32", 32, &[&own, &int(members)]);
        let is_outside = self.writer.compute("setp.eq.u32", 1, &[&bit, &int(0)]);
        let end = self.writer.label();
        self.writer.jump_if(&is_outside, false, &end);
        self.among(members);
        self.writer.place(&end);
    }

    /// One collective, and something computed from its result.
    fn among(&mut self, members: u32) {
        let mask = match self.random.percent(80) {
            true => int(members),
            false => self.writer.constant(32, members.into()),
        };
        let (kind, result) = match self.random.below(4) {
            0 => self.vote(&mask),
            1 => (WORD, self.matching(&mask)),
            2 => (WORD, self.reduction(&mask)),
            _ => {
                let lane = self.random.pick(&[members.trailing_zeros(), members.ilog2()]);
                let value = self.derived(WORD, None);
                let sources = [&value, &int(lane), &int(31), &mask];
                (WORD, self.writer.compute("shfl.sync.idx.b32", 32, &sources))
            }
        };
        let value = self.derived(kind, Some((kind, &result)));
        self.retain(kind, &value);
        self.keep(kind, &result);
    }

    fn vote(&mut self, mask: &Operand) -> (Kind, Operand) {
        let mut predicate = self.derived(PREDICATE, None);
        if self.random.percent(40) {
            predicate = Operand::Not(Box::new(predicate));
        }
        let tallies = [("all.pred", PREDICATE), ("any.pred", PREDICATE), ("uni.pred", PREDICATE)];
        let (tally, kind) =
            if self.random.percent(40) { ("ballot.b32", WORD) } else { self.random.pick(&tallies) };
        (kind, self.writer.compute(&format!("vote.sync.{tally}"), kind.1, &[&predicate, mask]))
    }

    fn matching(&mut self, mask: &Operand) -> Operand {
        let bits = self.random.pick(&[32, 64]);
        let value = self.derived((Class::Integer, bits), None);
        if self.random.percent(50) {
            return self.writer.compute(&format!("match.any.sync.b{bits}"), 32, &[&value, mask]);
        }
        let (lanes, all_match) = (self.writer.register(32), self.writer.register(1));
        let results = Operand::Pair(Box::new(lanes.clone()), Box::new(all_match.clone()));
        self.writer.emit(&format!("match.all.sync.b{bits}"), &[&results, &value, mask]);
        self.keep(PREDICATE, &all_match);
        lanes
    }

    fn reduction(&mut self, mask: &Operand) -> Operand {
        let operations = "add.u32 add.s32 min.u32 min.s32 max.u32 max.s32 and.b32 or.b32 xor.b32";
        let allowed = |it: &&str| !self.shape.forbids(&families_of(it));
        let operations: Vec<_> = operations.split(' ').filter(allowed).collect();
        let mnemonic = format!("redux.sync.{}", self.random.pick(&operations));
        let value = self.derived(WORD, None);
        self.writer.compute(&mnemonic, 32, &[&value, mask])
    }
}
