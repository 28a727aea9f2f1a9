//! The device's memory and modules, which the two executors hold alike.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use warpscope_interp::Reference;
use warpscope_launch::{
    Allocation, Device as _, ElementType, Launch, ModuleId, Stop, StopKind, Target, Variable,
};
use warpscope_sass::{Cubin, Decoder, Emulator};

use super::aliases::Aliases;
use super::code::Code;
use super::module::LoadedModule;
use super::repeats::Repeats;
use super::versions::Versions;
use crate::case::{parse, retarget};
use crate::error::settled;
use crate::execute::{VARIABLE_STRIDE, first_variable_address};
use crate::{Error, Executor, Settings, Signature};

/// The gap after each allocation, which a stray index is unlikely to cross.
const GAP_BYTES: u64 = 1 << 28;
/// A larger variable is not searched for the addresses of functions.
const LARGEST_TABLE_BYTES: u64 = 1 << 16;

/// The reference and the emulator, side by side. The program sees the values of one of them, and
/// after each launch the other takes those over, so that a fault shows in one launch only.
pub struct Device {
    pub settings: Settings,
    pub(super) target: Target,
    pub(super) shown: Executor,
    pub(super) has_scratch_memory: bool,
    pub(super) reference: Reference,
    pub(super) emulator: Emulator,
    pub(super) decoder: Decoder,
    pub(super) modules: Vec<LoadedModule>,
    /// By address.
    pub(super) memory: BTreeMap<u64, Memory>,
    pub(super) aliases: Aliases,
    /// The heaps of `malloc` are not made alike after a launch, so they may come to differ.
    pub(super) may_heaps_differ: bool,
    pub(super) skips_repeats: bool,
    pub(super) repeats: Repeats,
    pub(super) versions: Versions,
    next_allocation: u64,
    next_variable: u64,
}

/// An allocation, or a variable of a module.
pub(super) struct Memory {
    pub allocation: Allocation,
    pub element: Option<ElementType>,
}

impl Device {
    pub fn new(target: Target, settings: Settings) -> Self {
        Self {
            settings,
            target,
            shown: Executor::Emulator,
            has_scratch_memory: false,
            reference: Reference::new(),
            emulator: Emulator::new(),
            decoder: Decoder::default(),
            modules: Vec::new(),
            memory: BTreeMap::new(),
            aliases: Aliases::default(),
            may_heaps_differ: false,
            skips_repeats: false,
            repeats: Repeats::default(),
            versions: Versions::default(),
            next_allocation: Launch::FIRST_BUFFER_ADDRESS,
            next_variable: first_variable_address([]),
        }
    }

    /// Has the program see the reference's values wherever there is PTX, in place of the emulator's.
    pub fn showing_reference(self) -> Self {
        Self { shown: Executor::Reference, ..self }
    }

    /// Lets a kernel store padding and other undefined bytes, as libraries do in their temporary
    /// storage. Storing what was read from unwritten global memory is still a fault.
    pub fn with_scratch_memory(self) -> Self {
        Self { has_scratch_memory: true, ..self }
    }

