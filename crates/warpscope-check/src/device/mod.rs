//! An emulated GPU for a program's whole life, on which every launch is checked.

mod aliases;
mod capture;
mod code;
mod heaps;
mod launch;
mod module;
mod pair;
mod repeats;
mod state;
mod units;
mod versions;

pub use code::Code;
pub use launch::Launched;
pub use state::Device;
