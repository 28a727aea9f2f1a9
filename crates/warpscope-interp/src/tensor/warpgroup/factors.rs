//! The registers of A, which a product may go on reading until it is waited for.
//!
//! Triton's pipelined loops do load the next A too early. ptxas may or may not give that other
//! registers, so the program is not blamed, and neither is ptxas if the results differ.

use crate::kernel::Register;
use crate::lanes::Lanes;
use crate::machine::Context;
use crate::value::{Cause, Flaw};

#[derive(Default)]
pub(super) struct HeldFactors(Vec<Held>);

struct Held {
    /// The product's number in its stream.
    serial: u32,
    site: u32,
    register: Register,
    bits: Lanes,
}

impl HeldFactors {
    pub fn hold(&mut self, cx: &mut Context, serial: u32, registers: &[Register]) {
        for &register in registers {
            // One entry for each register is enough, so a loop with no wait cannot pile them up.
            self.release_if(cx, |held| held.register == register);
            self.0.push(Held { serial, site: cx.site(), register, bits: *cx.bits(register) });
        }
    }

    pub fn release_through(&mut self, cx: &mut Context, serial: u32) {
        self.release_if(cx, |held| held.serial <= serial);
    }

    fn release_if(&mut self, cx: &mut Context, is_done: impl Fn(&Held) -> bool) {
        for held in self.0.extract_if(.., |held| is_done(held)) {
            if *cx.bits(held.register) != held.bits {
                let cause = Cause::new(Flaw::FactorInFlight, held.site);
                cx.run.control_doubt = cx.run.control_doubt.graver(cause);
            }
        }
    }
}
