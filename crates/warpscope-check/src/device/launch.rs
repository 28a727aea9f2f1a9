//! One launch on both executors.

use std::ops::Range;
use std::sync::Arc;

use warpscope_launch::{
    Completion, Device as _, Dispatch, Launch, ModuleId, SourceLine, Stop, StopKind,
};

use super::capture::Before;
use super::heaps::may_use_heap;
use super::pair::{Emulated, Interpreted, Pair};
use super::repeats::{Checking, Usage};
use super::state::Device;
use crate::error::settled;
use crate::execute::{admit, emulator_control, first_hazard, read_patches};
use crate::explain::store_line;
use crate::replay::Replay;
use crate::report::text_of;
use crate::{Case, Error, Executor, Judgement, Verdict, oracle};

/// Kernels beside the one that is launched are disassembled with it, up to this much code. Past
/// that, their text would cost more than starting nvdisasm again.
const BATCH_CODE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Launched {
    /// `None` if it was not checked.
    pub verdict: Option<Verdict>,
    /// One sentence on the verdict.
    pub reason: String,
    /// What the reference found wrong with the program, or why it could not run it.
    pub objection: Option<Stop>,
    /// The user's line that the verdict is about, if it is known.
    pub source: Option<SourceLine>,
    /// Why the executor whose values the program sees did not come to its end.
    pub stop: Option<Stop>,
    /// What `printf` wrote there.
    pub printed: String,
    /// It covers all that may have changed.
    pub written: Vec<Range<u64>>,
    /// For a miscompile, a crash of the compiler, an undefined program or machine code that stops.
    pub replay: Option<Replay>,
    /// `None` if the result may depend on more than the arguments and the allocations.
    pub(super) usage: Option<Usage>,
}

impl Launched {
    fn show<D>(&mut self, result: &Result<Completion<D>, Stop>) {
        match result {
            Ok(completion) => self.printed = text_of(&completion.printed),
            Err(stop) => self.stop = Some(stop.clone()),
        }
    }
}

fn refused<T>(result: Result<T, Stop>) -> Result<Result<T, Stop>, Error> {
    match settled(result)? {
        Err(stop) if stop.kind == StopKind::BadLaunch => Err(stop.into()),
        other => Ok(other),
    }
}

impl Device {
    /// Runs a kernel, and checks it if its module has PTX.
    pub fn launch(&mut self, dispatch: &Dispatch) -> Result<Launched, Error> {
        self.validate(dispatch)?;
        self.unless_repeated(dispatch, Checking::Checked, |device| device.launch_on_both(dispatch))
    }

    /// Runs a kernel only on the executor whose values the program sees.
    pub fn launch_unchecked(&mut self, dispatch: &Dispatch) -> Result<Launched, Error> {
        self.validate(dispatch)?;
        self.unless_repeated(dispatch, Checking::Unchecked, |device| device.launch_on_one(dispatch))
    }

    fn launch_on_both(&mut self, dispatch: &Dispatch) -> Result<Launched, Error> {
        let Some(interpreted) = self.interpret(dispatch)? else {
            return self.launch_machine_code(dispatch, "its module has no PTX");
        };
        let objection = match &interpreted {
            Ok(completion) => self.undefined_store(completion),
            Err(stop) => Some(stop.clone()),
        };
        let mut launched = Launched { objection, ..Launched::default() };
        let written = interpreted.as_ref().map_or(&[][..], |completion| &completion.written);
        let undo = read_patches(written.to_vec(), |at, bytes| self.emulator.read(at, bytes))?;
        let mut captured = None;
        if interpreted.is_err() {
            let variables: Vec<_> =
                self.variables(dispatch.module).iter().map(|it| it.address).collect();
            captured = Some(self.capture(dispatch, &Before::InEmulator, &variables, &[])?);
        }
        let emulated = self.emulate(dispatch, interpreted.as_ref().ok())?;
        if let (Ok(interpreted), Ok(emulated)) = (&interpreted, &emulated) {
            self.aliases.pair_blocks(&interpreted.details.allocated, &emulated.details.allocated);
        }
        let mut pair = Pair { dispatch, interpreted, emulated, undo, captured };
        let judgement = self.judge(&mut pair, launched.objection.as_ref())?;
        launched.verdict = Some(judgement.verdict);
        launched.reason = sentence(&judgement);
        self.allow_for_heaps(&pair, &mut launched);
        launched.source = launched.objection.as_ref().and_then(|stop| stop.place.source.clone());
        if launched.verdict >= Some(Verdict::Undefined) || pair.emulated.is_err() {
            let launch = self.captured(&mut pair)?;
            if let (Some(word), Some(tree)) =
                (judgement.differences().first(), self.modules[dispatch.module.0].tree())
            {
                let case = Case::new(tree.isolate(dispatch.kernel), launch.clone());
                launched.source = store_line(&case, word, &self.settings.limits)?;
            }
            launched.replay = self.replay(dispatch.module, launch, &launched);
        }
        match self.shown {
            Executor::Reference => launched.show(&pair.interpreted),
            _ => launched.show(&pair.emulated),
        }
        launched.usage = self.usage(Some(&pair.interpreted), &pair.emulated);
        launched.written = self.reconcile(&pair)?;
        Ok(launched)
    }

    fn launch_on_one(&mut self, dispatch: &Dispatch) -> Result<Launched, Error> {
        let reason = "it was not asked for";
        let interpreted = match self.shown {
            Executor::Reference => self.interpret(dispatch)?,
            _ => None,
        };
        let Some(interpreted) = interpreted else {
            return self.launch_machine_code(dispatch, reason);
        };
        let mut launched = Launched { reason: reason.into(), ..Launched::default() };
        launched.show(&interpreted);
        self.may_heaps_differ = true;
        let written = interpreted.map_or_else(|_| self.all_memory(), |it| it.written);
        launched.written = self.send_to_emulator(written)?;
        Ok(launched)
    }

