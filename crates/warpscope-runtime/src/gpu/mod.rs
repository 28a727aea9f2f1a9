//! What CUDA keeps for one process. Work is done as soon as it is submitted, in that order.

pub mod copies;
pub mod functions;
pub mod graph;
pub mod handles;
pub mod images;
pub mod memory;
pub mod modules;
pub mod occupancy;
mod perform;
pub mod streams;
pub mod work;

use std::collections::HashMap;
use std::sync::Arc;

use warpscope_check::Device;
use warpscope_launch::GpuModel;

use crate::log::Log;
use crate::options::Options;
use crate::status::Status;
use graph::Graphs;
use handles::{Handle, Table};
use memory::Memory;
use modules::Modules;
use streams::Streams;

/// The context of the runtime API, which always exists.
pub const PRIMARY_CONTEXT: Handle = Handle(0x100);
pub const DEFAULT_POOL: Handle = Handle(0x200);

/// All contexts of a process share it.
pub struct Gpu {
    pub options: Arc<Options>,
    pub log: Arc<Log>,
    pub model: GpuModel,
    pub device: Device,
    pub is_initialised: bool,
    pub contexts: Table<Context>,
    pub memory: Memory,
    pub modules: Modules,
    pub streams: Streams,
    pub graphs: Graphs,
    pub sticky: Option<Sticky>,
    /// What kernels printed, which CUDA holds back until the program next waits or launches.
    printed: String,
}

#[derive(Default)]
pub struct Context {
    pub flags: u32,
    pub retained: u32,
    pub cache_preference: u32,
    pub limits: HashMap<u32, u64>,
}

/// A kernel's failure, which every later call returns until the context is destroyed.
#[derive(Clone, Copy)]
pub struct Sticky {
    pub status: Status,
    /// Until a call has returned it, `cudaGetLastError` does not: a launch does not wait.
    pub is_noticed: bool,
}

impl Gpu {
    pub fn new(options: Arc<Options>, log: Arc<Log>) -> Self {
        let mut device = Device::new(options.target, options.settings.clone())
            .with_scratch_memory()
            .skipping_repeats();
        if options.shows_reference {
            device = device.showing_reference();
        }
        let mut contexts = Table::new(Status::INVALID_CONTEXT);
        contexts.insert_at(PRIMARY_CONTEXT, Context::default());
        Self {
            model: GpuModel::of(options.target),
            device,
            options,
            log,
            is_initialised: false,
            contexts,
            memory: Memory::default(),
            modules: Modules::default(),
            streams: Streams::default(),
            graphs: Graphs::default(),
            sticky: None,
            printed: String::new(),
        }
    }

    /// What a forked child starts with: the code that its parent registered, and nothing else.
    pub fn forked(&self) -> Self {
        Self {
            modules: self.modules.unloaded(),
            ..Self::new(self.options.clone(), self.log.clone())
        }
    }
}
