//! Adds operations to the routine.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use warpscope_launch::{Stop, Target};
use warpscope_ptx::{Operand, Statement, flatten};

use super::builder::{Builder, Load};
use crate::isa::{MAX_INPUTS, Semantics};
use crate::kernel::{
    CARRY, Compute, Derivation, Destination, Quiet, Register, SINK, Step, Traced, ZERO,
};
use crate::lanes;
use crate::layout::Space;
use crate::machine::{Access, Context};
use crate::program::{Action, Operation};

impl Builder<'_, '_> {
    /// The index that the next operation will have.
    pub fn next_operation(&self) -> u32 {
        self.unit.operations.len() as u32
    }

    pub fn emit_action(&mut self, action: Action) {
        self.unit.operations.push(Operation { guard: self.guard, action, rank: 0 });
        self.unit.kernel.sites.push(self.site);
    }

    /// `effect` runs once for each set of lanes that comes to it with a true guard.
    pub fn emit(
        &mut self,
        effect: impl Fn(&mut Context) -> Result<(), Stop> + Send + Sync + 'static,
    ) {
        self.emit_action(Action::Effect(Box::new(effect)));
    }

    /// `effect` runs when the whole warp has come to it.
    pub fn emit_aligned(
        &mut self,
        effect: impl Fn(&mut Context) -> Result<(), Stop> + Send + Sync + 'static,
    ) {
        self.emit(move |cx| match cx.lanes {
            lanes::ALL => effect(cx),
            some if some == cx.warp.live => {
                Err(cx.undefined(lanes::first(some), "an aligned instruction needs all 32 lanes"))
            }
            some => {
                cx.wait(some, "the rest of their warp");
                Ok(())
            }
        });
    }

    pub fn emit_load(&mut self, access: Access, outputs: Vec<Destination>) {
        if access.nature.scope.is_some() {
            self.unit.kernel.has_strong_reads = true;
            let load = Load { base: access.address.base, outputs: outputs.clone() };
            self.unit.loads.insert(self.next_operation(), load);
        }
        if access.nature.scope.is_none() || access.address.space == Space::Local {
            self.note_quiet(Quiet::Load(outputs.clone()));
        }
        self.emit(move |cx| cx.load(&access, &outputs));
    }

    pub fn emit_store(&mut self, access: Access, values: Vec<Register>) {
        if access.address.space == Space::Local {
            self.note_quiet(Quiet::LocalStore);
        }
        let values: Vec<_> = values.into_iter().map(|it| self.traced(it)).collect();
        self.emit(move |cx| cx.store(&access, &values));
    }

    /// Describes the next operation.
    pub fn note_quiet(&mut self, effect: Quiet) {
        let operation = self.next_operation();
        self.unit.kernel.quiet_operations.insert(operation, effect);
    }

    /// The next operation is a barrier of the block.
    pub fn expect_barrier(&mut self) {
        self.unit.kernel.has_barriers = true;
        self.unit.barriers.push(self.next_operation());
    }

    pub fn emit_computed(
        &mut self,
        semantics: Semantics,
        outputs: [Destination; 2],
        sources: &[Register],
    ) {
        let carry = semantics.reads_carry.then_some(CARRY.register);
        let mut sources = sources.iter().copied().chain(carry);
        let inputs = std::array::from_fn(|_| sources.next().unwrap_or(ZERO));
        let twin = |input| inputs.iter().position(|&it| it == input).unwrap_or_default() as u8;
        let compute = Arc::new(Compute {
            inputs,
            twins: inputs.map(twin),
            output: outputs[0],
            second: if semantics.writes_carry { CARRY } else { outputs[1] },
            semantics,
        });
        if inputs.iter().any(|input| self.last_steps.contains_key(input)) {
            self.note_step(Derivation::Computed(compute.clone()), inputs, outputs[0]);
        }
        self.emit_action(Action::Compute(compute));
    }

    pub fn traced(&self, register: Register) -> Traced {
        Traced { register, step: self.last_steps.get(&register).copied() }
    }

    pub fn note_step(
        &mut self,
        derivation: Derivation,
        inputs: [Register; MAX_INPUTS],
        output: Destination,
    ) {
        let inputs = inputs.map(|input| self.traced(input));
        self.last_steps.insert(output.register, self.unit.kernel.steps.len());
        self.unit.kernel.steps.push(Step { derivation, inputs, output });
    }

    /// Computes into a new register.
    pub fn derive(&mut self, semantics: Semantics, sources: &[Register]) -> Register {
        let output = self.temporary(semantics.output.bits());
        self.emit_computed(semantics, [output, SINK], sources);
        output.register
    }

    /// Whether no instruction of the function can read any register of a destination.
    pub fn is_never_read(&mut self, destination: &Operand) -> bool {
        let function = self.function;
        let read_names = self.read_names.get_or_insert_with(|| {
            let mut names: FxHashSet<_> =
                function.returns.iter().map(|it| it.name.as_str()).collect();
            for statement in flatten(function.body.as_deref().unwrap_or_default()) {
                let Statement::Instruction(instruction) = statement else { continue };
                // Triton clears the destination of an atomic first.
                let written = usize::from(matches!(instruction.opcode.as_str(), "atom" | "mov"));
                for operand in instruction.operands.iter().skip(written) {
                    operand.for_each_name(&mut |name| _ = names.insert(name));
                }
            }
            names
        });
        let mut is_read = false;
        destination.for_each_name(&mut |name| is_read |= name != "_" && read_names.contains(name));
        !is_read
    }

    pub fn module_target(&self) -> Option<Target> {
        self.unit.module.architecture()?.parse().ok()
    }

    /// Keeps all shared memory within what a matrix descriptor can address.
    pub fn pack_shared_memory(&mut self) {
        self.unit.has_packed_shared = true;
    }
}
