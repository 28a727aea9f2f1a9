//! What the reference tells of a launch, and of another executor's results.

use std::ops::Range;

use warpscope_launch::{ElementType, HeapBlock, Place, Stop};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Details {
    pub trace: Vec<Step>,
    /// Whether any thread read memory that nothing had written, even to no effect.
    pub reads_unwritten_memory: bool,
    /// Why another lawful run may take other paths or addresses.
    pub control_doubt: Option<Doubt>,
    /// Whether loads under a branch on an undefined value were left out. Another run may fault there.
    pub skips_loads: bool,
    /// The first undefined byte that the launch left in global memory.
    pub undefined_store: Option<Stop>,
    /// Whether such a byte derives from global memory that nothing had written.
    pub stores_unwritten_global: bool,
    /// The addresses of the allocations that were read.
    pub read: Vec<u64>,
    pub allocated: Vec<HeapBlock>,
}

/// Why a correct compilation may give something else.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Doubt {
    /// What the result depends on.
    pub reason: &'static str,
    pub place: Place,
}

/// One executed instruction of the traced thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    pub line: u32,
    /// The registers that it wrote.
    pub results: Vec<Written>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Written {
    pub value: u64,
    pub bits: u32,
}

/// How another executor's bytes stand to the reference's. Undefined bits are left out.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    /// The addresses of values that no lawful run gives.
    pub wrong: Vec<Range<u64>>,
    /// Those of values that differ, where nothing can be decided.
    pub doubted: Vec<Range<u64>>,
    /// Why, for the first of those.
    pub doubt: Option<Doubt>,
    /// Floats that differ, within their lawful bounds. NaNs with other payloads count.
    pub bounded_values: u64,
    /// The largest share of its bound that any of those takes up.
    pub share_of_bound: f64,
    /// The type of the first wrong or doubted value, if it is known to be a float.
    pub element: Option<ElementType>,
}
