//! Architectures, and the PTX version that each needs.

use warpscope_objects::sm_number;

/// The first PTX version that can name `arch`.
pub(crate) fn first_ptx_version(arch: &str) -> (u32, u32) {
    match sm_number(arch).unwrap_or_default() {
        110 => (9, 0),
        103 | 121 => (8, 8),
        _ if arch.ends_with('f') => (8, 8),
        120.. => (8, 7),
        100.. => (8, 6),
        90 if arch.ends_with('a') => (8, 0),
        89.. => (7, 8),
        87.. => (7, 4),
        86 => (7, 1),
        _ => (7, 0),
    }
}

/// A version that has every form of the instruction table that `arch` has.
pub(crate) fn generated_ptx_version(arch: &str) -> (u32, u32) {
    first_ptx_version(arch).max(if sm_number(arch) >= Some(100) { (8, 8) } else { (8, 1) })
}
