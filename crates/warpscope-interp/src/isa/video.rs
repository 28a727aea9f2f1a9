//! "Video Instructions": scalar, and SIMD over half-words and bytes.

use super::compare::{holds, relation};
use super::semantics::{Entry, Flow, Semantics};
use super::spelling::Spelling;
use crate::types::{Type, U32, low_bits};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "vadd vsub vabsdiff vmin vmax vshl vshr vset",
        forms: &[
            (
                "video",
                80,
                "v{add,sub,absdiff,min,max}.{u32.u32,s32.s32,s32.u32}.s32 _ {_,b1} {_,h1}",
            ),
            ("video", 80, "v{add,sub,absdiff,min,max}.s32.{s32.s32,u32.u32}.sat _ {_,b1} {_,h1}"),
            ("video", 80, "v{sub,absdiff,min,max}.u32.u32.u32{,.sat} _ {_,b1} {_,h1}"),
            ("video", 80, "v{add,sub,absdiff,min,max}.s32.s32.u32{,.sat}.{add,min,max} _ h0 b3 _"),
            ("video", 80, "v{add,absdiff,min,max}.u32.u32.u32{,.sat}.{add,min,max} _ h0 b3 _"),
            ("video", 80, "v{add,sub,absdiff,min,max}.{u32.s32.u32,s32.s32.s32} {b2,h1} h1 b0 _"),
            ("video", 80, "v{shl,shr}.{u32.u32,s32.s32}.u32.{clamp,wrap} _ {_,h1} {_,b0}"),
            ("video", 80, "vset.{u32.u32,s32.s32,s32.u32}.{eq,lt,ge}{ _ _ _, _ b1 h0, b1 _ b2 _}"),
            ("video", 80, "vset.{u32.u32,s32.s32}.{ne,gt}.add _ h1 _ _"),
            ("disputed", 80, "vadd.u32.u32.u32.sat"),
            ("disputed", 80, "vsub.u32.u32.u32.{min,max} _ h0 b3 _"),
            ("disputed", 80, "v{add,sub,min}.{u32.s32.u32,s32.s32.s32}.sat {b2,h1} h1 b0 _"),
        ],
        decode: scalar,
    },
    Entry {
        opcodes: "vmad",
        forms: &[
            ("video", 80, "vmad.s32.s32.{s32,u32}{,.po}{,.sat}{,.shr7,.shr15} _ h0 b1 _"),
            ("video", 80, "vmad.{u32.u32.u32,u32.u32.u32.po,s32.s32.s32} _ _ _ _"),
            ("disputed", 80, "vmad.u32.u32.u32{.sat,.shr7,.shr15} _ h0 b1 _"),
            ("video", 80, "vmad.s32.s32.s32{,.sat} _ {-h0 b0 _,h1 h0 -_}"),
        ],
        decode: multiply_add,
    },
    Entry {
        opcodes: "vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 \
                  vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4",
        forms: &[
            (
                "video",
                80,
                "{vadd,vsub,vavrg,vabsdiff,vmin,vmax}{2,4}.{u32.u32.u32,s32.s32.s32,s32.u32.s32}{,.sat,.add}",
            ),
            (
                "video",
                80,
                "{vadd,vsub,vabsdiff,vmax}2.{u32.u32.u32,s32.s32.s32}{,.sat,.add} {h0,h1} h21 h03 _",
            ),
            (
                "video",
                80,
                "{vadd,vsub,vabsdiff,vmin}4.{u32.u32.u32,s32.s32.s32}{,.sat,.add} {b20,b321} b0426 b7715 _",
            ),
            ("video", 80, "vset{2,4}.{u32.u32,s32.s32}.{eq,ne,lt,ge}{,.add}"),
        ],
        decode: simd,
    },
];

/// A byte, a half-word or the whole of a register.
#[derive(Clone, Copy)]
struct Part {
    ty: Type,
    shift: u32,
}

impl Part {
    fn selected(ty: Type, selector: Option<&str>) -> Option<Self> {
        let (bits, index) = match selector.map(str::as_bytes) {
            None => (32, 0),
            Some(&[b'b', index @ b'0'..=b'3']) => (8, index - b'0'),
            Some(&[b'h', index @ b'0'..=b'1']) => (16, index - b'0'),
            _ => return None,
        };
        Some(Self { ty: ty.resized(bits), shift: bits * u32::from(index) })
    }

    fn of(self, register: u64) -> i128 {
        self.ty.number(register >> self.shift)
    }

    fn mask(self) -> u64 {
        low_bits(self.ty.bits()) << self.shift
    }

    fn merged(self, number: i128, register: u64) -> u64 {
        (number as u64) << self.shift & self.mask() | register & !self.mask()
    }
}

type Operation = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

