//! `ldmatrix`, `stmatrix` and `movmatrix`. Each lane gives the address of one row of 16 bytes.

use warpscope_launch::Stop;
use warpscope_ptx::Operand;

use crate::isa::Spelling;
use crate::kernel::Traced;
use crate::lanes::{self, LANES};
use crate::lower::{Builder, Lowered, Lowering, exactly, known};
use crate::machine::{Address, Context, Location};
use crate::memory::Contents;
use crate::ops::spaces::state_space;
use crate::tensor::operands::{repeats, require, sync_aligned};
use crate::types::B32;
use crate::value::Value;

pub(crate) const LOWERINGS: &[(&str, Lowering)] =
    &[("ldmatrix", load), ("stmatrix", store), ("movmatrix.m8n8.trans.b16", transpose)];

const ROW_BYTES: usize = 16;
/// A register of the whole warp holds as much as this many rows.
const REGISTER_ROWS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// Four lanes hold a row.
    Rows,
    /// Four lanes hold a column of 16-bit elements.
    Columns,
    /// `m16n16` of bytes: four lanes hold a column of sixteen rows, and the next register has the
    /// column that is eight further on.
    ByteColumns,
    /// `m16n8` of bytes: four lanes hold two columns, eight apart, of eight rows.
    ByteColumnPairs,
}

impl Order {
    fn take(spelling: &mut Spelling) -> Lowered<Self> {
        let shape = known(spelling.one_of("m8n8 m8n16 m16n16 m16n8"))?;
        known(match (shape, spelling.flag("trans")) {
            ("m8n8" | "m8n16", false) => Some(Self::Rows),
            ("m8n8", true) => Some(Self::Columns),
            ("m16n16", true) => Some(Self::ByteColumns),
            ("m16n8", true) => Some(Self::ByteColumnPairs),
            _ => None,
        })
    }

    /// The bytes that stay together.
    fn part_bytes(self) -> usize {
        match self {
            Self::Rows => 4,
            Self::Columns => 2,
            Self::ByteColumns | Self::ByteColumnPairs => 1,
        }
    }

    /// Where a byte of a register lies among all the rows, laid end to end.
    #[inline]
    fn offset(self, register: usize, lane: usize, byte: usize) -> usize {
        let group = lane / 4;
        let place = lane % 4;
        let first = REGISTER_ROWS * register;
        let (row, column) = match self {
            Self::Rows => (first + group, 4 * place + byte),
            Self::Columns => (first + 2 * place + byte / 2, 2 * group),
            Self::ByteColumns => (register / 2 * 16 + 4 * place + byte, group + register % 2 * 8),
            Self::ByteColumnPairs => (first + 2 * place + byte % 2, group + byte / 2 * 8),
        };
        row * ROW_BYTES + column
    }

    fn gather(self, rows: &Contents, register: usize, lane: usize) -> Value {
        let size = self.part_bytes();
        (0..4).step_by(size).fold(Value::exact(0), |word, byte| {
            word.insert(byte, size, rows.value(self.offset(register, lane, byte), size))
        })
    }

    fn scatter(self, rows: &mut Contents, register: usize, lane: usize, word: Value) {
        let size = self.part_bytes();
        for byte in (0..4).step_by(size) {
            rows.set(self.offset(register, lane, byte), size, word.extract(byte, size));
        }
    }

    /// Rows that go to one address may hold their lanes' own roundings of the same quantities.
    fn merge_roundings(
        self,
        cx: &Context,
        rows: &mut Contents,
        locations: &[Location],
        register: usize,
        stored: Traced,
    ) {
        let size = self.part_bytes();
        for byte in (0..4).step_by(size) {
            let offset = |lane| self.offset(register, lane, byte);
            let places = std::array::from_fn(|lane| {
                locations[offset(lane) / ROW_BYTES].address + (offset(lane) % ROW_BYTES) as u64
            });
            for (set, value) in cx.merge_roundings(lanes::ALL, &places, stored, byte..byte + size) {
                for lane in lanes::each(set) {
                    rows.set(offset(lane), size, value);
                }
            }
        }
    }
}

fn blank_rows(registers: usize) -> Contents {
    Contents::exact(vec![0; registers * REGISTER_ROWS * ROW_BYTES])
}

