//! Does one piece of work.

use std::time::Instant;

use warpscope_check::{Launched, Verdict};
use warpscope_launch::{Dispatch, Stop, StopKind};

use super::functions::Facts;
use super::memory::Kind;
use super::work::{KernelLaunch, Work};
use super::{Gpu, PRIMARY_CONTEXT, Sticky};
use crate::program::Program;
use crate::report::LaunchRecord;
use crate::status::{Failure, Outcome, Status};

/// The error that a GPU gives for a kernel that stops like this. The kinds are coarser.
fn status_of(stop: &Stop) -> Status {
    match stop.kind {
        StopKind::Trap if stop.message.contains("assertion") => Status::ASSERT,
        StopKind::Fault | StopKind::Undefined if stop.message.contains("misaligned") => {
            Status::MISALIGNED_ADDRESS
        }
        StopKind::Undefined if stop.message.contains("out-of-bounds") => Status::ILLEGAL_ADDRESS,
        StopKind::Fault => Status::ILLEGAL_ADDRESS,
        StopKind::Limit | StopKind::Deadlock => Status::LAUNCH_TIMEOUT,
        StopKind::Unsupported | StopKind::Uncertain => Status::NOT_SUPPORTED,
        _ => Status::LAUNCH_FAILED,
    }
}

impl Gpu {
    /// Host functions and sequences are the caller's, since no lock may be held around the first.
    pub fn perform(&mut self, program: &mut Program, call: &str, work: Work) -> Outcome {
        match work {
            Work::Synchronize => self.show_printed(program).and_then(|()| self.check_sticky()),
            _ if self.sticky.is_some() => Ok(()),
            Work::Launch(launch) => self.launch(program, call, &launch),
            Work::Copy(transfer) => self.copy(program, call, transfer),
            Work::Fill(fill) => self.fill(program, fill),
            Work::Record(event) => {
                let event = self.streams.events.get_mut(event)?;
                event.recorded = Some(Instant::now());
                event.frontier = None;
                Ok(())
            }
            Work::Allocate(it) => {
                Status::INVALID_VALUE.unless(self.memory.region(it.address).is_none())?;
                self.add_region(
                    it.address..it.address + it.size_bytes,
                    Kind::Pooled(it.pool),
                    PRIMARY_CONTEXT,
                )
            }
            Work::Free(address) => self.free(program, address),
            Work::Nothing | Work::Wait(_) | Work::Host(_) | Work::Sequence(_) => Ok(()),
        }
    }

    pub fn check_sticky(&mut self) -> Outcome {
        let Some(sticky) = &mut self.sticky else { return Ok(()) };
        sticky.is_noticed = true;
        Err(sticky.status.into())
    }

    pub fn show_printed(&mut self, program: &mut Program) -> Outcome {
        let text = std::mem::take(&mut self.printed);
        if text.is_empty() { Ok(()) } else { program.print(program.c.stdout, &text) }
    }

    pub fn free(&mut self, program: &mut Program, address: u64) -> Outcome {
        match self.memory.region(address) {
            Some(region) if region.address != address => Err(Failure::Undefined(format!(
                "{address:#x} is not the start of {}",
                region.name()
            ))),
            Some(region)
                if matches!(region.kind, Kind::Device | Kind::Pooled(_) | Kind::Managed) =>
            {
                self.remove_region(program, region)
            }
            None if self.is_device_address(address) => Err(Failure::Undefined(format!(
                "{address:#x} was freed before, or never allocated"
            ))),
            _ => Err(Status::INVALID_VALUE.because("the memory did not come from cudaMalloc")),
        }
    }

    fn launch(&mut self, program: &mut Program, call: &str, launch: &KernelLaunch) -> Outcome {
        self.show_printed(program)?;
        let facts = self.kernel(program, launch.function)?.facts;
        for argument in &launch.arguments {
            self.expose_pointed(program, argument)?;
        }
        self.update_mirrors(program)?;
        let mut launched = self.run(&facts, launch)?;
        for range in &launched.written {
            let Some(region) = self.memory.region(range.start) else { continue };
            let Some(&mirror) = self.memory.mirrors.get(&region.address) else { continue };
            if launched.verdict == Some(Verdict::Agree) {
                self.check_defined(call, range.clone())?;
            }
            for piece in self.pieces(range.clone()) {
                let mut bytes = vec![0; (piece.end - piece.start) as usize];
                self.device.read(piece.start, &mut bytes)?;
                program.merge(mirror, piece.start, &bytes)?;
            }
        }
        self.printed = std::mem::take(&mut launched.printed);
        if let Some(stop) = &launched.stop {
            let status = status_of(stop);
            self.sticky = Some(Sticky { status, is_noticed: false });
            if status == Status::ASSERT {
                program.print(program.c.stderr, &format!("{}\n", stop.message))?;
            }
        }
        self.record(&facts, launch, launched);
        Ok(())
    }

    fn run(&mut self, facts: &Facts, launch: &KernelLaunch) -> Outcome<Launched> {
        let KernelLaunch { geometry, ref arguments, .. } = *launch;
        let dispatch = Dispatch { module: facts.module, kernel: &facts.name, geometry, arguments };
        let names =
            |pattern: &String| facts.name.contains(pattern) || facts.demangled.contains(pattern);
        if !self.options.kernels.is_empty() && !self.options.kernels.iter().any(names) {
            return Ok(self.device.launch_unchecked(&dispatch)?);
        }
        let mut launched = self.device.launch(&dispatch)?;
        // The device then holds the reference's result, with which the program can go on.
        let has_reference = launched.verdict.is_some() && launched.objection.is_none();
        if has_reference
            && launched.stop.take_if(|stop| stop.kind == StopKind::Unsupported).is_some()
        {
            launched.reason += "; the program got the reference's values";
            return Ok(launched);
        }
        // These are the program's own inputs, so doing nothing on both is the right result.
        let is_idle = launched.written.is_empty() && launched.printed.is_empty();
        let has_finished = has_reference && launched.stop.is_none();
        if is_idle && has_finished && launched.verdict == Some(Verdict::Inconclusive) {
            launched.verdict = Some(Verdict::Agree);
            launched.reason = "the kernel stores nothing, on either executor".into();
        }
        Ok(launched)
    }

    fn record(&self, facts: &Facts, launch: &KernelLaunch, launched: Launched) {
        let is_ours = |stop: &Stop| {
            matches!(stop.kind, StopKind::Unsupported | StopKind::Uncertain | StopKind::Limit)
        };
        let has_fault = launched.stop.as_ref().is_some_and(|stop| !is_ours(stop));
        if let (None, Some(stop), true) = (launched.verdict, &launched.stop, has_fault) {
            self.log.fault(&warpscope_objects::base_name(&facts.demangled), &stop.to_string());
        }
        let record = LaunchRecord {
            kernel: facts.name.clone(),
            demangled: facts.demangled.clone(),
            grid: launch.geometry.grid,
            block: launch.geometry.block,
            verdict: launched.verdict,
            reason: launched.reason,
            source: launched.source,
            ptxas: facts.ptxas.clone(),
            is_abandoned: launched.stop.as_ref().is_some_and(is_ours),
            stop: launched.stop.as_ref().map(Stop::to_string),
            dir: None,
        };
        let replay = launched.replay.as_ref().filter(|replay| replay.verdict != Verdict::Agree);
        self.log.launch(record, replay, self.options.out.as_deref());
    }
}