/// The types of the destination and of the two sources, and the operation between them.
fn primary(name: &str, spelling: &mut Spelling) -> Option<([Type; 3], Operation)> {
    let destination = if name == "vset" { U32 } else { spelling.integer()? };
    let types = [destination, spelling.integer()?, spelling.integer()?];
    let operation: Operation = match name {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "vset" => {
            let relation = spelling.take(relation)?;
            Box::new(move |a, b| holds(relation, Some(a.cmp(&b))).into())
        }
        _ => {
            let (is_left, wraps) = (name == "vshl", spelling.one_of("clamp wrap")? == "wrap");
            Box::new(move |a, count| {
                let count = if wraps { count & 31 } else { count.clamp(0, 32) };
                // The manual's intermediate result has 34 bits.
                if is_left { Type::Signed(34).number((a << count) as u64) } else { a >> count }
            })
        }
    };
    Some((types, operation))
}

fn scalar(spelling: &mut Spelling) -> Option<Semantics> {
    let (types, operation) = primary(spelling.opcode, spelling)?;
    let mut part = |index| Part::selected(types[index], spelling.selector(index));
    let (result, left, right) = (part(0)?, part(1)?, part(2)?);
    let (saturates, secondary) = (spelling.flag("sat"), spelling.one_of("add min max"));
    let inputs = if secondary.is_some() || result.ty.bits() < 32 { 3 } else { 2 };
    let semantics = Semantics::new(U32, &[U32; 3][..inputs], move |&[a, b, c, _]| {
        let number = operation(left.of(a), right.of(b));
        let number = if saturates { result.ty.saturate(number) } else { number };
        match secondary {
            Some("add") => (number + types[0].number(c)) as u64,
            Some("min") => number.min(types[0].number(c)) as u64,
            Some(_) => number.max(types[0].number(c)) as u64,
            None => result.merged(number, c),
        }
    });
    Some(semantics.in_registers().reading(0, left.mask()).reading(1, right.mask()))
}

fn multiply_add(spelling: &mut Spelling) -> Option<Semantics> {
    let types = [spelling.integer()?, spelling.integer()?, spelling.integer()?];
    let mut part = |index| Part::selected(types[index], spelling.selector(index));
    let (left, right) = (part(1)?, part(2)?);
    let negates_product = spelling.negation(1) != spelling.negation(2);
    let (negates_addend, plus_one) = (spelling.negation(3), spelling.flag("po"));
    let scale = spelling.one_of("shr7 shr15").map_or(0, |it| if it == "shr7" { 7 } else { 15 });
    let is_signed =
        types[1].is_signed() || types[2].is_signed() || negates_product || negates_addend;
    let (total, saturates) = (if is_signed { Type::Signed(32) } else { U32 }, spelling.flag("sat"));
    let semantics = Semantics::new(U32, &[U32; 3], move |&[a, b, c, _]| {
        let (product, addend) = (left.of(a) * right.of(b), c);
        let sum = match (negates_product, negates_addend) {
            (true, _) => total.number(addend) - product,
            (_, true) => product + total.number(!addend) + 1,
            _ => product + total.number(addend) + i128::from(plus_one),
        };
        if saturates { total.saturate(sum >> scale) } else { sum >> scale }
    });
    Some(semantics.in_registers().reading(0, left.mask()).reading(1, right.mask()))
}

fn simd(spelling: &mut Spelling) -> Option<Semantics> {
    let (name, count) = spelling.opcode.split_at(spelling.opcode.len() - 1);
    let (width, defaults) = match count {
        "2" => (16, ["h10", "h10", "h32"]),
        _ => (8, ["b3210", "b3210", "b7654"]),
    };
    let (types, operation) = primary(name, spelling)?;
    // A selector's digits name elements, from the highest position to the lowest.
    let mut elements = |operand: usize, limit: u32| -> Option<Vec<u32>> {
        let digits = spelling.selector(operand).unwrap_or(defaults[operand]).chars().skip(1);
        let digits: Option<Vec<_>> = digits.map(|it| it.to_digit(limit / width)).collect();
        Some(digits?.into_iter().rev().collect())
    };
    let (written, left, right) = (elements(0, 32)?, elements(1, 64)?, elements(2, 64)?);
    [&left, &right].iter().all(|it| it.len() as u32 == 32 / width).then_some(())?;
    let (saturates, accumulates) = (spelling.flag("sat"), spelling.flag("add"));
    let part = move |operand: usize, index: u32| Part {
        ty: types[operand].resized(width),
        shift: index * width,
    };
    let keeps_places = [&left, &right]
        .iter()
        .all(|chosen| (0..).zip(*chosen).all(|(place, it)| it % (32 / width) == place));
    let flow = if keeps_places && !accumulates { Flow::Elements(width) } else { Flow::Mixes };
    let semantics = Semantics::new(U32, &[U32; 3], move |&[a, b, c, _]| {
        written.iter().fold(c, |d, &index| {
            let source =
                |operand, chosen: &[u32]| part(operand, chosen[index as usize]).of(b << 32 | a);
            let (number, result) = (operation(source(1, &left), source(2, &right)), part(0, index));
            let number = if saturates { result.ty.saturate(number) } else { number };
            if accumulates { d.wrapping_add(number as u64) } else { result.merged(number, d) }
        })
    });
    Some(semantics.in_registers().flowing(flow))
}
