//! The parts of a cubin that running a kernel needs.

use std::sync::Arc;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
};
use rustc_hash::FxHashMap;
use warpscope_launch::{Stop, StopKind};
use warpscope_objects::{Binary, Kernel};

use crate::abi::is_supported_target;

/// Each kernel's code is found through [`Cubin::link`].
pub struct Cubin {
    pub(crate) sm: u32,
    pub(crate) target: String,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) sections: Vec<Section>,
    pub(crate) by_name: FxHashMap<String, usize>,
}

#[derive(Default)]
pub(crate) struct Section {
    pub name: String,
    /// Empty for a section of zeros.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub relocations: Vec<Relocation>,
}

pub(crate) struct Relocation {
    pub offset: usize,
    pub kind: u32,
    pub symbol: String,
    /// The section that defines the symbol, and its offset there.
    pub target: Option<(usize, u64)>,
    /// `None` if it is in the relocated bytes.
    pub addend: Option<i64>,
}

fn unreadable(cause: impl std::fmt::Display) -> Stop {
    Stop::new(StopKind::Unsupported, format!("a cubin that cannot be read: {cause}"))
}

impl Cubin {
    pub fn parse(bytes: &[u8]) -> Result<Arc<Self>, Stop> {
        let binary = Binary::from_bytes(bytes);
        let image = binary.images().next().ok_or_else(|| unreadable("it is not a cubin"))?;
        let target = image.object().target.as_deref().unwrap_or("an unknown target").to_owned();
        let sm = warpscope_objects::sm_number(&target).filter(|&sm| is_supported_target(sm));
        let sm = sm.ok_or_else(|| {
            Stop::new(StopKind::Unsupported, format!("machine code for {target}"))
        })?;
        if image.object().relocatable == Some(true) {
            return Err(Stop::new(
                StopKind::Unsupported,
                "relocatable code, which must be linked first",
            ));
        }
        let sections = read_sections(bytes).map_err(unreadable)?;
        let by_name = sections
            .iter()
            .enumerate()
            .map(|(index, section)| (section.name.clone(), index))
            .collect();
        Ok(Arc::new(Self {
            sm,
            target,
            kernels: image.kernels().map_err(unreadable)?,
            sections,
            by_name,
        }))
    }

    /// Such as `sm_90a`.
    pub fn target(&self) -> &str {
        &self.target
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }
}

fn read_sections(bytes: &[u8]) -> object::Result<Vec<Section>> {
    let file = ElfFile64::<LittleEndian>::parse(bytes)?;
    let (mut sections, mut copied) = (vec![Section::default()], 0usize);
    for section in file.sections() {
        let name = section.name()?;
        let is_loaded =
            [".text.", ".nv.constant", ".nv.global"].iter().any(|prefix| name.starts_with(prefix));
        // Sections that overlap could make the copies far larger than the file.
        copied = copied.saturating_add(if is_loaded { section.data()?.len() } else { 0 });
        if !is_loaded || copied > bytes.len() {
            sections.push(Section::default());
            continue;
        }
        let mut relocations = Vec::new();
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let symbol = file.symbol_by_index(index)?;
            relocations.push(Relocation {
                offset: offset as usize,
                kind: r_type.0,
                symbol: symbol.name()?.to_owned(),
                target: symbol.section_index().map(|section| (section.0, symbol.address())),
                addend: (!relocation.has_implicit_addend()).then(|| relocation.addend()),
            });
        }
        let size = section.elf_section_header().sh_size(LittleEndian);
        sections.push(Section {
            name: name.to_owned(),
            bytes: section.data()?.to_vec(),
            size,
            relocations,
        });
    }
    Ok(sections)
}
