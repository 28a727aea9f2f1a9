//! The main loop of a matrix product: tiles go through a ring of stages in shared memory to the
//! tensor cores, with scalar code before, inside and after it.

mod copies;
mod plan;
mod products;

pub(super) use plan::Plan;
use warpscope_ptx::{Operand, Space, Statement};

use self::plan::{TILES, Transport};
use self::products::Product;
use super::Builder;
use super::memory::array;
use super::writer::{at, int};

/// Enough to go round the longest ring and to flip the phase of its mbarriers.
const MOST_TILES: u32 = 7;
/// A swizzle's pattern repeats within this.
const RING_ALIGNMENT: u64 = 1024;
/// A stage has two mbarriers: one says that it is full, and one that it is free again.
const FULL: u32 = 0;
const FREE: u32 = 8;
const MBARRIER_PAIR_BYTES: u32 = 16;

struct Ring<'a> {
    plan: &'a Plan,
    /// Addresses in shared memory.
    stages: Operand,
    mbarriers: Operand,
    /// How many tiles go through.
    tiles: Operand,
    /// The tile of the source that goes first.
    first_tile: Operand,
}

/// Registers with a tile's number, its stage, and the parity of its round.
struct Cursor {
    tile: Operand,
    stage: Operand,
    parity: Operand,
}

