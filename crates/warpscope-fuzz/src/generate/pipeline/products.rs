//! `mma` and `wgmma` on a tile. Any part of a tile is a fit operand, so no layout has to match.

use warpscope_interp::Class;
use warpscope_ptx::Operand;

use super::Ring;
use super::copies::STAGED_WORDS;
use super::plan::{Element, Plan};
use crate::generate::Builder;
use crate::generate::pools::WORD;
use crate::generate::writer::{at, int};

/// `ldmatrix.x4` reads this much, in a row of 16 bytes for each lane.
const FRAGMENT_BYTES: u32 = 512;

/// A product that is repeated on every tile.
pub(super) struct Product {
    mnemonic: String,
    /// The registers of its first and second factor, if they are in registers.
    factor_registers: [u32; 2],
    /// Each is the sum of one instruction.
    accumulators: Vec<Vec<Operand>>,
    class: Class,
}

/// A layout of 64 rows in shared memory.
#[derive(Clone, Copy)]
struct Layout {
    /// The code for the swizzle in a descriptor.
    mode: u64,
    /// From one group of 8 rows to the next.
    stride_bytes: u64,
    /// From one slice of the inner dimension to the next.
    step_bytes: u32,
}

const LAYOUTS: [Layout; 3] = [
    Layout { mode: 0, stride_bytes: 256, step_bytes: 2048 },
    Layout { mode: 3, stride_bytes: 256, step_bytes: 2048 },
    Layout { mode: 2, stride_bytes: 512, step_bytes: 32 },
];
/// Without a swizzle, from one block of 8 rows by 16 bytes to the next along a row.
const LEADING_BYTES: u64 = 128;

