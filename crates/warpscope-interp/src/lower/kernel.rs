//! Lowers a kernel, with every function that it can call.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_launch::{Stop, StopKind};
use warpscope_ptx::Module;

use super::builder::{Builder, Translate, Unit};
use super::control_flow;
use super::symbols::Symbols;
use crate::kernel::Kernel;
use crate::layout::Placed;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::value::Cause;

pub(crate) fn lower(
    (module, symbols): (&Module, &mut Symbols),
    global: &mut GlobalMemory,
    name: &str,
    first_site: u32,
    translate: Translate,
) -> Result<Program, Stop> {
    let missing = || Stop::new(StopKind::BadLaunch, format!("there is no kernel named {name}"));
    let unsupported = |what: String| Stop::new(StopKind::Unsupported, what);
    let function = symbols.function(module, name).filter(|it| it.is_kernel && it.body.is_some());
    let function = function.ok_or_else(missing)?;
    // With no `.address_size`, ptxas takes the host's.
    if module.address_size.is_some_and(|bits| bits != 64) {
        return Err(unsupported("32-bit addresses".into()));
    }
    let sizes = |values: &[u64]| [0, 1, 2].map(|axis| values.get(axis).copied().unwrap_or(1));
    let volume = |values: &[u64]| values.iter().copied().fold(1, u64::saturating_mul);
    let kernel = Kernel {
        name: name.into(),
        first_site,
        files: symbols.files.clone(),
        required_block: function.tuning("reqntid").map(sizes),
        required_cluster: function.tuning("reqnctapercluster").map(sizes),
        most_threads: function.tuning("maxntid").map(volume),
        ..Kernel::default()
    };
    let layout = symbols.layout;
    let mut unit = Unit {
        module,
        symbols,
        global,
        translate,
        kernel,
        operations: Vec::new(),
        functions: vec![function],
        shared: FxHashMap::default(),
        has_packed_shared: false,
        barriers: Vec::new(),
        loads: FxHashMap::default(),
        commuting: Vec::new(),
    };
    while let Some(&function) = unit.functions.get(unit.kernel.routines.len()) {
        let routine = Builder::new(&mut unit, function).build().map_err(unsupported)?;
        unit.kernel.routines.push(routine);
    }

    let Unit { mut kernel, mut operations, barriers, loads, has_packed_shared, .. } = unit;
    kernel.shared.push(Placed { name: "dynamic shared memory".into(), ..Placed::default() });
    if !layout.place_shared(&mut kernel.shared, has_packed_shared) {
        return Err(unsupported("more shared memory than any GPU has".into()));
    }
    if first_site as usize + operations.len() >= Cause::MOST_SITES as usize {
        return Err(Stop::new(
            StopKind::Limit,
            "the device has run too many different instructions",
        ));
    }
    kernel.behind_barrier = control_flow::behind_skipped_barriers(&operations, &barriers);
    control_flow::exit_at_once(&mut operations);
    control_flow::mark_waiting_loops(&mut operations, &loads);
    control_flow::rank(&mut operations, kernel.routines.iter().map(|routine| routine.entry));
    Ok(Program { kernel: Arc::new(kernel), operations })
}
