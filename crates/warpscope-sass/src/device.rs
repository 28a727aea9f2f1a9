//! The emulator as a device.

use std::sync::Arc;

use warpscope_launch::{
    ADDRESS_LIMIT, Allocation, Completion, Control, Device, Dispatch, ModuleId, Stop, StopKind,
    Variable,
};

use crate::cubin::Cubin;
use crate::driver::WORKSPACE_BYTES;
use crate::host_float;
use crate::kernel::Kernel;
use crate::machine::Machine;
use crate::memory::window;
use crate::module::Module;
use crate::scheduler::{self, Details, SpareWarps};

/// Runs machine code. Memory that nothing has written holds zeros.
#[derive(Default)]
pub struct Emulator {
    machine: Machine,
    modules: Vec<Module>,
    spare: SpareWarps,
    avoids_host_floats: bool,
}

fn bad_launch(cause: impl Into<String>) -> Stop {
    Stop::new(StopKind::BadLaunch, cause)
}

impl Emulator {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that rounds every float in its own integer arithmetic. It is slower, and gives the same
    /// results.
    pub fn without_host_floats() -> Self {
        Self { avoids_host_floats: true, ..Self::default() }
    }

    /// Gives a loaded module one of its decoded kernels, so that it can be launched. The kernel must
    /// come from a cubin with the same bytes.
    pub fn provide(&mut self, module: ModuleId, kernel: Arc<Kernel>) {
        if let Some(module) = self.modules.get_mut(module.0) {
            module.kernels.insert(kernel.code.signature.name.clone(), kernel);
        }
    }

    /// Whether memory holds these bytes.
    pub fn holds(&mut self, address: u64, bytes: &[u8]) -> bool {
        self.machine.global.bytes(address, bytes.len()).is_ok_and(|own| own == bytes)
    }

    pub fn has_kernel(&self, module: ModuleId, name: &str) -> bool {
        self.modules.get(module.0).is_some_and(|module| module.kernels.contains_key(name))
    }
}

impl Device for Emulator {
    type Code = Arc<Cubin>;
    type Details = Details;

    fn allocate(&mut self, allocation: &Allocation) -> Result<u64, Stop> {
        let Allocation { address, size_bytes, .. } = *allocation;
        self.machine.global.allocate_for_host(address, size_bytes).map(|()| address)
    }

    fn free(&mut self, address: u64) -> Result<(), Stop> {
        let freed = (address < ADDRESS_LIMIT).then(|| self.machine.global.free(address)).flatten();
        freed.map(drop).ok_or_else(|| bad_launch(format!("no allocation starts at {address:#x}")))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        self.machine.global.bytes(address, bytes.len()).map(|own| own.copy_from_slice(bytes))
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        self.machine.global.bytes(address, bytes.len()).map(|own| bytes.copy_from_slice(own))
    }

    fn copy(&mut self, to: u64, from: u64, size_bytes: u64) -> Result<(), Stop> {
        self.machine.global.copy(to, from, size_bytes)
    }

    fn load(
        &mut self,
        cubin: Arc<Cubin>,
        place: &mut dyn FnMut(&str, u64) -> u64,
    ) -> Result<ModuleId, Stop> {
        let index = self.modules.len();
        self.modules.push(Module::load(cubin, index, &mut self.machine.global, place)?);
        Ok(ModuleId(index))
    }

    fn variables(&self, module: ModuleId) -> Vec<Variable> {
        self.modules.get(module.0).map(|module| module.variables.clone()).unwrap_or_default()
    }

    fn launch(
        &mut self,
        dispatch: &Dispatch,
        control: &Control,
    ) -> Result<Completion<Details>, Stop> {
        let name = dispatch.kernel;
        let module = self
            .modules
            .get(dispatch.module.0)
            .ok_or_else(|| bad_launch("the module is not loaded"))?;
        let kernel = module
            .kernels
            .get(name)
            .ok_or_else(|| bad_launch(format!("there is no kernel named {name}")))?;
        let machine = &mut self.machine;
        machine.shape =
            kernel.code.signature.shape(kernel.cubin().target, dispatch).map_err(bad_launch)?;
        if control.cancellation.is_cancelled() {
            return Err(Stop::cancelled());
        }
        if dispatch.geometry.threads() > control.step_limit {
            let message = format!(
                "the launch has more threads than the limit of {} steps",
                control.step_limit
            );
            return Err(Stop::new(StopKind::Limit, message));
        }
        machine.has_ieee_host = !self.avoids_host_floats && host_float::is_ieee();
        if dispatch.geometry.cooperative {
            machine.global.free(window::WORKSPACE);
            machine.global.allocate(window::WORKSPACE, WORKSPACE_BYTES)?;
        }
        let clock = machine.clock;
        let live_bytes = machine.heap.live_bytes;
        let outcome = module.set_constants(kernel, dispatch, machine).and_then(|()| {
            let record = scheduler::run(kernel, machine, &mut self.spare, control)?;
            Ok((record.steps, record.most_block_steps, record.details))
        });
        self.spare.trim();
        let usage = machine.global.take_usage();
        let printed = std::mem::take(&mut machine.printed);
        machine.printed_bytes = 0;
        let allocated = std::mem::take(&mut machine.heap.allocated);
        let (steps, most_block_steps, mut details) = outcome?;
        details.read = usage.read;
        details.reads_clock = machine.clock != clock;
        details.uses_heap =
            usage.has_heap || !allocated.is_empty() || machine.heap.live_bytes != live_bytes;
        details.allocated = allocated;
        Ok(Completion {
            steps: Some(steps),
            most_block_steps: Some(most_block_steps),
            written: usage.written,
            touched: usage.touched,
            printed,
            details,
        })
    }
}
