//! `wgmma.mma_async`. Each warp makes its own sixteen rows.

use std::sync::Arc;

use warpscope_launch::Stop;
use warpscope_ptx::Operand;

use super::in_flight::{GROUP_WARPS, Products, Warpgroups};
use crate::isa::Spelling;
use crate::kernel::{Destination, Register};
use crate::lower::{Builder, Lowered, known};
use crate::machine::Context;
use crate::tensor::asynchronous::proxy;
use crate::tensor::descriptor::{Descriptor, Factor, Reader};
use crate::tensor::numbers::{Element, Matrix, Packing, Rule, Sparsity, Unit, multiply};
use crate::tensor::operands::{Shape, architecture, integer, require, sync_aligned, uniform};
use crate::tensor::warp::{Fragment, Metadata};
use crate::types::{Type, U64};

const WARP_ROWS: usize = 16;

struct Product {
    rule: Rule,
    a: Left,
    b: SharedFactor,
    metadata: Option<Metadata>,
    fragment: Arc<Fragment>,
    accumulators: Vec<Destination>,
    accumulates: Register,
    is_negated: bool,
}

enum Left {
    Registers(Fragment, Vec<Register>),
    Shared(SharedFactor),
}

struct SharedFactor {
    descriptor: Register,
    factor: Factor,
}

pub(super) fn lower(
    builder: &mut Builder,
    spelling: &mut Spelling,
    operands: &[Operand],
) -> Lowered<()> {
    sync_aligned(spelling)?;
    builder.pack_shared_memory();
    let Shape { m, n, k } = Shape::take(spelling)?;
    let [d, a, b] = [(); 3].map(|()| spelling.take(Element::named));
    let [d, a, b] = [known(d)?, known(a)?, known(b)?];
    let is_sparse = spelling.flag("sp");
    let kept = if is_sparse { k / 2 } else { k };
    require(
        m == GROUP_WARPS * WARP_ROWS && kept * a.bits() as usize == 256 && a.bits() == b.bits(),
    )?;
    let ([total, left, right], mut rest) = known(operands.split_first_chunk())?;
    let sparsity = is_sparse.then(|| Sparsity::new(Packing::dense(a), false));
    let metadata = Metadata::lower(builder, sparsity, &mut rest)?;
    let (accumulates, constants) = known(rest.split_first())?;
    let constants = constants.iter().map(integer).collect::<Lowered<Vec<_>>>()?;
    let (signs, transposes) = constants.split_at(constants.len().min(2));
    let mut shared = |operand, element, lines, depth, transposes: Option<&i64>| -> Lowered<_> {
        let is_k_major = transposes.is_none_or(|&it| it == 0);
        let factor = Factor { packing: Packing::dense(element), lines, depth, is_k_major };
        Ok(SharedFactor { descriptor: builder.source(operand, U64)?, factor })
    };
    let right = shared(right, b, 0..n, k, transposes.last())?;
    let left = if let Operand::Vector(_) = left {
        let fragment = Fragment::left(Packing::dense(a), WARP_ROWS, kept)?;
        let registers = fragment.sources(builder, left)?;
        Left::Registers(fragment, registers)
    } else {
        Left::Shared(shared(left, a, 0..WARP_ROWS, kept, transposes.first())?)
    };
    let fragment = Fragment::accumulator(d, WARP_ROWS, n)?;
    let product = Product {
        rule: Rule::of(architecture(builder)?, Unit::Asynchronous, a).modified(spelling),
        a: left,
        b: right,
        metadata,
        accumulators: fragment.destinations(builder, total)?,
        fragment: Arc::new(fragment),
        accumulates: builder.source(accumulates, Type::Pred)?,
        is_negated: signs.iter().filter(|&&sign| sign < 0).count() == 1,
    };
    builder.emit_aligned(move |cx: &mut Context| {
        cx.with_state(|cx, groups: &mut Warpgroups| product.run(groups.own(cx), cx))
    });
    Ok(())
}

impl SharedFactor {
    fn descriptor(&self, cx: &mut Context) -> Result<Descriptor, Stop> {
        uniform(cx, self.descriptor, "the matrix descriptor").map(Descriptor::of_hopper)
    }
}

impl Product {
    fn run(&self, products: &mut Products, cx: &mut Context) -> Result<(), Stop> {
        let agent = products.issue(cx)?;
        let agent = proxy::reading_shared(cx, agent);
        let reader = Reader { agent: &agent, lane: 0, rank: cx.rank() };
        let mut a = match &self.a {
            Left::Registers(fragment, registers) => {
                products.hold(cx, registers);
                fragment.read(cx, registers)
            }
            Left::Shared(shared) => {
                let first = cx.warp_index() % GROUP_WARPS * WARP_ROWS;
                let factor = Factor { lines: first..first + WARP_ROWS, ..shared.factor };
                shared.descriptor(cx)?.read_a(cx, reader, &factor)?
            }
        };
        if self.is_negated {
            a.scale(-1.0);
        }
        let factor = &self.b.factor;
        let mut b = Matrix::zeros(factor.packing.element, factor.depth, factor.lines.len());
        self.b.descriptor(cx)?.read_b(cx, reader, factor, (&mut b, 0))?;
        let mut total = if uniform(cx, self.accumulates, "whether to accumulate")? != 0 {
            let registers: Vec<_> = self.accumulators.iter().map(|it| it.register).collect();
            products.take_addend(cx, &self.fragment, &registers)
        } else {
            Matrix::zeros(self.fragment.packing.element, WARP_ROWS, b.columns)
        };
        let places = self.metadata.as_ref().map(|metadata| metadata.places(cx, &mut a));
        multiply(self.rule, [&a, &b], places.as_deref(), &mut total, cx.site());
        cx.charge(total.cost(a.columns));
        products.start(cx, &self.fragment, total, &self.accumulators);
        Ok(())
    }
}