    /// Does not run a slow launch again if it finds the same bytes in all the memory that it uses.
    /// It then has the result that it had before, so the settings must not change.
    pub fn skipping_repeats(self) -> Self {
        Self { skips_repeats: true, ..self }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// Unwritten memory, far from any other. `name` is what messages call it.
    pub fn allocate(&mut self, name: &str, size_bytes: u64) -> Result<u64, Error> {
        let address = self.next_allocation;
        self.allocate_at(&Allocation { name: name.to_owned(), address, size_bytes })?;
        self.next_allocation += size_bytes.next_multiple_of(GAP_BYTES) + GAP_BYTES;
        Ok(address)
    }

    /// Unwritten memory at the caller's own address.
    pub fn allocate_at(&mut self, allocation: &Allocation) -> Result<(), Error> {
        self.reference.allocate(allocation)?;
        if let Err(stop) = self.emulator.allocate(allocation) {
            self.reference.free(allocation.address)?;
            return Err(stop.into());
        }
        self.memory
            .insert(allocation.address, Memory { allocation: allocation.clone(), element: None });
        Ok(())
    }

    /// Has reports show the allocation at `address` as values of a type.
    pub fn describe(&mut self, address: u64, element: ElementType) {
        if let Some(memory) = self.memory.get_mut(&address) {
            memory.element = Some(element);
        }
    }

    /// The live allocation or variable that holds an address.
    pub fn allocation(&self, address: u64) -> Option<&Allocation> {
        let (start, Memory { allocation, .. }) = self.memory.range(..=address).next_back()?;
        (address - start < allocation.size_bytes.max(1)).then_some(allocation)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        self.reference.free(address)?;
        self.memory.remove(&address);
        self.versions.forget(address);
        Ok(self.emulator.free(address)?)
    }

    /// Gives the executors what the launches that were skipped have left.
    pub(super) fn flush(&mut self) -> Result<(), Error> {
        Ok(self.versions.flush(&mut self.reference, &mut self.emulator)?)
    }

    fn note_change(&mut self, address: u64) {
        if let Some(start) = self.allocation(address).map(|it| it.address) {
            self.versions.invalidate(start);
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.flush()?;
        if self.skips_repeats && self.reference.holds(address, bytes) {
            return Ok(());
        }
        self.note_change(address);
        self.reference.write(address, bytes)?;
        Ok(self.emulator.write(address, &self.aliases.for_emulator(address, bytes))?)
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.flush()?;
        if self.shown == Executor::Reference {
            return Ok(self.reference.read(address, bytes)?);
        }
        let mut own = vec![0; bytes.len()];
        self.reference.read(address, &mut own)?;
        self.emulator.read(address, bytes)?;
        self.aliases.learn(&self.reference, address, &own, bytes);
        Ok(())
    }

    pub fn copy(&mut self, to: u64, from: u64, size_bytes: u64) -> Result<(), Error> {
        self.flush()?;
        self.note_change(to);
        self.reference.copy(to, from, size_bytes)?;
        Ok(self.emulator.copy(to, from, size_bytes)?)
    }

    /// The first byte in the range that nothing wrote or that PTX leaves open, with its origin.
    pub fn first_undefined(&mut self, range: Range<u64>) -> Result<Option<Stop>, Error> {
        self.flush()?;
        Ok(self.reference.first_undefined(range))
    }

    pub fn undefined_ranges(&mut self, range: Range<u64>) -> Result<Vec<Range<u64>>, Error> {
        self.flush()?;
        Ok(self.reference.undefined_ranges(range))
    }

    /// A gap in either executor is no error here: launches of the module are `unsupported`.
    pub fn load(&mut self, code: Code) -> Result<ModuleId, Error> {
        let mut places = BTreeMap::new();
        let mut place = |name: &str, _| {
            *places.entry(name.to_owned()).or_insert_with(|| {
                self.next_variable += VARIABLE_STRIDE;
                self.next_variable - VARIABLE_STRIDE
            })
        };
        let ptx = code.ptx.as_ref().map(|text| {
            let unreadable = |error: Error| Stop::new(StopKind::Unsupported, error.to_string());
            let mut module = parse(text, "PTX").map_err(unreadable)?;
            retarget(&mut module, code.machine.as_ref().map_or(self.target, |it| it.target));
            let module = Arc::new(module);
            Ok((self.reference.load(module.clone(), &mut place)?, module))
        });
        let ptx = ptx.map(settled).transpose()?;
        let cubin = code.machine.as_ref().ok().map(|shipped| {
            let cubin = Cubin::parse(&shipped.cubin)?;
            Ok((self.emulator.load(cubin.clone(), &mut place)?, cubin))
        });
        let cubin = cubin.map(settled).transpose()?;
        let of_ptx =
            ptx.iter().flatten().flat_map(|(id, _)| self.reference.variables(*id)).collect();
        let of_cubin =
            cubin.iter().flatten().flat_map(|(id, _)| self.emulator.variables(*id)).collect();
        let variables = self.share_variables(of_ptx, of_cubin)?;
        for variable in variables.iter().filter(|it| it.size_bytes <= LARGEST_TABLE_BYTES) {
            self.learn_addresses(variable);
        }
        self.modules.push(LoadedModule { code, ptx, cubin, variables, hazards: BTreeMap::new() });
        Ok(ModuleId(self.modules.len() - 1))
    }

    /// A table of virtual functions shows where each executor has put those.
    fn learn_addresses(&mut self, variable: &Variable) {
        let mut own = vec![0; variable.size_bytes as usize];
        let mut emulated = own.clone();
        if self.reference.read(variable.address, &mut own).is_ok()
            && self.emulator.read(variable.address, &mut emulated).is_ok()
        {
            self.aliases.learn(&self.reference, variable.address, &own, &mut emulated);
        }
    }

    /// Gives each executor the variables that only the other has, so that their memories match.
    fn share_variables(
        &mut self,
        of_ptx: Vec<Variable>,
        of_cubin: Vec<Variable>,
    ) -> Result<Vec<Variable>, Error> {
        let mut all = of_ptx.clone();
        for variable in
            of_ptx.iter().filter(|it| !of_cubin.iter().any(|other| other.name == it.name))
        {
            mirror(&mut self.reference, &mut self.emulator, variable)?;
        }
        for variable in
            of_cubin.iter().filter(|it| !of_ptx.iter().any(|other| other.name == it.name))
        {
            mirror(&mut self.emulator, &mut self.reference, variable)?;
            all.push(variable.clone());
        }
        for variable in &all {
            self.memory.insert(
                variable.address,
                Memory { allocation: allocation_of(variable), element: None },
            );
        }
        Ok(all)
    }

    pub(super) fn module(&self, module: ModuleId) -> Option<&LoadedModule> {
        self.modules.get(module.0)
    }

    pub fn kernels(&self, module: ModuleId) -> Vec<String> {
        self.module(module).map(LoadedModule::kernels).unwrap_or_default()
    }

    pub fn signature(&self, module: ModuleId, kernel: &str) -> Option<Signature> {
        self.module(module)?.signature(kernel)
    }

    /// What the cubin says of a kernel's registers, shared memory and limits.
    pub fn resources(&self, module: ModuleId, kernel: &str) -> Option<&warpscope_objects::Kernel> {
        self.module(module)?.resources(kernel)
    }

    pub fn variables(&self, module: ModuleId) -> &[Variable] {
        self.module(module).map_or(&[], |module| &module.variables)
    }
}

fn allocation_of(Variable { name, address, size_bytes }: &Variable) -> Allocation {
    Allocation { name: name.clone(), address: *address, size_bytes: *size_bytes }
}

fn mirror(
    from: &mut impl warpscope_launch::Device,
    to: &mut impl warpscope_launch::Device,
    variable: &Variable,
) -> Result<(), Stop> {
    let mut bytes = vec![0; variable.size_bytes as usize];
    from.read(variable.address, &mut bytes)?;
    to.allocate(&allocation_of(variable))?;
    to.write(variable.address, &bytes)
}
