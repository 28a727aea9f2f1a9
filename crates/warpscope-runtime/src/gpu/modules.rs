//! Modules and their variables. Those that a program registers are loaded when it first uses them.

use std::collections::HashMap;

use warpscope_launch::{ModuleId, Variable};

use super::functions::Function;
use super::handles::{Handle, Table};
use super::images::{self, Compiled};
use super::memory::Kind;
use super::{Gpu, PRIMARY_CONTEXT};
use crate::pages::map_pages;
use crate::program::{Pointer, Program};
use crate::status::{Outcome, Status};

#[derive(Clone)]
pub struct Modules {
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    /// By the address of the host function or variable that stands for each.
    pub stubs: HashMap<u64, Handle>,
    pub symbols: HashMap<u64, Symbol>,
    pub links: Table<Option<Compiled>>,
    /// What the linker gave, so that its PTX is found again when the cubin is loaded.
    pub linked: Vec<Compiled>,
}

#[derive(Clone)]
pub struct Module {
    pub origin: Origin,
    pub loaded: Option<Loaded>,
    /// By name.
    pub functions: HashMap<String, Handle>,
    pub managed: Vec<ManagedVariable>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// With the address of its image in the program.
    Registered(u64),
    Context(Handle),
    Library,
}

#[derive(Clone)]
pub struct Loaded {
    pub id: ModuleId,
    pub compiled: Compiled,
}

#[derive(Clone)]
pub struct Symbol {
    pub module: Handle,
    pub name: String,
}

#[derive(Clone)]
pub struct ManagedVariable {
    pub name: String,
    /// The program reaches the variable through this.
    pub slot: Pointer<u64>,
}

impl Default for Modules {
    fn default() -> Self {
        Self {
            modules: Table::default(),
            functions: Table::new(Status::INVALID_FUNCTION),
            stubs: HashMap::new(),
            symbols: HashMap::new(),
            links: Table::default(),
            linked: Vec::new(),
        }
    }
}

impl Module {
    pub fn new(origin: Origin) -> Self {
        Self { origin, loaded: None, functions: HashMap::new(), managed: Vec::new() }
    }
}

impl Modules {
    /// Only what the program registered, and none of it loaded.
    pub fn unloaded(&self) -> Self {
        let mut copy = self.clone();
        copy.modules.retain(|module| matches!(module.origin, Origin::Registered(_)));
        for module in copy.modules.values_mut() {
            module.loaded = None;
        }
        copy
    }

    /// The module's one handle for a kernel.
    pub fn function_named(&mut self, module: Handle, name: &str) -> Outcome<Handle> {
        let known = self.modules.get_mut(module)?.functions.entry(name.to_owned());
        Ok(*known.or_insert_with(|| self.functions.insert(Function::new(module, name))))
    }

    pub fn remove(&mut self, module: Handle) -> Outcome {
        for function in self.modules.remove(module)?.functions.into_values() {
            self.functions.remove(function)?;
        }
        Ok(())
    }
}

impl Gpu {
    pub fn compile(&self, image: &[u8]) -> Outcome<Compiled> {
        let linked = self.modules.linked.iter().find(|it| it.code.cubin() == Some(image));
        linked.cloned().map_or_else(|| images::compile(image, &[], &self.options), Ok)
    }

    fn load(&mut self, compiled: Compiled) -> Outcome<Loaded> {
        Ok(Loaded { id: self.device.load(compiled.code.clone())?, compiled })
    }

    pub fn add_module(&mut self, image: &[u8], origin: Origin) -> Outcome<Handle> {
        let loaded = Some(self.load(self.compile(image)?)?);
        Ok(self.modules.modules.insert(Module { loaded, ..Module::new(origin) }))
    }

    pub fn loaded(&mut self, program: &mut Program, handle: Handle) -> Outcome<Loaded> {
        let module = self.modules.modules.get(handle)?;
        let address = match (&module.loaded, module.origin) {
            (Some(loaded), _) => return Ok(loaded.clone()),
            (None, Origin::Registered(address)) => address,
            (None, _) => return Err(Status::INVALID_HANDLE.into()),
        };
        let managed = module.managed.clone();
        let image = images::read(program, address)?;
        let units = images::read_units(program, address)?;
        let loaded = self.load(images::compile(&image, &units, &self.options)?)?;
        self.modules.modules.get_mut(handle)?.loaded = Some(loaded.clone());
        for ManagedVariable { name, slot } in managed {
            let variable = self.variable(program, handle, &name)?;
            self.share_variable(program, &variable)?;
            program.put(slot, variable.address)?;
        }
        Ok(loaded)
    }

    /// Gives the program's variables their first values again.
    pub fn reload_registered(&mut self, program: &mut Program) -> Outcome {
        let is_stale = |module: &Module| {
            matches!(module.origin, Origin::Registered(_)) && module.loaded.is_some()
        };
        let stale = self.modules.modules.iter().filter(|(_, module)| is_stale(module));
        for handle in stale.map(|(handle, _)| handle).collect::<Vec<_>>() {
            let module = self.modules.modules.get_mut(handle)?;
            module.loaded = None;
            // The program uses these with no further call.
            if !module.managed.is_empty() {
                self.loaded(program, handle)?;
            }
        }
        Ok(())
    }

    pub fn variable(
        &mut self,
        program: &mut Program,
        module: Handle,
        name: &str,
    ) -> Outcome<Variable> {
        let id = self.loaded(program, module)?.id;
        let variable = self.device.variables(id).iter().find(|variable| variable.name == name);
        variable.cloned().ok_or(Status::INVALID_SYMBOL.into())
    }

    /// The variable for which an address in the program stands.
    pub fn symbol(&mut self, program: &mut Program, address: u64) -> Outcome<Variable> {
        if let Some(it) = self.memory.region(address).filter(|it| it.kind == Kind::ManagedVariable)
        {
            return Ok(Variable {
                name: it.name(),
                address: it.address,
                size_bytes: it.size_bytes,
            });
        }
        let symbol = self.modules.symbols.get(&address).cloned().ok_or(Status::INVALID_SYMBOL)?;
        self.variable(program, symbol.module, &symbol.name)
    }

    /// Makes a variable managed memory, at the address that it has on the device.
    pub fn share_variable(&mut self, program: &mut Program, variable: &Variable) -> Outcome {
        let Variable { address, size_bytes, .. } = *variable;
        if self.memory.region(address).is_some() {
            return Ok(());
        }
        let mut bytes = vec![0; size_bytes as usize];
        self.device.read(address, &mut bytes)?;
        map_pages(program, Some(address), size_bytes)?;
        program.write(address, &bytes)?;
        self.add_region(address..address + size_bytes, Kind::ManagedVariable, PRIMARY_CONTEXT)
    }
}