impl Builder<'_> {
    pub(super) fn pipeline(&mut self, plan: &Plan, blocks: u32) {
        let before = blocks / 2;
        self.regions(before);
        let ring = self.ring(plan);
        let product = self.product(plan);
        let end = self.writer.label();
        if plan.has_producer_warp {
            self.producer_warp(&ring, &end);
        }
        self.main_loop(&ring, &product);
        self.writer.place(&end);
        self.epilogue(&ring, &product);
        self.regions(blocks - before - 1);
    }

    fn shared_array(&mut self, name: &str, bytes: u32) -> Operand {
        let mut variable = array(Space::Shared, name, bytes);
        variable.align = Some(RING_ALIGNMENT);
        self.prologue.push(Statement::Variable(variable));
        self.writer.compute("mov.u32", 32, &[&Operand::name(name)])
    }

    fn ring<'a>(&mut self, plan: &'a Plan) -> Ring<'a> {
        let stage_bytes = plan.stages() * plan.tile_bytes();
        let stages = self.shared_array("ring", stage_bytes + plan.stages() * MBARRIER_PAIR_BYTES);
        let mbarriers = self.writer.compute("add.u32", 32, &[&stages, &int(stage_bytes)]);
        let tiles = if self.random.percent(40) {
            self.writer.constant(32, self.random.between(1, MOST_TILES).into())
        } else {
            let parameter = self.uniform_value();
            let some = self.writer.compute("and.b32", 32, &[&parameter, &int(3)]);
            self.writer.compute(
                "add.u32",
                32,
                &[&some, &int(self.random.between(1, MOST_TILES - 3))],
            )
        };
        let ring = Ring { plan, stages, mbarriers, tiles, first_tile: self.uniform_value() };
        if plan.transport.uses_mbarriers() {
            self.initialise_mbarriers(&ring);
        }
        ring
    }

    fn initialise_mbarriers(&mut self, ring: &Ring) {
        let plan = ring.plan;
        let done = self.writer.label();
        self.skip_unless_thread(0, &done);
        let fillers = if plan.transport.is_bulk() { 1 } else { plan.consumers };
        for stage in 0..plan.stages() {
            for (which, arrivals) in [(FULL, fillers), (FREE, plan.consumers)] {
                let mbarrier = at(&ring.mbarriers, stage * MBARRIER_PAIR_BYTES + which);
                self.writer.emit("mbarrier.init.shared.b64", &[&mbarrier, &int(arrivals)]);
            }
        }
        if plan.transport.is_bulk() {
            self.writer.emit("fence.proxy.async", &[]);
        }
        self.writer.place(&done);
        self.writer.emit("bar.sync", &[&int(0)]);
    }

    fn skip_unless_thread(&mut self, index: u32, label: &str) {
        let thread = self.thread_index();
        let is_other = self.writer.compute("setp.ne.u32", 1, &[&thread, &int(index)]);
        self.writer.jump_if(&is_other, false, label);
    }

    fn cursor(&mut self) -> Cursor {
        let [tile, stage, parity] = [(); 3].map(|()| self.writer.constant(32, 0));
        Cursor { tile, stage, parity }
    }

    /// Returns a predicate that says whether a tile is left.
    fn advance(&mut self, ring: &Ring, Cursor { tile, stage, parity }: &Cursor) -> Operand {
        self.writer.emit("add.u32", &[tile, tile, &int(1)]);
        self.writer.emit("add.u32", &[stage, stage, &int(1)]);
        let wraps = self.writer.compute("setp.eq.u32", 1, &[stage, &int(ring.plan.stages())]);
        self.writer.emit("selp.b32", &[stage, &int(0), stage, &wraps]);
        self.writer.emit("xor.b32", &[parity, parity, &int(1)]);
        self.writer.guard(&wraps, false);
        self.writer.compute("setp.lt.u32", 1, &[tile, &ring.tiles])
    }

    fn stage_address(&mut self, ring: &Ring, stage: &Operand) -> Operand {
        self.writer.compute("mad.lo.u32", 32, &[stage, &int(ring.plan.tile_bytes()), &ring.stages])
    }

    fn mbarrier(&mut self, ring: &Ring, stage: &Operand, which: u32) -> Operand {
        let sources = [stage, &int(MBARRIER_PAIR_BYTES), &ring.mbarriers];
        at(&self.writer.compute("mad.lo.u32", 32, &sources), which)
    }

    fn await_phase(&mut self, mbarrier: &Operand, parity: &Operand) {
        let may_sleep = self.menu.target.number >= 90 && self.random.percent(80);
        let wait = if may_sleep { "try_wait" } else { "test_wait" };
        let again = self.writer.label();
        self.writer.place(&again);
        let mnemonic = format!("mbarrier.{wait}.parity.shared.b64");
        let is_over = self.writer.compute(&mnemonic, 1, &[mbarrier, parity]);
        self.writer.jump_if(&is_over, true, &again);
    }

    /// One thread of the last warp fills each stage as soon as it is free. The warp goes on at `end`.
    fn producer_warp(&mut self, ring: &Ring, end: &str) {
        let [head, consume] = [(); 2].map(|()| self.writer.label());
        let thread = self.thread_index();
        let consumes = self.writer.compute("setp.lt.u32", 1, &[&thread, &int(ring.plan.consumers)]);
        self.writer.jump_if(&consumes, false, &consume);
        self.skip_unless_thread(ring.plan.consumers, end);
        let cursor = self.cursor();
        self.writer.place(&head);
        // In the first round this names the phase before the first, which counts as over.
        let previous = self.writer.compute("xor.b32", 32, &[&cursor.parity, &int(1)]);
        let free = self.mbarrier(ring, &cursor.stage, FREE);
        self.await_phase(&free, &previous);
        self.start_copy(ring, &cursor);
        let goes_on = self.advance(ring, &cursor);
        self.writer.jump_if(&goes_on, false, &head);
        self.writer.jump(end);
        self.writer.place(&consume);
    }

    /// Starts the copy of the cursor's tile, if there is such a tile, and moves the cursor on.
    fn fetch(&mut self, ring: &Ring, cursor: &Cursor) {
        let done = self.writer.label();
        let is_past = self.writer.compute("setp.ge.u32", 1, &[&cursor.tile, &ring.tiles]);
        self.writer.jump_if(&is_past, false, &done);
        if ring.plan.transport.is_bulk() {
            self.skip_unless_thread(0, &done);
        }
        self.start_copy(ring, cursor);
        self.writer.place(&done);
        if ring.plan.transport == Transport::Groups {
            self.writer.emit("cp.async.commit_group", &[]);
        }
        self.advance(ring, cursor);
    }

    /// The number of the cursor's tile in the source.
    fn source_tile(&mut self, ring: &Ring, cursor: &Cursor) -> Operand {
        let sum = self.writer.compute("add.u32", 32, &[&cursor.tile, &ring.first_tile]);
        self.writer.compute("and.b32", 32, &[&sum, &int(TILES - 1)])
    }

    fn main_loop(&mut self, ring: &Ring, product: &Product) {
        let plan = ring.plan;
        let filling = (!plan.has_producer_warp).then(|| self.cursor());
        if let Some(filling) = &filling {
            for _ in 0..plan.lead {
                self.fetch(ring, filling);
            }
        }
        let reading = self.cursor();
        let previous_stage = self.writer.constant(32, 0);
        let head = self.writer.label();
        self.writer.place(&head);
        if self.random.percent(30) {
            self.writer.statements.push(Statement::Pragma(vec!["nounroll".into()]));
        }
        if let Some(filling) = &filling {
            self.fetch(ring, filling);
        }
        self.await_tile(ring, &reading);
        let tile = self.stage_address(ring, &reading.stage);
        self.multiply(plan, product, &tile);

        // The producer's warp is elsewhere, and would be missed at a barrier.
        self.repeats = MOST_TILES;
        self.nested(1, !plan.has_producer_warp);
        self.repeats = 1;
        self.await_products(plan, plan.lag);
        self.release(ring, &reading, &previous_stage);
        self.writer.copy(32, &previous_stage, &reading.stage);
        let goes_on = self.advance(ring, &reading);
        self.writer.jump_if(&goes_on, false, &head);
        self.await_products(plan, 0);
    }

    fn await_tile(&mut self, ring: &Ring, cursor: &Cursor) {
        let plan = ring.plan;
        if plan.transport.uses_mbarriers() {
            let full = self.mbarrier(ring, &cursor.stage, FULL);
            self.await_phase(&full, &cursor.parity);
        } else if plan.transport == Transport::Groups {
            self.writer.emit("cp.async.wait_group", &[&int(plan.lead)]);
        }
        let needs_fence = plan.uses_warpgroup && !plan.transport.is_bulk();
        if needs_fence {
            self.writer.emit("fence.proxy.async", &[]);
        }
        if needs_fence || !plan.transport.uses_mbarriers() {
            self.writer.emit("bar.sync", &[&int(0)]);
        }
    }

    /// Gives up the stage that no product reads any more.
    fn release(&mut self, ring: &Ring, cursor: &Cursor, previous_stage: &Operand) {
        if !ring.plan.has_producer_warp {
            return self.writer.emit("bar.sync", &[&int(0)]);
        }
        let lags = ring.plan.lag > 0;
        let is_first =
            lags.then(|| self.writer.compute("setp.eq.u32", 1, &[&cursor.tile, &int(0)]));
        let free = self.mbarrier(ring, if lags { previous_stage } else { &cursor.stage }, FREE);
        self.writer.emit("mbarrier.arrive.shared.b64", &[&Operand::name("_"), &free]);
        if let Some(is_first) = is_first {
            self.writer.guard(&is_first, true);
        }
    }
}
