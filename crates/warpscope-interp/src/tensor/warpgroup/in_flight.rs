//! The products that a warp has started and not yet waited for.
//!
//! Until the wait, each accumulator holds a ticket: an undefined value that names its result.
//! Compilers do copy accumulators that are in flight, and a ticket survives a `mov`, even one that
//! takes its halves apart. Any other use spoils it, and so stays undefined.

use std::sync::Arc;

use warpscope_launch::Stop;

use super::factors::HeldFactors;
use crate::kernel::{Destination, Register};
use crate::lanes::{self, LANES};
use crate::machine::Context;
use crate::race::Agent;
use crate::tensor::asynchronous::Stream;
use crate::tensor::numbers::Matrix;
use crate::tensor::warp::Fragment;
use crate::value::{Flaw, Value};

pub(super) const GROUP_WARPS: usize = 4;
/// Not all 16, so that arithmetic on a ticket changes its mark even where it keeps its bits. They
/// also tell the low half from the high one.
const HALF_BITS: [u64; 2] = [0xfffe, 0xfffd];
const TICKET_BITS: u64 = HALF_BITS[1] << 16 | HALF_BITS[0];
const HALF_BYTES: usize = 2;
const MOST_REGISTERS: u32 = 128;
/// Spreads tickets out, so that no simple operation turns one into another.
const SCRAMBLE: u16 = 0x79b1;
const UNSCRAMBLE: u16 = 0x2f51;
const _: () = assert!(SCRAMBLE.wrapping_mul(UNSCRAMBLE) == 1);

/// By rank, and then by warp.
#[derive(Default)]
pub(super) struct Warpgroups(Vec<Vec<Products>>);

#[derive(Default)]
pub(super) struct Products {
    has_fenced: bool,
    stream: Stream,
    /// For each group, the products up to its end.
    groups: Vec<u32>,
    pending: Vec<Pending>,
    factors: HeldFactors,
}

struct Pending {
    /// Its number in the stream.
    serial: u32,
    site: u32,
    fragment: Arc<Fragment>,
    result: Matrix,
}

/// Both halves of a ticket hold this.
fn stamp(serial: u32, register: usize) -> u16 {
    let number = serial.wrapping_mul(MOST_REGISTERS).wrapping_add(register as u32);
    (number as u16).wrapping_mul(SCRAMBLE)
}

fn ticket(stamp: u16) -> u64 {
    u64::from(stamp) << 16 | u64::from(stamp)
}

impl Warpgroups {
    pub fn own(&mut self, cx: &Context) -> &mut Products {
        self.0.resize_with(cx.cluster_blocks(), Vec::new);
        let warps = &mut self.0[cx.rank()];
        warps.resize_with(cx.live(0).len().next_multiple_of(GROUP_WARPS), Products::default);
        &mut warps[cx.warp_index()]
    }

    pub fn fence(&mut self, cx: &mut Context) {
        self.own(cx).has_fenced = true;
    }

    pub fn commit(&mut self, cx: &mut Context) {
        let own = self.own(cx);
        own.groups.push(own.stream.issued);
        cx.note_change();
    }

    /// A product is one operation of four warps, so the wait of each covers the reads of all.
    pub fn wait(&mut self, cx: &mut Context, kept: usize) {
        let own = self.own(cx);
        let Some(&count) = own.groups.iter().rev().nth(kept) else { return };
        let first = cx.warp_index() / GROUP_WARPS * GROUP_WARPS;
        let warps = &self.0[cx.rank()][first..first + GROUP_WARPS];
        if warps.iter().any(|warp| warp.stream.issued < count) {
            return cx.wait(cx.lanes, "the other warps of its warpgroup to start the same wgmma");
        }
        for warp in warps {
            cx.acquire(lanes::ALL, &warp.stream.through(count));
        }
        self.own(cx).complete(cx, count);
    }
}

impl Products {
    pub fn issue(&mut self, cx: &mut Context) -> Result<Agent, Stop> {
        if !self.has_fenced {
            return Err(cx.undefined(0, "no wgmma.fence comes before the first wgmma.mma_async"));
        }
        cx.note_change();
        Ok(self.stream.issue(cx, lanes::ALL))
    }

    /// Notes that the latest product reads its A from these registers.
    pub fn hold(&mut self, cx: &mut Context, registers: &[Register]) {
        self.factors.hold(cx, self.stream.issued, registers);
    }

