//! Which instructions keep their order. This is inferred from the waits that ptxas leaves out.

/// Instructions in one pipe finish in the order of their issue, so a wait for one covers those
/// before it, even if they name no scoreboard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pipe {
    Shared,
    Global,
    Transcendental,
    Double,
    Constant,
    Special,
    Reduction,
    Carryless,
    Tensor,
    TensorMemory,
}

impl Pipe {
    pub fn of(opcode: &str) -> Option<Self> {
        Some(match opcode {
            "LDS" | "STS" | "ATOMS" | "LDSM" | "STSM" | "SHFL" | "MOVM" | "MATCH" | "SYNCS"
            | "ARRIVES" | "STAS" | "REDAS" => Self::Shared,
            "LD" | "ST" | "LDG" | "STG" | "LDL" | "STL" | "LDGSTS" | "ATOM" | "ATOMG" | "RED"
            | "REDG" | "QSPC" => Self::Global,
            "MUFU" | "F2F" | "F2I" | "I2F" | "FRND" | "POPC" | "FLO" | "BREV" | "FCHK" => {
                Self::Transcendental
            }
            "DADD" | "DMUL" | "DFMA" | "DSETP" => Self::Double,
            "LDC" | "LDCU" => Self::Constant,
            "S2R" | "S2UR" => Self::Special,
            "REDUX" => Self::Reduction,
            "CLMAD" => Self::Carryless,
            "HMMA" | "IMMA" | "DMMA" | "BMMA" | "QMMA" | "OMMA" => Self::Tensor,
            "LDTM" | "STTM" => Self::TensorMemory,
            _ => return None,
        })
    }

    /// Whether its results come late on every target, when they go to general registers.
    pub fn is_always_late(self) -> bool {
        !matches!(self, Self::Double | Self::Tensor | Self::Carryless)
    }

    /// All accesses to memory wait in one queue to read their sources.
    pub fn for_reading(self) -> Self {
        if self == Self::Shared { Self::Global } else { self }
    }
}