impl Builder<'_> {
    pub(super) fn product(&mut self, plan: &Plan) -> Product {
        let sums_halves = plan.element == Element::F16 && self.random.percent(30);
        let (class, sum) = match plan.element {
            Element::Byte => (Class::Integer, "s32"),
            _ if sums_halves => (Class::F16, "f16"),
            _ => (Class::F32, "f32"),
        };
        let (depth, factor) = match plan.element {
            Element::Byte => (32, self.random.pick(&["s8", "u8"])),
            Element::E4m3 => (32, "e4m3"),
            Element::F16 => (16, "f16"),
            Element::Bf16 => (16, "bf16"),
            Element::Tf32 => (8, "tf32"),
        };
        let saturates = class == Class::Integer && self.random.percent(25);
        let types =
            format!("{}.{sum}.{factor}.{factor}", if saturates { ".satfinite" } else { "" });
        let columns =
            if plan.uses_warpgroup { self.random.pick(&[8, 8, 16, 24, 32, 64]) } else { 8 };
        let (mnemonic, factor_registers) = if plan.uses_warpgroup {
            // A register that a product in flight reads must not be loaded again.
            let left = if plan.lag == 0 && self.random.percent(40) { 4 } else { 0 };
            (format!("wgmma.mma_async.sync.aligned.m64n{columns}k{depth}{types}"), [left, 0])
        } else {
            let halves =
                if plan.element != Element::E4m3 && self.random.percent(30) { 1 } else { 2 };
            let depth = depth * halves / 2;
            (format!("mma.sync.aligned.m16n8k{depth}.row.col{types}.{sum}"), [2 * halves, halves])
        };
        let registers = if sums_halves { columns / 4 } else { columns / 2 };
        let count = self.random.between(1, if plan.uses_warpgroup { 2 } else { 4 });
        let accumulator = |_| (0..registers).map(|_| self.first_sum(class)).collect();
        let accumulators = (0..count).map(accumulator).collect();
        Product { mnemonic, factor_registers, accumulators, class }
    }

    fn first_sum(&mut self, class: Class) -> Operand {
        if class == Class::F16 || self.random.percent(60) {
            return self.writer.constant(32, 0);
        }
        let word = self.read(WORD);
        match class {
            Class::Integer => self.writer.copied(32, &word),
            _ => self.writer.compute("cvt.rn.f32.s8", 32, &[&word]),
        }
    }

    pub(super) fn multiply(&mut self, plan: &Plan, product: &Product, tile: &Operand) {
        let [left, right] = product.factor_registers;
        let steps = self.random.between(1, 2);
        if plan.uses_warpgroup {
            return self.multiply_as_warpgroup(plan, product, tile, steps);
        }
        for _ in 0..steps {
            let left = self.fragment(plan, tile, left);
            for sums in &product.accumulators {
                let right = self.fragment(plan, tile, right);
                let sums = Operand::Vector(sums.clone());
                self.writer.emit(&product.mnemonic, &[&sums, &left, &right, &sums]);
            }
        }
    }

    /// Registers from the tile, at times with some of their bits flipped by scalar code.
    fn fragment(&mut self, plan: &Plan, tile: &Operand, count: u32) -> Operand {
        let thread = self.thread_index();
        let row = self.writer.compute("xor.b32", 32, &[&thread, &int(self.random.below(8))]);
        let row = self.writer.compute("and.b32", 32, &[&row, &int(31)]);
        let address = self.writer.compute("mad.lo.u32", 32, &[&row, &int(16), tile]);
        let piece = self.random.below((plan.tile_bytes() / FRAGMENT_BYTES).into()) as u32;
        // A transposition moves 16 bits at a time, which would tear wider elements.
        let transposes = plan.element != Element::Tf32 && self.random.percent(35);
        let mnemonic = match count {
            2 | 4 if self.random.percent(20) => format!("ld.shared.v{count}.b32"),
            _ if transposes => format!("ldmatrix.sync.aligned.m8n8.x{count}.trans.shared.b16"),
            _ => format!("ldmatrix.sync.aligned.m8n8.x{count}.shared.b16"),
        };
        let registers: Vec<_> = (0..count).map(|_| self.writer.register(32)).collect();
        let fragment = Operand::Vector(registers.clone());
        self.writer.emit(&mnemonic, &[&fragment, &at(&address, piece * FRAGMENT_BYTES)]);
        if self.random.percent(30) {
            let word = self.read(WORD);
            let flips =
                self.writer.compute("and.b32", 32, &[&word, &int(plan.element.free_bits())]);
            let register = self.random.pick(&registers);
            self.writer.emit("xor.b32", &[&register, &register, &flips]);
        }
        fragment
    }

    fn descriptor(&mut self, tile: &Operand, step: u32) -> Operand {
        let Layout { mode, stride_bytes, step_bytes } = self.random.pick(&LAYOUTS);
        let start = self.writer.compute("add.u32", 32, &[tile, &int(step * step_bytes)]);
        let address = self.writer.compute("and.b32", 32, &[&start, &int(0x3ffff)]);
        let address = self.writer.compute("shr.u32", 32, &[&address, &int(4)]);
        let address = self.writer.compute("cvt.u64.u32", 64, &[&address]);
        let fields = mode << 62 | (stride_bytes / 16) << 32 | (LEADING_BYTES / 16) << 16;
        self.writer.compute("or.b64", 64, &[&address, &Operand::Integer(fields as i64)])
    }

    fn multiply_as_warpgroup(
        &mut self,
        plan: &Plan,
        product: &Product,
        tile: &Operand,
        steps: u32,
    ) {
        let [left_registers, _] = product.factor_registers;
        let left = |step| match left_registers {
            0 => self.descriptor(tile, step),
            _ => self.fragment(plan, tile, left_registers),
        };
        let lefts: Vec<_> = (0..steps).map(left).collect();
        let accumulates = self.writer.constant(1, 1);
        self.writer.emit("wgmma.fence.sync.aligned", &[]);
        for (step, left) in (0..).zip(lefts) {
            for sums in &product.accumulators {
                let right = self.descriptor(tile, step);
                let mut operands = vec![Operand::Vector(sums.clone()), left.clone(), right];
                operands.push(accumulates.clone());
                if product.class != Class::Integer {
                    operands.extend([(); 2].map(|()| int(self.random.pick(&[1, 1, -1]))));
                }
                if matches!(plan.element, Element::F16 | Element::Bf16) {
                    // Neither factor is transposed, and one in registers has no such operand.
                    operands.extend(vec![int(0); if left_registers == 0 { 2 } else { 1 }]);
                }
                self.writer.emit(&product.mnemonic, &operands.iter().collect::<Vec<_>>());
            }
        }
        self.writer.emit("wgmma.commit_group.sync.aligned", &[]);
    }

    pub(super) fn await_products(&mut self, plan: &Plan, groups_left: u32) {
        if plan.uses_warpgroup {
            self.writer.emit("wgmma.wait_group.sync.aligned", &[&int(groups_left)]);
        }
    }

    /// Hands the sums to the output, and one to the scalar code that follows.
    pub(super) fn epilogue(&mut self, ring: &Ring, product: &Product) {
        let mut words = Vec::new();
        for sum in product.accumulators.concat() {
            // As an integer a zero has no sign, which tensor cores need not agree on.
            match product.class {
                Class::Integer => words.push(sum),
                Class::F16 => {
                    for half in self.writer.halves(&sum, 32) {
                        words.push(self.writer.compute("cvt.rni.s32.f16", 32, &[&half]));
                    }
                }
                _ => words.push(self.writer.compute("cvt.rni.s32.f32", 32, &[&sum])),
            }
        }
        let kept = self.random.pick(&words);
        self.keep(WORD, &kept);
        if self.menu.has_bulk_copies() && self.random.percent(35) {
            let staged = words.drain(..STAGED_WORDS as usize).collect();
            self.store_in_bulk(ring, staged);
        }
        for group in words.chunks(8) {
            self.observe_sum(group);
        }
    }
}
