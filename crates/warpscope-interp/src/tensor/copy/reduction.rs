//! Asynchronous writes that combine each element with what is there, as relaxed atomics.

use warpscope_launch::Stop;
use warpscope_ptx::Operand;

use crate::flow::{self, Operands};
use crate::isa::{Semantics, Spelling};
use crate::lower::{Builder, Lowered, known};
use crate::machine::{Context, Location, Update};
use crate::memory::Contents;
use crate::ops::atomics::{computation, kind};
use crate::race::{Agent, Kind, Nature, Scope};
use crate::types::{F32, Type};
use crate::value::Value;

pub(super) struct Reduction {
    pub ty: Type,
    semantics: Semantics,
    nature: Nature,
}

impl Reduction {
    pub fn take_name(spelling: &mut Spelling) -> Lowered<&'static str> {
        known(spelling.one_of("and or xor add inc dec min max"))
    }

    pub fn take(builder: &mut Builder, spelling: &mut Spelling) -> Lowered<Self> {
        spelling.flag("noftz");
        Self::new(builder, Self::take_name(spelling)?, known(spelling.ty())?)
    }

    pub fn new(builder: &mut Builder, name: &str, ty: Type) -> Lowered<Self> {
        // Each element has its own operand.
        let kind = kind(builder, name, ty, &Operand::name("_"));
        let nature = Nature { kind, scope: Some(Scope::Gpu) };
        Ok(Self { ty, semantics: computation(name, ty, ty == F32)?, nature })
    }

    pub fn apply(
        &self,
        cx: &mut Context,
        agent: &Agent,
        to: Location,
        contents: &Contents,
    ) -> Result<(), Stop> {
        let size = self.ty.bits() as usize / 8;
        let summed = self.ty.format().filter(|_| self.nature.kind == Kind::FloatSum);
        let site = cx.site();
        for offset in (0..contents.bytes.len()).step_by(size) {
            let operand = contents.value(offset, size);
            cx.update_at(agent, (to.after(offset), size), self.nature, |old| {
                let operands = Operands::distinct([old, operand, Value::exact(0), Value::exact(0)]);
                let new = flow::apply(&self.semantics, &operands, site)[0];
                Update { new, sum: summed.map(|format| (format, operand)), counts: false }
            })?;
        }
        Ok(())
    }
}
