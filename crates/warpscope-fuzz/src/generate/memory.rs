//! Round trips through memory, and atomics. Each thread has a scratch area of its own in every
//! state space, so nothing races.

use warpscope_interp::{Class, Domain, families_of};
use warpscope_ptx::{Item, Operand, Space, Statement, Variable};

use super::Builder;
use super::extension::Extension;
use super::pools::WORD;
use super::writer::{at, int};

const SCRATCH_BYTES: u32 = 16;
/// Room for two vectors, where runs of accesses may be merged into them.
const WIDE_SCRATCH_BYTES: u32 = 32;
/// Updates that commute. All threads apply each to one word, after the last row of the output.
const COMMON_UPDATES: [&str; 4] = ["add.u32", "max.u32", "xor.b32", "or.b32"];

pub(crate) fn array(space: Space, name: &str, bytes: u32) -> Variable {
    let mut variable = Variable::new(space, "b8", name);
    variable.align = Some(16);
    variable.dimensions = vec![Some(bytes.into())];
    variable
}

impl Builder<'_> {
    /// The size of a thread's scratch area in each state space.
    pub(super) fn area_bytes(&self) -> u32 {
        if self.policy.has(Extension::Aliasing) { WIDE_SCRATCH_BYTES } else { SCRATCH_BYTES }
    }

    /// How much of a row of the output is scratch.
    pub(super) fn scratch_bytes(&self) -> u32 {
        let is_used = self.policy.uses("memory")
            || self.policy.uses("atomic")
            || self.policy.has(Extension::Aliasing);
        if is_used { self.area_bytes() } else { 0 }
    }

    fn row_bytes(&self) -> u32 {
        let bytes = self.scratch_bytes() + 4 * self.shape.working_registers;
        bytes.next_multiple_of(self.scratch_bytes().max(4))
    }

    pub(super) fn output_bytes(&self) -> u32 {
        self.row_bytes() * self.threads.unwrap_or_default() + self.scratch_bytes()
    }

    pub(super) fn output_row(&mut self) -> Operand {
        let thread = self.thread_index();
        self.prepared("output", |builder| {
            let output = builder.writer.pointer("output");
            builder.writer.element(&output, &thread, builder.row_bytes())
        })
    }

    /// The address of this thread's scratch area in a state space.
    pub(super) fn scratch(&mut self, space: &'static str) -> Operand {
        if space == "global" {
            return self.output_row();
        }
        let thread = self.thread_index();
        let bytes = self.area_bytes();
        self.prepared(space, |builder| {
            let name = format!("{space}_scratch");
            let (declared, copies) = if space == "local" {
                (Space::Local, 1)
            } else {
                (Space::Shared, builder.threads.unwrap_or(1))
            };
            builder.writer.statements.push(Statement::Variable(array(
                declared,
                &name,
                bytes * copies,
            )));
            let start = builder.writer.compute("mov.u64", 64, &[&Operand::Name(name)]);
            let own =
                if copies == 1 { start } else { builder.writer.element(&start, &thread, bytes) };
            for offset in (0..bytes).step_by(16) {
                let constant = int(builder.constant(WORD, Domain::Any));
                let first = vec![thread.clone(), constant, thread.clone(), int(0)];
                builder.writer.emit(
                    &format!("st.{space}.v4.u32"),
                    &[&at(&own, offset), &Operand::Vector(first)],
                );
            }
            own
        })
    }

    /// An aligned place in the first `SCRATCH_BYTES` of an area, fixed or chosen by a register.
    fn place_in(&mut self, area: &Operand, bytes: u32) -> (Operand, u32) {
        if self.random.percent(70) {
            return (
                area.clone(),
                bytes * self.random.below((SCRATCH_BYTES / bytes).into()) as u32,
            );
        }
        let word = self.read(WORD);
        let index = self.writer.compute("and.b32", 32, &[&word, &int(SCRATCH_BYTES / bytes - 1)]);
        (self.writer.element(area, &index, bytes), 0)
    }

    pub(super) fn memory_access(&mut self) {
        match self.random.pick(&["local", "local", "global", "global", "const"]) {
            "const" => {
                let table = self.prepared("const", |builder| {
                    let mut variable = array(Space::Const, "table", SCRATCH_BYTES);
                    let bytes = (0..SCRATCH_BYTES)
                        .map(|_| int(builder.constant((Class::Integer, 8), Domain::Any)));
                    variable.initializer = Some(Operand::Vector(bytes.collect()));
                    builder.items.push(Item::Variable(variable));
                    builder.writer.compute("mov.u64", 64, &[&Operand::name("table")])
                });
                self.transfer("ld", "const", &table);
            }
            space => self.round_trip(space),
        }
    }

    pub(super) fn shared_access(&mut self) {
        self.round_trip("shared");
    }

    fn round_trip(&mut self, space: &'static str) {
        let area = self.scratch(space);
        for opcode in self.random.pick(&[&["st", "ld"][..], &["st", "st", "ld"], &["ld"], &["st"]])
        {
            self.transfer(opcode, space, &area);
        }
    }

    pub(super) fn transfer(&mut self, opcode: &str, space: &str, area: &Operand) {
        let (bits, count) = self.random.pick(&[
            (8, 1),
            (8, 1),
            (16, 1),
            (16, 1),
            (32, 1),
            (32, 1),
            (64, 1),
            (8, 4),
            (16, 2),
            (32, 2),
            (32, 4),
        ]);
        let (mut base, offset) = self.place_in(area, bits / 8 * count);
        let mut mnemonic = format!("{opcode}.{space}");
        if space != "const" && self.random.percent(15) {
            base = self.writer.compute(&format!("cvta.{space}.u64"), 64, &[&base]);
            mnemonic = opcode.to_owned();
        } else if matches!(space, "global" | "shared") && self.random.percent(10) {
            mnemonic += ".volatile";
        }
        let vector = if count > 1 { format!(".v{count}") } else { String::new() };
        let mnemonic = format!("{mnemonic}{vector}.{}{bits}", self.random.pick(&['u', 's']));
        let kind = (Class::Integer, bits.max(32));
        let group =
            |parts: Vec<Operand>| if count > 1 { Operand::Vector(parts) } else { parts[0].clone() };
        if opcode == "st" {
            let values = group((0..count).map(|_| self.read(kind)).collect());
            self.writer.emit(&mnemonic, &[&at(&base, offset), &values]);
            return;
        }
        let loaded: Vec<_> = (0..count).map(|_| self.writer.register(kind.1)).collect();
        self.writer.emit(&mnemonic, &[&group(loaded.clone()), &at(&base, offset)]);
        for value in loaded.iter().rev().take(2) {
            let destination = self.write(kind);
            self.writer.emit(&format!("mov.b{}", kind.1), &[&destination, value]);
        }
    }

    pub(super) fn atomic(&mut self) {
        let (index, value) = (self.random.below(12) as usize, self.read(WORD));
        if let Some(update) =
            COMMON_UPDATES.get(index).filter(|it| !self.shape.forbids(&families_of(it)))
        {
            let output = self.prepared("common", |builder| builder.writer.pointer("output"));
            let word = at(&output, self.output_bytes() - self.scratch_bytes() + 4 * index as u32);
            self.writer.emit(&format!("red.global.{update}"), &[&word, &value]);
            return;
        }
        let updates = "add.u32 add.s32 add.u64 min.s32 min.u32 max.s32 max.u64 min.s64 inc.u32 dec.u32 \
                       and.b32 or.b32 xor.b32 xor.b64 exch.b32 exch.b64 cas.b32 cas.b64";
        let updates: Vec<_> =
            updates.split_whitespace().filter(|it| !self.shape.forbids(&families_of(it))).collect();
        let (update, space) = (self.random.pick(&updates), self.random.pick(&["global", "shared"]));
        let (kind, area) =
            ((Class::Integer, if update.ends_with("64") { 64 } else { 32 }), self.scratch(space));
        let (base, offset) = self.place_in(&area, kind.1 / 8);
        let mut operands =
            vec![at(&base, offset), if kind == WORD { value } else { self.read(kind) }];
        operands.extend(update.starts_with("cas").then(|| self.read(kind)));
        operands.insert(0, self.write(kind));
        self.writer.emit(&format!("atom.{space}.{update}"), &operands.iter().collect::<Vec<_>>());
    }
}
