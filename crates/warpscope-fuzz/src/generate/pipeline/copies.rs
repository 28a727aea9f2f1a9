//! Copies of a tile into its stage, and of results out of shared memory.

use warpscope_ptx::Operand;

use super::plan::{SHARE_BYTES, Transport};
use super::{Cursor, FULL, Ring};
use crate::generate::Builder;
use crate::generate::pools::{PREDICATE, WORD};
use crate::generate::writer::{at, int};

/// Each thread stages this many results for a bulk store.
pub(super) const STAGED_WORDS: u32 = 4;

impl Builder<'_> {
    /// A bulk copy is for one thread to start, and the others for all.
    pub(super) fn start_copy(&mut self, ring: &Ring, cursor: &Cursor) {
        let plan = ring.plan;
        let source = self.prepared("tiles", |builder| builder.writer.pointer("tiles"));
        let tile = self.source_tile(ring, cursor);
        let stage = self.stage_address(ring, &cursor.stage);
        let full = self.mbarrier(ring, &cursor.stage, FULL);
        if plan.transport.is_bulk() {
            let operands = [&Operand::name("_"), &full, &int(plan.tile_bytes())];
            self.writer.emit("mbarrier.arrive.expect_tx.shared.b64", &operands);
        }
        if plan.transport == Transport::Tensor {
            return self.copy_box(ring, &source, &tile, [&at(&stage, 0), &full]);
        }
        let from = self.writer.element(&source, &tile, plan.tile_bytes());
        if plan.transport == Transport::Bulk {
            let bytes = plan.tile_bytes() / self.random.pick(&[1, 2]);
            for offset in (0..plan.tile_bytes()).step_by(bytes as usize) {
                self.writer.emit(
                    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes",
                    &[&at(&stage, offset), &at(&from, offset), &int(bytes), &full],
                );
            }
            return;
        }
        self.copy_share(ring, &stage, &from);
        if plan.transport == Transport::Tracked {
            self.writer.emit("cp.async.mbarrier.arrive.noinc.shared.b64", &[&full]);
        }
    }

    /// A box may reach past the edge of the tensor, where it is filled with zeros.
    fn copy_box(&mut self, ring: &Ring, map: &Operand, tile: &Operand, [to, full]: [&Operand; 2]) {
        let map = self.writer.compute("cvta.global.u64", 64, &[map]);
        let column = self.writer.constant(32, self.random.pick(&[0, 0, 0, 4]));
        let sources = [tile, &int(ring.plan.tile_rows()), &int(self.random.pick(&[0, 0, 3, -2]))];
        let row = self.writer.compute("mad.lo.s32", 32, &sources);
        let from = Operand::Address(vec![map, Operand::Vector(vec![column, row])]);
        self.writer.emit(
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes",
            &[to, &from, full],
        );
    }

    /// The thread's own pieces of a tile, which lie among those of the others.
    fn copy_share(&mut self, ring: &Ring, stage: &Operand, tile: &Operand) {
        let plan = ring.plan;
        let is_plain = plan.transport == Transport::Registers;
        let bytes = if is_plain { 16 } else { self.random.pick(&[4, 8, 16, 16, 16]) };
        let thread = self.thread_index();
        let from = self.writer.element(tile, &thread, bytes);
        let place = self.writer.compute("xor.b32", 32, &[&thread, &int(self.random.below(8))]);
        let to = self.writer.compute("mad.lo.u32", 32, &[&place, &int(bytes), stage]);
        for piece in 0..SHARE_BYTES / bytes {
            let offset = piece * bytes * plan.consumers;
            let mut operands = vec![at(&to, offset), at(&from, offset), int(bytes)];
            if is_plain {
                let words = Operand::Vector((0..4).map(|_| self.writer.register(32)).collect());
                self.writer.emit("ld.global.v4.b32", &[&words, &operands[1]]);
                self.writer.emit("st.shared.v4.b32", &[&operands[0], &words]);
                continue;
            }
            operands.extend(self.shortened_source(bytes));
            let cache = if bytes == 16 && self.random.percent(60) { "cg" } else { "ca" };
            let mnemonic = format!("cp.async.{cache}.shared.global");
            self.writer.emit(&mnemonic, &operands.iter().collect::<Vec<_>>());
        }
    }

    /// At times a size or a predicate, by which a copy fills its end with zeros.
    fn shortened_source(&mut self, bytes: u32) -> Option<Operand> {
        Some(match self.random.below(10) {
            0 => self.read(PREDICATE),
            1 => {
                let is_inside = self.read(PREDICATE);
                self.writer.compute("selp.b32", 32, &[&int(bytes), &int(0), &is_inside])
            }
            2 => {
                let word = self.read(WORD);
                self.writer.compute("and.b32", 32, &[&word, &int((bytes - 1) & !3)])
            }
            _ => return None,
        })
    }

    /// Sends words to the output through shared memory, as the epilogue of a product does.
    pub(super) fn store_in_bulk(&mut self, ring: &Ring, words: Vec<Operand>) {
        let bytes = 4 * STAGED_WORDS * ring.plan.threads();
        let staging = self.shared_array("staging", bytes);
        let thread = self.thread_index();
        let own = self.writer.compute("mad.lo.u32", 32, &[&thread, &int(16), &staging]);
        let store = ["st.shared.v4.b32", "stmatrix.sync.aligned.m8n8.x4.shared.b16"];
        self.writer.emit(self.random.pick(&store), &[&at(&own, 0), &Operand::Vector(words)]);
        self.writer.emit("fence.proxy.async", &[]);
        self.writer.emit("bar.sync", &[&int(0)]);

        let done = self.writer.label();
        self.skip_unless_thread(0, &done);
        let output = self.writer.pointer("output");
        let to = at(&output, self.reserve_observations(STAGED_WORDS));
        let operands = [&to, &at(&staging, 0), &int(bytes)];
        self.writer.emit("cp.async.bulk.global.shared::cta.bulk_group", &operands);
        self.writer.emit("cp.async.bulk.commit_group", &[]);
        self.writer.emit("cp.async.bulk.wait_group", &[&int(0)]);
        self.writer.place(&done);
    }
}
