//! What a pipeline is made of, and the data that goes through it.

use warpscope_check::Random;
use warpscope_launch::{
    Buffer, Direction, Features, Launch, Pointer, Swizzle, TensorElement, TensorMap,
};

use crate::generate::menu::Menu;

/// The source holds this many tiles, and a thread's share of one has this many bytes.
pub(super) const TILES: u32 = 4;
pub(super) const SHARE_BYTES: u32 = 32;
/// The length of a row, for a tensor map.
pub(super) const ROW_BYTES: u32 = 64;

/// How a tile gets from global to shared memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transport {
    Registers,
    /// `cp.async`, waited for by groups.
    Groups,
    /// `cp.async`, waited for on an mbarrier.
    Tracked,
    Bulk,
    Tensor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Byte,
    E4m3,
    F16,
    Bf16,
    Tf32,
}

pub(in crate::generate) struct Plan {
    pub(super) transport: Transport,
    pub(super) element: Element,
    /// The threads that multiply.
    pub(super) consumers: u32,
    pub(super) uses_warpgroup: bool,
    /// Whether one more warp does nothing but start the copies.
    pub(super) has_producer_warp: bool,
    /// How many tiles the copies run ahead of the products.
    pub(super) lead: u32,
    /// How many groups of `wgmma` stay in flight while the next tile is fetched.
    pub(super) lag: u32,
}

impl Transport {
    pub fn is_bulk(self) -> bool {
        matches!(self, Self::Bulk | Self::Tensor)
    }

    pub fn uses_mbarriers(self) -> bool {
        self.is_bulk() || self == Self::Tracked
    }
}

impl Element {
    /// Any byte, or a float from -2 to 2 that is whole, so that every sum is exact.
    fn draw(self, random: &mut Random) -> Vec<u8> {
        let (bytes, one, two) = match self {
            Self::Byte => return vec![random.integer(8) as u8],
            Self::E4m3 => (1, 0x38, 0x40),
            Self::F16 => (2, 0x3c00, 0x4000),
            Self::Bf16 => (2, 0x3f80, 0x4000),
            Self::Tf32 => (4, 0x3f80_0000, 0x4000_0000),
        };
        let sign = 1u32 << (8 * bytes - 1);
        random.pick(&[0, one, one, two, sign | one, sign | two]).to_le_bytes()[..bytes].to_vec()
    }

    /// The bits of a word that may be flipped, and leave its elements fit for exact sums.
    pub fn free_bits(self) -> u32 {
        match self {
            Self::Byte => u32::MAX,
            Self::E4m3 => 0x8080_8080,
            Self::F16 | Self::Bf16 => 0x8000_8000,
            Self::Tf32 => 0x8000_0000,
        }
    }
}

impl Plan {
    pub fn draw(random: &mut Random, menu: &Menu, least_threads: u32) -> Self {
        use {Element::*, Transport::*};
        let target = menu.target;
        let has_warpgroups = target.number == 90 && target.features == Features::Architecture;
        let uses_warpgroup = has_warpgroups && random.percent(60);
        let transport = match menu.has_bulk_copies() {
            true => random.pick(&[Registers, Groups, Groups, Tracked, Bulk, Bulk, Tensor, Tensor]),
            false => random.pick(&[Registers, Groups, Groups, Groups, Tracked]),
        };
        // An `mma` on 8-bit floats needs a later version of PTX than modules for sm_90 have.
        let narrowest = if uses_warpgroup || target.number >= 100 { E4m3 } else { Byte };
        Self {
            transport,
            element: random.pick(&[Byte, Byte, narrowest, F16, F16, Bf16, Tf32]),
            consumers: if uses_warpgroup { 128 } else { random.pick(&[32, 64]).max(least_threads) },
            uses_warpgroup,
            has_producer_warp: transport.is_bulk() && random.percent(40),
            lead: random.between(0, 2),
            lag: u32::from(uses_warpgroup && random.percent(40)),
        }
    }

    pub fn threads(&self) -> u32 {
        self.consumers + 32 * u32::from(self.has_producer_warp)
    }

    pub(super) fn stages(&self) -> u32 {
        self.lead + 1 + self.lag
    }

    pub(super) fn tile_bytes(&self) -> u32 {
        self.consumers * SHARE_BYTES
    }

    pub(super) fn tile_rows(&self) -> u32 {
        self.tile_bytes() / ROW_BYTES
    }

    /// Adds the argument `tiles`: their bytes, or a tensor map of them.
    pub fn push_tiles(&self, random: &mut Random, launch: &mut Launch) {
        let elements = std::iter::repeat_with(|| self.element.draw(random));
        let bytes = elements.flatten().take((TILES * self.tile_bytes()) as usize).collect();
        let tiles = Buffer::new(Direction::In, bytes);
        if self.transport != Transport::Tensor {
            return launch.push_buffer(tiles);
        }
        let row = u64::from(ROW_BYTES);
        let sizes = [row / 4, u64::from(TILES * self.tile_rows())];
        let box_sizes = [ROW_BYTES / 4, self.tile_rows()];
        let mut map = TensorMap::tiled(TensorElement::U32, 0, &sizes, &[row], &box_sizes);
        map.swizzle = random.pick(&[Swizzle::None, Swizzle::Bytes64]);
        let bytes = map.to_bytes().expect("these sizes are within the driver's limits");
        let mut holder = Buffer::new(Direction::In, bytes.into());
        holder.pointers.push(Pointer::new(0, launch.buffers.len()));
        launch.buffers.push(tiles);
        launch.push_buffer(holder);
    }
}