fn locate_rows(cx: &mut Context, rows: &Address, registers: usize) -> Result<Vec<Location>, Stop> {
    cx.charge((registers * LANES) as u64);
    (0..registers * REGISTER_ROWS).map(|lane| cx.locate(rows, lane, ROW_BYTES, ROW_BYTES)).collect()
}

/// Gives a byte to each of sixteen elements that are packed in the first part of a row.
pub(crate) fn unpack_row(row: &Contents, bits: usize) -> Contents {
    let mut bytes = Contents::exact(vec![0; ROW_BYTES]);
    for index in 0..ROW_BYTES {
        let shift = index * bits % 8;
        let packed = row.value(index * bits / 8, 2).as_bits().narrowed(((1 << bits) - 1) << shift);
        bytes.set(index, 1, Value::derived(packed.bits >> shift, [packed]));
    }
    bytes
}

/// Takes the types of a load that unpacks, and gives the bits of an element.
pub(crate) fn packed_bits(spelling: &mut Spelling) -> Option<usize> {
    spelling.flag("b8x16").then_some(())?;
    spelling.one_of("b6x16_p32 b4x16_p64").map(|name| if name == "b6x16_p32" { 6 } else { 4 })
}

fn load(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    sync_aligned(spelling)?;
    let order = Order::take(spelling)?;
    let packed_bits = packed_bits(spelling);
    require(packed_bits.is_some() || spelling.one_of("b16 b8").is_some())?;
    let [outputs, address] = exactly(operands)?;
    let outputs = builder.destinations(outputs)?;
    let count = repeats(spelling)? * if order == Order::ByteColumns { 2 } else { 1 };
    require(outputs.len() == count && count * REGISTER_ROWS <= LANES)?;
    let address = builder.address(address, state_space(spelling))?;
    builder.emit_aligned(move |cx: &mut Context| {
        let locations = locate_rows(cx, &address, count)?;
        cx.synchronise(lanes::ALL);
        let agent = cx.agent(0);
        let mut rows = blank_rows(count);
        for (index, location) in locations.into_iter().enumerate() {
            let row = cx.read(&agent, location, ROW_BYTES)?;
            let row = packed_bits.map(|bits| unpack_row(&row, bits)).unwrap_or(row);
            rows.copy_from(index * ROW_BYTES, &row, 0..ROW_BYTES);
        }
        cx.synchronise(lanes::ALL);
        for (register, &output) in outputs.iter().enumerate() {
            for lane in 0..LANES {
                cx.set(output, lane, order.gather(&rows, register, lane));
            }
        }
        Ok(())
    });
    Ok(())
}

fn store(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    sync_aligned(spelling)?;
    let order = Order::take(spelling)?;
    known(spelling.one_of("b16 b8"))?;
    let [address, inputs] = exactly(operands)?;
    let inputs = builder.sources(inputs, B32)?;
    let inputs: Vec<_> = inputs.into_iter().map(|input| builder.traced(input)).collect();
    let count = repeats(spelling)?;
    require(
        inputs.len() == count && count * REGISTER_ROWS <= LANES && order != Order::ByteColumns,
    )?;
    let address = builder.address(address, state_space(spelling))?;
    builder.emit_aligned(move |cx: &mut Context| {
        let locations = locate_rows(cx, &address, count)?;
        let mut rows = blank_rows(count);
        for (register, &input) in inputs.iter().enumerate() {
            for lane in 0..LANES {
                order.scatter(&mut rows, register, lane, cx.value(input.register, lane));
            }
            order.merge_roundings(cx, &mut rows, &locations, register, input);
        }
        cx.synchronise(lanes::ALL);
        for (lane, location) in locations.into_iter().enumerate() {
            let row = rows.slice(lane * ROW_BYTES..(lane + 1) * ROW_BYTES);
            cx.write(&cx.agent(lane), location, &row)?;
        }
        cx.synchronise(lanes::ALL);
        Ok(())
    });
    Ok(())
}

fn transpose(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    sync_aligned(spelling)?;
    let [output, input] = exactly(operands)?;
    let output = builder.destination(output)?;
    let input = builder.source(input, B32)?;
    builder.emit_aligned(move |cx: &mut Context| {
        let mut rows = blank_rows(1);
        for lane in 0..LANES {
            Order::Rows.scatter(&mut rows, 0, lane, cx.value(input, lane));
        }
        for lane in 0..LANES {
            cx.set(output, lane, Order::Columns.gather(&rows, 0, lane));
        }
        Ok(())
    });
    Ok(())
}
