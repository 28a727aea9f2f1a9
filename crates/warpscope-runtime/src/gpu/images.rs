//! From an image in the program's memory to code for the emulated GPU.

use std::cell::Cell;
use std::sync::Arc;

use warpscope_check::{Build, Code, Error};
use warpscope_launch::Target;
use warpscope_objects::Binary;
use zerocopy::FromBytes;

use crate::options::{Assembler, Options};
use crate::program::{Pointer, Program};
use crate::status::{Failure, Outcome, Status};

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const LINKED_WRAPPER: u32 = 2;
const FATBIN_MAGIC: u32 = 0xba55_ed50;
const ELF_MAGIC: u32 = u32::from_le_bytes(*b"\x7fELF");
/// The level at which the driver compiles PTX.
const DRIVER_LEVEL: u8 = 3;

#[derive(FromBytes)]
#[repr(C)]
struct Wrapper {
    _magic: u32,
    version: u32,
    fatbin: u64,
    /// If it is linked, a list of the fatbins of its files, which a null pointer ends.
    units: u64,
}

#[derive(FromBytes)]
#[repr(C)]
struct FatbinHeader {
    _magic: u32,
    _version: u16,
    header_bytes: u16,
    entries_bytes: u64,
}

#[derive(FromBytes)]
#[repr(C)]
struct ElfHeader {
    _identity: [u64; 4],
    segments_offset: u64,
    sections_offset: u64,
    _flags: u32,
    _header_bytes: u16,
    segment_bytes: u16,
    segments: u16,
    section_bytes: u16,
    sections: u16,
}

#[derive(Clone)]
pub struct Compiled {
    pub code: Code,
    /// The 90 of `compute_90`. CUB chooses its launches by this, so it must be the code's own.
    pub virtual_sm: u32,
    pub sm: u32,
    pub ptxas: Option<Arc<str>>,
}

/// A fatbin, a cubin or PTX. CUDA is given no size, so that comes from the image.
pub fn read(program: &mut Program, address: u64) -> Outcome<Vec<u8>> {
    let size_bytes = match program.get(Pointer::at(address))? {
        WRAPPER_MAGIC => {
            let Wrapper { fatbin, .. } = program.get(Pointer::at(address))?;
            Status::INVALID_IMAGE
                .unless(program.get::<u32>(Pointer::at(fatbin))? == FATBIN_MAGIC)?;
            return read(program, fatbin);
        }
        FATBIN_MAGIC => {
            let header: FatbinHeader = program.get(Pointer::at(address))?;
            header.entries_bytes.saturating_add(header.header_bytes.into())
        }
        ELF_MAGIC => {
            let elf: ElfHeader = program.get(Pointer::at(address))?;
            let end = |offset: u64, count: u16, each: u16| {
                offset.saturating_add(u64::from(count) * u64::from(each))
            };
            end(elf.segments_offset, elf.segments, elf.segment_bytes).max(end(
                elf.sections_offset,
                elf.sections,
                elf.section_bytes,
            ))
        }
        _ => return program.c_string(Pointer::at(address)),
    };
    program.bytes(address, size_bytes)
}

/// The fatbins from which a registered one was linked.
pub fn read_units(program: &mut Program, wrapper: u64) -> Outcome<Vec<Vec<u8>>> {
    let Wrapper { version, mut units, .. } = program.get(Pointer::at(wrapper))?;
    let mut fatbins = Vec::new();
    while version == LINKED_WRAPPER && units != 0 {
        match program.get(Pointer::at(units))? {
            0 => break,
            fatbin => fatbins.push(read(program, fatbin)?),
        }
        units += size_of::<u64>() as u64;
    }
    Ok(fatbins)
}

fn first_target(binary: &Binary) -> Option<Target> {
    binary.images().next()?.object().target.as_deref()?.parse().ok()
}

fn refusal(error: Error) -> Failure {
    match error {
        Error::BadLaunch(reason) => Status::NO_IMAGE.because(reason),
        Error::Request(reason) | Error::Syntax(reason) => Status::INVALID_PTX.because(reason),
        Error::Binary(error) => Status::INVALID_IMAGE.because(error.to_string()),
        other => other.into(),
    }
}

pub fn compile(image: &[u8], units: &[Vec<u8>], options: &Options) -> Outcome<Compiled> {
    Status::INVALID_IMAGE.unless(Binary::from_bytes(image).images().next().is_some())?;
    let is_compiled_now = Cell::new(false);
    let ptxas = || options.ptxas().inspect(|_| is_compiled_now.set(true));
    let mut code =
        Code::of_image(image, options.target, &ptxas, &options.settings).map_err(refusal)?;
    code = code.linked_from(units).map_err(refusal)?;
    let of_ptx = code.ptx().and_then(|ptx| first_target(&Binary::from_bytes(ptx.as_bytes())));
    if let (Assembler::Always(ptxas), Some(ptx), Some(own)) =
        (&options.assembler, code.ptx(), of_ptx)
        && !is_compiled_now.replace(true)
    {
        let build =
            Build::new(ptxas, Target { features: own.features, ..options.target }, DRIVER_LEVEL);
        code = Code::of_ptx(ptx, &build, &options.settings).map_err(refusal)?;
    }
    let cubin = Binary::from_bytes(code.cubin().unwrap_or_default());
    let sm = first_target(&cubin).unwrap_or(options.target).number;
    let of_cubin =
        cubin.images().next().and_then(|image| image.object().producer.as_ref()?.virtual_sm);
    let virtual_sm = of_ptx.filter(|_| is_compiled_now.get()).map(|it| it.number).or(of_cubin);
    let ptxas = code.ptxas_version().map(Arc::from);
    drop(cubin);
    Ok(Compiled { code, virtual_sm: virtual_sm.unwrap_or(sm), sm, ptxas })
}
