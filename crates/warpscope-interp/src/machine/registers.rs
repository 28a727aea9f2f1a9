//! The registers of one call by one warp.

use crate::kernel::{Destination, Register};
use crate::lanes::{self, LANES, Lanes, vectorised};
use crate::value::{Cause, Mark, Value};

/// Starts on a cache line, so that no vector straddles two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row(Lanes);

#[derive(Clone, Copy, Default)]
struct Status {
    /// The lanes that hold anything but exact bits.
    marked: u32,
    /// Those among them that nothing has written.
    unwritten: u32,
}

#[derive(Default)]
pub(crate) struct Registers {
    rows: Vec<Row>,
    statuses: Vec<Status>,
    /// Stale in lanes that are not marked.
    marks: Vec<Option<Box<[Mark; LANES]>>>,
}

impl Registers {
    pub fn new(count: usize) -> Self {
        Self {
            rows: vec![Row([0; LANES]); count],
            statuses: vec![Status::default(); count],
            marks: vec![None; count],
        }
    }

    /// Makes every register unwritten in `lanes`, but for those that hold constants.
    pub fn reset(&mut self, lanes: u32, constants: &[(Register, u64)]) {
        for status in &mut self.statuses {
            status.marked |= lanes;
            status.unwritten |= lanes;
        }
        for &(register, _) in constants {
            self.statuses[register as usize] = Status::default();
        }
    }

    #[inline]
    pub fn bits(&self, register: Register) -> &Lanes {
        &self.rows[register as usize].0
    }

    #[inline]
    pub fn marked(&self, register: Register) -> u32 {
        self.statuses[register as usize].marked
    }

    pub fn count(&self) -> Register {
        self.rows.len() as Register
    }

    #[inline]
    pub fn marked_and_written(&self, register: Register) -> u32 {
        let status = self.statuses[register as usize];
        status.marked & !status.unwritten
    }

    /// Whether some lanes all hold one value.
    #[inline]
    pub fn is_uniform(&self, register: Register, lanes: u32) -> bool {
        let first = lanes::first(lanes);
        let bits = self.bits(register);
        let value = |lane| self.value(register, lane, Cause::UNWRITTEN);
        lanes::each(lanes).all(|lane| bits[lane] == bits[first])
            && (self.marked(register) & lanes == 0
                || lanes::each(lanes).all(|lane| value(lane) == value(first)))
    }

    /// The lanes in which a predicate is true.
    #[inline]
    pub fn true_lanes(&self, register: Register) -> u32 {
        let bits = self.bits(register);
        vectorised(
            #[inline(always)]
            || lanes::mask_of(|lane| bits[lane] != 0),
        )
    }

    /// `unwritten` is the cause for a register that nothing has written.
    #[inline]
    pub fn value(&self, register: Register, lane: usize, unwritten: Cause) -> Value {
        let bits = self.bits(register)[lane];
        let status = self.statuses[register as usize];
        match &self.marks[register as usize] {
            _ if !lanes::has(status.marked, lane) => Value::exact(bits),
            Some(marks) if !lanes::has(status.unwritten, lane) => Value { bits, mark: marks[lane] },
            // The bits are left from another warp, and must not steer this one.
            _ => Value::flawed(0, unwritten),
        }
    }

    #[inline]
    fn make_exact(&mut self, register: Register, lanes: u32) {
        let status = &mut self.statuses[register as usize];
        status.marked &= !lanes;
        status.unwritten &= !lanes;
    }

    #[inline]
    pub fn set_bits(&mut self, destination: Destination, lanes: u32, bits: &Lanes) {
        let Destination { register, mask } = destination;
        let row = &mut self.rows[register as usize].0;
        vectorised(
            #[inline(always)]
            || {
                if lanes == lanes::ALL {
                    for (kept, new) in row.iter_mut().zip(bits) {
                        *kept = new & mask;
                    }
                } else {
                    for lane in lanes::each(lanes) {
                        row[lane] = bits[lane] & mask;
                    }
                }
            },
        );
        self.make_exact(register, lanes);
    }

    #[inline]
    pub fn set(&mut self, destination: Destination, lane: usize, value: Value) {
        let register = destination.register as usize;
        self.rows[register].0[lane] = value.bits & destination.mask;
        self.make_exact(destination.register, 1 << lane);
        if value.is_exact() {
            return;
        }
        let mark = value.mark.within(destination.mask);
        if !mark.is_exact() {
            self.marks[register].get_or_insert_default()[lane] = mark;
            self.statuses[register].marked |= 1 << lane;
        }
    }

    pub fn digest(&self, hasher: &mut impl std::hash::Hasher) {
        for bits in self.rows.iter().flat_map(|row| row.0) {
            hasher.write_u64(bits);
        }
    }
}
