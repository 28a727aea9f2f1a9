//! Loops that do the same work on each element of an array or each byte of an integer, as those that
//! unpack quantised data do. The compiler may run them on packed values.

use super::expression::Builder;
use super::tree::{Binary, Expression, Part, Place, Shape, Statement};
use super::value::INT;

/// The element that a loop's counter picks, and how many there are.
#[derive(Clone)]
struct Row {
    element: Place,
    length: usize,
}

impl Builder {
    fn rows(&mut self, counter: usize) -> Vec<Row> {
        let index = |length: usize| {
            let mask = Expression::number(INT, length as u128 - 1);
            Box::new(Expression::Read(Place::cell(counter, 0)).binary(Binary::And, mask))
        };
        let mut rows = Vec::new();
        for (variable, declared) in self.program.variables.iter().enumerate() {
            let (part, length) = match (declared.plain_bytes(), declared.cells.len()) {
                (Some(size @ 2..=8), _) if self.random.percent(40) => {
                    (Part::Byte(index(size)), size)
                }
                (_, length) if declared.shape == Shape::Array => {
                    (Part::Element(index(length)), length)
                }
                _ => continue,
            };
            rows.push(Row { element: Place { variable, part }, length });
        }
        rows
    }

    /// It writes the elements of a row, or gathers them in one place.
    pub(super) fn elementwise(&mut self) -> Option<Statement> {
        let counter = self.next_counter();
        let rows = self.rows(counter);
        let [source, other, written] =
            (!rows.is_empty()).then(|| [(); 3].map(|()| self.random.pick(&rows)))?;
        let place = if self.random.percent(50) { written.element } else { self.fresh_place(0) };
        // A place that counts as just written is mostly added to.
        let nearby =
            vec![place.clone(), source.element.clone(), other.element, source.element.clone()];
        let recent = std::mem::replace(&mut self.recent, nearby);
        self.counters.push(counter);
        let statement =
            if self.program.type_at(&source.element).is_integer() && self.random.percent(25) {
                let entry = self.table_entry(Expression::Read(source.element));
                let value = self.program.converted(entry, self.program.type_at(&place));
                self.assignment_of(place, value)
            } else {
                self.assignment_to(place, 2)
            };
        self.counters.pop();
        self.recent = recent;
        let end = Expression::number(INT, source.length as u128);
        Some(Statement::For { counter, end, step: 1, may_unroll: true, body: vec![statement] })
    }
}
