//! Draws statements. Not all of them are defined.

use super::exchange::Exchange;
use super::expression::Builder;
use super::tree::{Arm, Binary, Expression, Jump, Part, Place, Shape, Statement, Variable};
use super::value::{INT, UINT};

pub(super) const DEEPEST_NESTING: usize = 2;
/// Draws of a place before one that was written lately will do.
const PLACE_TRIES: usize = 4;

impl Builder {
    pub(super) fn exchange(&mut self) -> Statement {
        let how = Exchange::draw(&mut self.random);
        let value = if how.takes_truth() { self.condition(1) } else { self.integer(1) };
        let value = self.program.converted(value, UINT);
        let to = self.fresh_place(0);
        match self.program.type_at(&to).is_narrow_float() {
            true => self.assignment(),
            false => Statement::Exchange { to, how, value },
        }
    }

    fn block(&mut self, nesting: usize, most_trips: u32) -> Vec<Statement> {
        (0..self.random.between(1, 3)).map(|_| self.statement(nesting + 1, most_trips)).collect()
    }

    pub(super) fn statement(&mut self, nesting: usize, most_trips: u32) -> Statement {
        match self.random.below(24) {
            0..=2 if nesting < DEEPEST_NESTING => Statement::If {
                condition: self.condition(1),
                then: self.block(nesting, most_trips),
                otherwise: if self.random.percent(40) {
                    self.block(nesting, most_trips)
                } else {
                    Vec::new()
                },
            },
            3..=5 if nesting < DEEPEST_NESTING => self.counted_loop(nesting, most_trips),
            6 | 7 if !self.counters.is_empty() => Statement::JumpIf(
                self.random.pick(&[Jump::Break, Jump::Continue]),
                self.condition(1),
            ),
            8 | 9 => self.copy().unwrap_or_else(|| self.assignment()),
            10 if nesting == 0 || nesting < DEEPEST_NESTING && self.random.percent(50) => {
                self.switch()
            }
            11..=13 if nesting < DEEPEST_NESTING => {
                self.elementwise().unwrap_or_else(|| self.assignment())
            }
            _ => self.assignment(),
        }
    }

    fn switch(&mut self) -> Statement {
        let count = self.random.pick(&[3, 4, 8]);
        let mask = Expression::number(INT, u128::next_power_of_two(count) - 1);
        let selector = self.integer(1).binary(Binary::And, mask);
        let selector = self.program.converted(selector, INT);
        // With one place and constants, it becomes a table.
        let place = self.fresh_place(0);
        let is_table = self.random.percent(30);
        let arm = |_| Arm {
            body: vec![match is_table {
                true => {
                    Statement::Assign(place.clone(), self.constant(self.program.type_at(&place)))
                }
                false => self.assignment_to(place.clone(), 1),
            }],
            falls_through: self.random.percent(20),
        };
        Statement::Switch { selector, arms: (0..count).map(arm).collect() }
    }

    /// The counter of the next loop inward.
    pub(super) fn next_counter(&self) -> usize {
        let first = self.program.variables.iter().position(|it| it.shape == Shape::Counter);
        first.expect("counters are declared at the start") + self.counters.len()
    }

    fn counted_loop(&mut self, nesting: usize, most_trips: u32) -> Statement {
        let step = self.random.pick(&[1, 1, 1, 1, -1, -1, 2, 3]);
        let most = most_trips * i32::unsigned_abs(step);
        let end = match self.random.percent(45) {
            true => Expression::number(INT, self.random.between(0, most).into()),
            false => {
                let mask = ((most + 1).next_power_of_two() / 2).saturating_sub(1);
                let source =
                    self.integer(1).binary(Binary::And, Expression::number(INT, mask.into()));
                self.program.converted(source, INT)
            }
        };
        let counter = self.next_counter();
        self.counters.push(counter);
        let body = self.block(nesting, most_trips);
        self.counters.pop();
        Statement::For { counter, end, step, may_unroll: self.random.percent(70), body }
    }

    /// Gives the bytes of one variable to another of the same size.
    fn copy(&mut self) -> Option<Statement> {
        let sizes: Vec<_> = self.program.variables.iter().map(Variable::plain_bytes).collect();
        let pairs = (0..sizes.len()).flat_map(|to| (0..sizes.len()).map(move |from| (to, from)));
        let fit = |&(to, from): &(usize, usize)| {
            let is_fresh = self.recent.iter().all(|place| place.variable != to);
            is_fresh && to != from && sizes[to].is_some() && sizes[to] == sizes[from]
        };
        let pairs: Vec<_> = pairs.filter(fit).collect();
        let (to, from) = (!pairs.is_empty()).then(|| self.random.pick(&pairs))?;
        let cell = self.random.below(self.program.variables[to].cells.len() as u64);
        self.recent.push(Place::cell(to, cell as usize));
        Some(Statement::Copy { to, from })
    }

    /// One that has not been written lately, if that can be had, so that earlier work stays alive.
    pub(super) fn fresh_place(&mut self, depth: u32) -> Place {
        let mut place = self.place(depth);
        for _ in 1..PLACE_TRIES {
            if self.recent.contains(&place) {
                place = self.place(depth);
            }
        }
        place
    }

    fn assignment(&mut self) -> Statement {
        let place = self.fresh_place(1);
        let depth = self.random.pick(&[1, 2, 2, 3]);
        self.assignment_to(place, depth)
    }

    pub(super) fn assignment_to(&mut self, place: Place, depth: u32) -> Statement {
        let value = self.typed(self.program.type_at(&place), depth);
        self.assignment_of(place, value)
    }

    /// `value` has the type of the place.
    pub(super) fn assignment_of(&mut self, place: Place, mut value: Expression) -> Statement {
        let ty = self.program.type_at(&place);
        // Adding to the old value keeps earlier work alive, and makes recurrences in loops.
        let chance = if self.recent.contains(&place) { 80 } else { 25 };
        if ty.is_integer() && self.random.percent(chance) {
            let wide = ty.promoted().unsigned();
            let old = self.program.converted(Expression::Read(place.clone()), wide);
            let operator = self.random.pick(&[Binary::Add, Binary::Subtract, Binary::Xor]);
            value = self.program.converted(old.binary(operator, value), ty);
        }
        // An index may name a counter that is out of scope later.
        if matches!(place.part, Part::Cell(_)) {
            self.recent.push(place.clone());
        }
        Statement::Assign(place, value)
    }
}