    /// The index of the product that a ticket is for, and the register of its result.
    fn redeem(&self, value: Value) -> Option<(usize, usize)> {
        let is_whole = value.mark.undefined == TICKET_BITS
            && value.mark.fault.flaw() == Flaw::ProductInFlight
            && value.bits == ticket(value.bits as u16);
        self.stamped(is_whole.then_some(value.bits as u16)?)
    }

    fn stamped(&self, found: u16) -> Option<(usize, usize)> {
        let register = usize::from(found.wrapping_mul(UNSCRAMBLE)) % MOST_REGISTERS as usize;
        let is_for = |it: &Pending| {
            stamp(it.serial, register) == found && register < it.fragment.registers()
        };
        Some((self.pending.iter().rposition(is_for)?, register))
    }

    /// The value with results in place of its tickets, whole or not, for the first `count` products.
    fn settled(&self, value: Value, lane: usize, count: u32) -> Option<Value> {
        let result = |(index, register): (usize, usize)| {
            let product = &self.pending[index];
            (product.serial <= count).then(|| product.word(register, lane))
        };
        if value.mark.fault.flaw() != Flaw::ProductInFlight {
            return None;
        } else if let Some(claim) = self.redeem(value) {
            return result(claim);
        }
        let mut settled = None;
        for offset in (0..size_of::<u64>()).step_by(HALF_BYTES) {
            let piece = value.extract(offset, HALF_BYTES);
            if let Some(half) = HALF_BITS.iter().position(|&bits| bits == piece.mark.undefined)
                && let Some(word) = self.stamped(piece.bits as u16).and_then(result)
            {
                let piece = word.extract(half * HALF_BYTES, HALF_BYTES);
                settled = Some(settled.unwrap_or(value).insert(offset, HALF_BYTES, piece));
            }
        }
        settled
    }

    /// One product may add to the result of another with no wait between them.
    pub fn take_addend(&mut self, cx: &Context, fragment: &Fragment, from: &[Register]) -> Matrix {
        let claim = |register: usize, lane| self.redeem(cx.value(from[register], lane));
        if let Some((index, _)) = claim(0, 0) {
            let result = &self.pending[index].result;
            let is_alike = [result.rows, result.columns] == fragment.size()
                && result.element == fragment.packing.element;
            let is_whole = (0..from.len()).all(|register| {
                let bits = cx.bits(from[register]);
                claim(register, 0) == Some((index, register)) && *bits == [bits[0]; LANES]
            });
            if is_alike && is_whole {
                return self.pending.remove(index).result;
            }
        }
        fragment.gather(|register, lane| match claim(register, lane) {
            Some((index, register)) => self.pending[index].word(register, lane),
            None => cx.value(from[register], lane),
        })
    }

    pub fn start(
        &mut self,
        cx: &mut Context,
        fragment: &Arc<Fragment>,
        result: Matrix,
        outputs: &[Destination],
    ) {
        let serial = self.stream.issued;
        for (register, &output) in outputs.iter().enumerate() {
            let ticket = Value::exact(ticket(stamp(serial, register)));
            let ticket = ticket.with(cx.cause(Flaw::ProductInFlight), TICKET_BITS);
            for lane in 0..LANES {
                cx.set(output, lane, ticket);
            }
        }
        // More than there are registers means that the oldest has been overwritten.
        if self.pending.len() > 2 * MOST_REGISTERS as usize {
            self.pending.remove(0);
        }
        self.pending.push(Pending { serial, site: cx.site(), fragment: fragment.clone(), result });
    }

    fn complete(&mut self, cx: &mut Context, count: u32) {
        self.factors.release_through(cx, count);
        if self.pending.iter().all(|product| product.serial > count) {
            return;
        }
        for holder in 0..cx.warp.registers.count() {
            for lane in lanes::each(cx.warp.registers.marked_and_written(holder)) {
                if let Some(value) = self.settled(cx.value(holder, lane), lane, count) {
                    cx.set(Destination { register: holder, mask: u64::MAX }, lane, value);
                }
            }
        }
        self.pending.retain(|product| product.serial > count);
    }
}

impl Pending {
    fn word(&self, register: usize, lane: usize) -> Value {
        self.fragment.word(&self.result, register, lane, self.site)
    }
}