    fn launch_machine_code(
        &mut self,
        dispatch: &Dispatch,
        reason: &str,
    ) -> Result<Launched, Error> {
        let emulated = self.emulate(dispatch, None)?;
        let mut launched = Launched { reason: reason.into(), ..Launched::default() };
        launched.show(&emulated);
        self.may_heaps_differ |= may_use_heap(&emulated);
        launched.usage = self.usage(None, &emulated);
        let written = emulated.map_or_else(|_| self.all_memory(), |it| it.written);
        launched.written = self.send_to_reference(written)?;
        Ok(launched)
    }

    fn validate(&self, dispatch: &Dispatch) -> Result<(), Error> {
        dispatch.geometry.validate().map_err(Error::BadLaunch)?;
        self.module(dispatch.module)
            .map(drop)
            .ok_or(Error::BadLaunch("there is no such module".into()))
    }

    /// `None` if the module has no PTX.
    fn interpret(&mut self, dispatch: &Dispatch) -> Result<Option<Interpreted>, Error> {
        let Some(ptx) = &self.modules[dispatch.module.0].ptx else { return Ok(None) };
        let interpreted = ptx.clone().and_then(|(module, _)| {
            admit(&dispatch.geometry, &self.settings.limits)?;
            self.reference
                .launch(&Dispatch { module, ..*dispatch }, &self.settings.limits.control())
        });
        refused(interpreted).map(Some)
    }

    fn undefined_store(&self, completion: &Completion<warpscope_interp::Details>) -> Option<Stop> {
        let details = &completion.details;
        let counts = !self.has_scratch_memory || details.stores_unwritten_global;
        details.undefined_store.clone().filter(|_| counts)
    }

    fn emulate(
        &mut self,
        dispatch: &Dispatch,
        expected: Option<&Completion<warpscope_interp::Details>>,
    ) -> Result<Emulated, Error> {
        let module = match self.disassemble(dispatch)? {
            Ok(module) => module,
            Err(stop) => return refused(Err(stop)),
        };
        let control = emulator_control(expected, &self.settings.limits);
        let admitted = admit(&dispatch.geometry, &self.settings.limits);
        let arguments =
            dispatch.arguments.iter().map(|it| self.aliases.for_emulator(0, it).into_owned());
        let dispatch = Dispatch { module, arguments: &arguments.collect::<Vec<_>>(), ..*dispatch };
        refused(admitted.and_then(|()| self.emulator.launch(&dispatch, &control)))
    }

    /// Makes sure that the emulator has the kernel, and returns its own number for the module.
    fn disassemble(&mut self, dispatch: &Dispatch) -> Result<Result<ModuleId, Stop>, Error> {
        let loaded = &self.modules[dispatch.module.0];
        let (module, cubin) = match (&loaded.cubin, &loaded.code.machine) {
            (Some(Ok(cubin)), _) => cubin.clone(),
            (Some(Err(stop)), _) => return Ok(Err(stop.clone())),
            (None, failure) => {
                let cause = failure.as_ref().err().map(ToString::to_string).unwrap_or_default();
                return Ok(Err(Stop::new(StopKind::Unsupported, cause)));
            }
        };
        if self.emulator.has_kernel(module, dispatch.kernel) {
            return Ok(Ok(module));
        }
        let mut codes = match cubin.link(dispatch.kernel) {
            Ok(code) => vec![code],
            Err(stop) => return Ok(Err(stop)),
        };
        let mut code_bytes = 0;
        for kernel in cubin.kernels() {
            let size_bytes = kernel.code_bytes.unwrap_or_default();
            let is_new =
                *kernel.name != *dispatch.kernel && !self.emulator.has_kernel(module, &kernel.name);
            if is_new && code_bytes + size_bytes <= BATCH_CODE_BYTES {
                code_bytes += size_bytes;
                codes.extend(cubin.link(&kernel.name));
            }
        }
        for kernel in oracle::decode(&mut self.decoder, codes, &self.settings)? {
            let hazard = first_hazard(&kernel).map(|hazard| (kernel.name().to_owned(), hazard));
            self.modules[dispatch.module.0].hazards.extend(hazard);
            self.emulator.provide(module, Arc::new(kernel));
        }
        Ok(Ok(module))
    }

    fn replay(&self, module: ModuleId, launch: Launch, launched: &Launched) -> Option<Replay> {
        let code = &self.module(module)?.code;
        let shipped = code.machine.as_ref().ok();
        Some(Replay {
            verdict: launched.verdict?,
            reason: launched.reason.clone(),
            target: shipped.map_or(self.target, |shipped| shipped.target),
            launch,
            ptx: code.ptx.clone()?,
            shipped: shipped.cloned(),
            recipe: code.recipe.clone(),
        })
    }
}

fn sentence(judgement: &Judgement) -> String {
    let value = judgement.mismatch.as_ref().and_then(|mismatch| mismatch.values.first());
    let example = value
        .map(|it| format!("{} is {}, and {} on the reference", it.place, it.actual, it.expected));
    match (&judgement.reason, example) {
        (Some(reason), Some(example)) => format!("{reason}: {example}"),
        (Some(reason), None) => reason.clone(),
        (None, Some(example)) => format!("the machine code gives a wrong result: {example}"),
        (None, None) => {
            format!("the machine code gives the reference's result{}", judgement.closeness.remark())
        }
    }
}
