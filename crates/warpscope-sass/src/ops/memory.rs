//! Loads and stores.

use super::{Effect, Entry, data};
use crate::core::{Core, Lanes, Predicate, Source, after, has, lanes, mask_of, members};
use crate::memory::{Space, resolve};
use crate::operands::Parts;
use crate::syntax::Address;

/// What says how an access is cached or ordered. One warp runs at a time, so none of it matters.
pub(super) const HINTS: &str = "E CONSTANT STRONG MMIO CTA SM GPU SYS EF EL EN EU NA LU U BYPASS \
    LTC64B LTC128B LTC256B ENL2 ELL2 EFL2";

pub(super) const ENTRIES: &[Entry] = &[
    ("LDC LDCU", |parts| {
        let ((bytes, is_signed), d) = (size(parts), parts.register()?);
        let Source::Constant(bank, address) = parts.source()? else { return None };
        data(move |core| {
            let word = |index: usize| {
                core.constant(
                    bank,
                    Address { offset: address.offset + 4 * index as i64, ..address },
                    bytes.min(4),
                )
            };
            let words: Vec<_> = (0..bytes.div_ceil(4)).map(word).collect();
            for (index, word) in words.into_iter().enumerate() {
                core.write(after(d, index), word.map(|it| extended(it, bytes, is_signed)));
            }
        })
    }),
    ("LD LDG LDS LDL", load),
    ("ST STG STS STL", store),
    ("LDGSTS", copy),
    ("QSPC", |parts| {
        parts.ignore("E");
        let wanted = parts.any_of("G S L D")?;
        let (p, _, address) = (
            parts.predicate()?,
            parts.register().filter(|&row| row == crate::core::RZ)?,
            parts.address()?,
        );
        data(move |core| {
            let addresses = addresses(core, address, Space::Generic);
            let is_wanted = |lane: usize| match resolve(Space::Generic, addresses[lane]).0 {
                Space::Shared => matches!(wanted, "S" | "D"),
                Space::Local => wanted == "L",
                _ => wanted == "G",
            };
            core.set(p, || mask_of(is_wanted));
        })
    }),
    // Memory is always coherent here, and an asynchronous copy completes at once.
    ("MEMBAR ERRBAR CGAERRBAR CCTL LDGDEPBAR DEPBAR ACQBULK PREEXIT", |parts| {
        parts.ignore("SC ALL CTA GPU SYS VC IVALL E PF1 PF2 LE");
        let _ = (parts.address(), parts.name(), parts.integer());
        Some(Effect::Nothing)
    }),
];

/// In bytes, and whether a narrow load extends the sign.
fn size(parts: &mut Parts) -> (usize, bool) {
    let name = parts.any_of("U8 S8 U16 S16 32 64 128").unwrap_or("32");
    (name.trim_start_matches(['U', 'S']).parse::<usize>().unwrap_or(32) / 8, name.starts_with('S'))
}

fn extended(word: u32, bytes: usize, is_signed: bool) -> u32 {
    if is_signed { super::packed::element(word, 8 * bytes as u32, 0, true) as u32 } else { word }
}

pub(super) fn space_of(opcode: &str) -> Space {
    match opcode.as_bytes().last() {
        Some(b'G') => Space::Global,
        Some(b'S') => Space::Shared,
        Some(b'L') => Space::Local,
        _ => Space::Generic,
    }
}

pub(super) fn addresses(core: &mut Core, address: Address, space: Space) -> Lanes<u64> {
    let is_wide = matches!(space, Space::Global | Space::Generic);
    let data_reads = core.traced.as_ref().map_or(0, |(_, step)| step.reads.len());
    let base = core.read_sized(Source::Register(address.base), is_wide && !address.is_narrow);
    let uniform = core.read_sized(Source::Register(address.uniform), is_wide)[0]
        .wrapping_add_signed(address.offset);
    if let Some((_, step)) = &mut core.traced {
        step.address_reads.extend(step.reads.drain(data_reads..));
    }
    base.map(|base| base.wrapping_mul(address.scale.into()).wrapping_add(uniform))
}

fn load(parts: &mut Parts) -> Option<Effect> {
    let (space, (bytes, is_signed), is_strong) =
        (space_of(parts.opcode), size(parts), parts.has("STRONG"));
    parts.ignore(HINTS);
    let (d, address) = (parts.register()?, parts.address()?);
    data(move |core| {
        core.polls += u32::from(is_strong || space == Space::Shared);
        let (addresses, active) = (addresses(core, address, space), core.active);
        let values = lanes(|lane| {
            if has(active, lane) { core.load(space, lane, addresses[lane], bytes) } else { 0 }
        });
        for index in 0..bytes.div_ceil(4) {
            core.write(
                after(d, index),
                values.map(|value| extended((value >> (32 * index)) as u32, bytes, is_signed)),
            );
        }
    })
}

fn store(parts: &mut Parts) -> Option<Effect> {
    parts.ignore(HINTS);
    let (space, (bytes, _), address, first) =
        (space_of(parts.opcode), size(parts), parts.address()?, parts.register()?);
    data(move |core| {
        let (addresses, mut values) = (addresses(core, address, space), [0u128; 32]);
        for index in 0..bytes.div_ceil(4) {
            let words = core.row(after(first, index));
            values
                .iter_mut()
                .zip(words)
                .for_each(|(value, word)| *value |= u128::from(word) << (32 * index));
        }
        for lane in members(core.active) {
            core.store(space, lane, addresses[lane], bytes, values[lane]);
        }
    })
}

/// With `.ZFILL`, the low bits of the source address count the trailing bytes that are zeros.
fn copy(parts: &mut Parts) -> Option<Effect> {
    parts.ignore(HINTS);
    let ((bytes, _), fills) = (size(parts), parts.has("ZFILL"));
    let (to, from, reads) =
        (parts.address()?, parts.address()?, parts.predicate().unwrap_or(Predicate::TRUE));
    data(move |core| {
        let (to, from, reads) = (
            addresses(core, to, Space::Shared),
            addresses(core, from, Space::Global),
            core.test(reads),
        );
        for lane in members(core.active) {
            let zeros = if fills { from[lane] % bytes as u64 } else { 0 };
            let value = if has(reads, lane) {
                core.load(Space::Global, lane, from[lane] - zeros, bytes)
            } else {
                0
            };
            core.store(
                Space::Shared,
                lane,
                to[lane],
                bytes,
                value & (u128::MAX >> (128 - 8 * (bytes - zeros as usize))),
            );
        }
    })
}
