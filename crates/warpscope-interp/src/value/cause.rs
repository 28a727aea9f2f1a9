//! Why a value is not fixed by the program, and where that arose.

/// Later variants are graver. Those from `Unspecified` on make a program that uses the value
/// undefined; those before it leave a lawful choice to the compiler or the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flaw {
    None,
    NanPayload,
    Contraction,
    Approximate,
    Order,
    Machine,
    FactorInFlight,
    Unspecified,
    Uninitialised,
    UnwrittenGlobal,
    CopyInFlight,
    BadMetadata,
    ProductInFlight,
    Unfenced,
    NonCoherent,
    Race,
}

/// A flaw, and the site at which it arose: an instruction among all that the device has lowered,
/// or for a race its number in the launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cause(u32);

/// Each flaw in the order of its declaration, with what a result that has it depends on.
const FLAWS: &[(Flaw, &str)] = &[
    (Flaw::None, "nothing uncertain"),
    (Flaw::NanPayload, "the payload of a NaN"),
    (Flaw::Contraction, "a multiplication and an addition that ptxas may fuse"),
    (Flaw::Approximate, "an approximate instruction"),
    (Flaw::Order, "the order in which threads run"),
    (Flaw::Machine, "a value that differs from one machine or run to the next"),
    (Flaw::FactorInFlight, "registers of A that change before their wgmma is waited for"),
    (Flaw::Unspecified, "a result that PTX leaves unspecified"),
    (Flaw::Uninitialised, "an uninitialised value"),
    (Flaw::UnwrittenGlobal, "uninitialised global memory"),
    (Flaw::CopyInFlight, "shared memory that was read before cp.async was waited for"),
    (Flaw::BadMetadata, "sparsity metadata that is not valid"),
    (
        Flaw::ProductInFlight,
        "an accumulator that was used before wgmma.commit_group and wgmma.wait_group",
    ),
    (Flaw::Unfenced, "a store that no fence.proxy.async made visible to the asynchronous proxy"),
    (Flaw::NonCoherent, "a read by ld.global.nc (__ldg) of memory that the kernel writes"),
    (Flaw::Race, "a data race"),
];

impl Flaw {
    #[inline]
    pub fn is_undefined(self) -> bool {
        self >= Self::Unspecified
    }

    /// Whether it moves a float by a little at each step.
    #[inline]
    pub fn is_rounding(self) -> bool {
        matches!(self, Self::Contraction | Self::Approximate)
    }

    /// What a result with this flaw depends on.
    pub fn describe(self) -> &'static str {
        FLAWS[self as usize].1
    }
}

impl Cause {
    pub const NONE: Self = Self(0);
    /// For memory that nothing has written, where no instruction reads it.
    pub const UNWRITTEN: Self = Self::new(Flaw::UnwrittenGlobal, Self::MOST_SITES - 1);
    const SITE_BITS: u32 = 27;
    pub const MOST_SITES: u32 = 1 << Self::SITE_BITS;

    #[inline]
    pub const fn new(flaw: Flaw, site: u32) -> Self {
        Self((flaw as u32) << Self::SITE_BITS | site)
    }

    #[inline]
    pub fn flaw(self) -> Flaw {
        FLAWS[(self.0 >> Self::SITE_BITS) as usize].0
    }

    pub fn site(self) -> u32 {
        self.0 % Self::MOST_SITES
    }

    #[inline]
    pub fn graver(self, other: Self) -> Self {
        if other.0 >> Self::SITE_BITS > self.0 >> Self::SITE_BITS { other } else { self }
    }
}

#[test]
fn the_table_lists_the_flaws_in_order() {
    assert!(FLAWS.iter().enumerate().all(|(index, entry)| entry.0 as usize == index));
}
