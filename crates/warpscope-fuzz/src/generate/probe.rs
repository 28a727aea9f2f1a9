//! A kernel that tries one form of the instruction table on many operands.

use warpscope_interp::{Class, Domain, Form, RECENT, Slot};
use warpscope_launch::{Buffer, Direction, Launch};
use warpscope_ptx::{Function, Item, Operand, Space, Variable};

use super::compute::carry_partners;
use super::generator::empty_module;
use super::values;
use super::writer::{Writer, at, int, literal};
use warpscope_check::Random;
use warpscope_check::{Case, Target};

const THREADS: u32 = 128;
/// Each thread reads up to four operands of 8 bytes.
const ROW_BYTES: u32 = 32;

/// Each thread loads its own boundary and random operands. The form runs on those, then with
/// each operand in turn an immediate, and then on immediates alone.
pub fn probe(form: &Form, target: Target, seed: u64) -> Case {
    let (mut random, mut writer, sources) =
        (Random::new(seed), Writer::default(), &form.operands[1..]);
    let draw = |random: &mut Random, slot: &Slot| {
        values::constant(random, slot.class, slot.bits, slot.domain)
    };
    let thread = writer.compute("mov.u32", 32, &[&Operand::Component("%tid".into(), "x".into())]);
    let (input, output) = (writer.pointer("input"), writer.pointer("output"));
    let (row, column) =
        (writer.element(&input, &thread, ROW_BYTES), writer.element(&output, &thread, 4));
    let load = |(index, slot): (u32, &Slot)| {
        let bits = slot.bits.max(16);
        let value = writer.compute(&format!("ld.global.b{bits}"), bits, &[&at(&row, 8 * index)]);
        if slot.class == Class::Predicate {
            writer.compute("setp.ne.b16", 1, &[&value, &int(0)])
        } else {
            value
        }
    };
    let loaded: Vec<_> = (0..).zip(sources).map(load).collect();

    let singly = (0..sources.len()).flat_map(|index| [1 << index; 2]);
    let mut stored = 0;
    for immediates in [0].into_iter().chain(singly).chain([0xf; 4]) {
        let mut operands = vec![writer.register(form.operands[0].bits)];
        for (index, slot) in sources.iter().enumerate() {
            let value = draw(&mut random, slot);
            operands.push(
                match literal(slot.class, slot.bits, value)
                    .filter(|_| slot.domain != Domain::Register)
                {
                    _ if immediates >> index & 1 == 0 && slot.domain != Domain::Table => {
                        loaded[index].clone()
                    }
                    Some(literal) => literal,
                    None => writer.constant(slot.bits, value),
                },
            );
        }
        for word in apply(&mut writer, form, operands) {
            writer.emit("st.global.u32", &[&at(&column, 4 * THREADS * stored), &word]);
            stored += 1;
        }
    }

    let mut module = empty_module(target, form.families.contains(&RECENT));
    let parameters = ["input", "output"].map(|name| Variable::new(Space::Param, "u64", name));
    module.items.push(Item::Function(Function::kernel(
        "probe",
        parameters.into(),
        writer.finish(),
    )));
    let operands = (0..THREADS as usize * 4)
        .map(|index| sources.get(index % 4).map_or(0, |slot| draw(&mut random, slot)));
    let mut launch = Launch::new("probe");
    launch.geometry.block[0] = THREADS;
    launch.push_buffer(Buffer::new(Direction::In, operands.flat_map(u64::to_le_bytes).collect()));
    launch.push_buffer(Buffer::new(Direction::Out, vec![0; (4 * THREADS * stored) as usize]));
    Case::new(module, launch)
}

/// Writes the form, and returns everything that it computes.
fn apply(writer: &mut Writer, form: &Form, operands: Vec<Operand>) -> Vec<Operand> {
    let (result, Slot { class, bits, .. }) = (operands[0].clone(), form.operands[0].clone());
    if form.reads_carry {
        let discarded = writer.register(bits);
        writer.form(
            carry_partners(form, true)[0],
            vec![discarded, operands[2].clone(), operands[1].clone()],
            None,
        );
    }
    let second = form.writes_predicate_too.then(|| writer.register(1));
    writer.form(form, operands, second.as_ref());
    let carry = form.writes_carry.then(|| {
        writer.compute(&carry_partners(form, false)[0].mnemonic, bits, &[&int(0), &int(0)])
    });
    let mut words = writer.words(&result, class, bits);
    words.extend(second.iter().flat_map(|predicate| writer.words(predicate, Class::Predicate, 1)));
    words.extend(carry.iter().flat_map(|carry| writer.words(carry, class, bits)));
    words
}
