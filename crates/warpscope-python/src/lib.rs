//! `warpscope._native`. It translates, and holds no rule of its own: results cross as the JSON that
//! the command prints, and python/warpscope gives them types. `_native.pyi` describes this module.

mod error;
mod gpu;
mod inspecting;
mod interrupt;
mod kernel;
mod memory;
mod program;
mod report;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::error::Error;
    #[pymodule_export]
    use crate::gpu::{gpu_model, tensor_map};
    #[pymodule_export]
    use crate::inspecting::{compat, diff, images, kernels, size};
    #[pymodule_export]
    use crate::kernel::{Compiler, Kernel, Launched, crash_of};
    #[pymodule_export]
    use crate::program::Program;
    #[pymodule_export]
    use crate::report::start_report;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| warpscope::main(arguments));
        // Rust does this at the end of its own `main`, which a Python process never reaches.
        _ = std::io::stdout().flush();
        status
    }
}
