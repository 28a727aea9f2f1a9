//! Runs of neighbouring loads and stores, with overlapping ones among them. The compiler merges
//! such runs, forwards what was stored, and drops what is overwritten.

use warpscope_interp::{Class, Domain};
use warpscope_ptx::Operand;

use super::Builder;
use super::pools::{PREDICATE, WORD};
use super::writer::int;

/// A way to reach a thread's scratch area: `base` points `displacement` bytes into it.
struct Route {
    /// Such as `.shared`, or nothing for a generic address.
    space: String,
    base: Operand,
    displacement: u32,
    /// How many bytes it may reach.
    room: u32,
}

#[derive(Clone, Copy)]
struct Access {
    is_store: bool,
    bits: u32,
    /// The elements of a vector.
    count: u32,
}

impl Route {
    fn to(&self, offset: u32) -> Operand {
        Operand::address(self.base.to_string(), i64::from(offset) - i64::from(self.displacement))
    }
}

impl Access {
    fn bytes(self) -> u32 {
        self.bits / 8 * self.count
    }
}

impl Builder<'_> {
    pub(super) fn overlapping_accesses(&mut self) {
        let space = self.random.pick(&["global", "shared", "shared", "local", "local"]);
        let area = self.scratch(space);
        if self.random.percent(20) {
            return self.interference(space, &area);
        }
        for is_store in
            self.random.pick(&[&[true, false][..], &[true, true, false], &[false, true, false]])
        {
            let access = self.access(*is_store, space);
            let route = self.route(space, &area, access);
            let places = route.room / access.bytes();
            let length = self.random.pick(&[1, 2, 2, 3, 4, 4]).min(places);
            let first = self.random.between(0, places - length);
            let mut order: Vec<_> = (first..first + length).collect();
            order.rotate_left(self.random.pick(&[0, 0, 1]));
            if self.random.percent(25) {
                order.reverse();
            }
            let mut loaded = Vec::new();
            for place in order {
                loaded.extend(self.access_at(&route, place * access.bytes(), access));
                if self.random.percent(12) {
                    self.interference(space, &area);
                }
            }
            let bits = access.bits.max(32);
            if let Some(sum) = self.writer.ordered_sum(bits, &loaded) {
                self.retain((Class::Integer, bits), &sum);
            }
        }
    }

    fn access(&mut self, is_store: bool, space: &str) -> Access {
        let bits = self.random.pick(&[8, 8, 16, 16, 32, 32, 32, 64]);
        let has_wide_vectors = space == "global" && bits >= 32 && self.menu.has_wide_vectors();
        let most = if has_wide_vectors { 256 / bits } else { (128 / bits).min(4) };
        Access { is_store, bits, count: self.random.pick(&[1, 1, 1, 1, 1, 2, 4, 8]).min(most) }
    }

    fn route(&mut self, space: &str, area: &Operand, access: Access) -> Route {
        let room = self.area_bytes();
        let mut route =
            Route { space: format!(".{space}"), base: area.clone(), displacement: 0, room };
        if 4 * access.bytes() <= room && self.random.percent(25) {
            // The compiler can tell how this one is aligned, but not what it overlaps.
            let word = self.read(WORD);
            let index = self.writer.compute("and.b32", 32, &[&word, &int(1)]);
            let stride = access.bytes() * self.random.pick(&[1, 2]);
            route.base = self.writer.element(area, &index, stride);
            route.room -= stride;
        }
        if self.random.percent(20) {
            route.displacement = self.random.between(1, route.room - 1);
            route.base =
                self.writer.compute("add.s64", 64, &[&route.base, &int(route.displacement)]);
        }
        if access.bytes() <= 16 && self.random.percent(12) {
            route.base = self.writer.compute(&format!("cvta.{space}.u64"), 64, &[&route.base]);
            route.space.clear();
        }
        route
    }

    /// Returns what it loaded.
    fn access_at(&mut self, route: &Route, offset: u32, access: Access) -> Vec<Operand> {
        let Access { is_store, bits, count } = access;
        let kind = (Class::Integer, bits.max(32));
        let guard = self.random.percent(12).then(|| self.read(PREDICATE));
        let values: Vec<_> = (0..count)
            .map(|_| match self.random.below(4) {
                _ if !is_store && guard.is_none() => self.writer.register(kind.1),
                1.. if is_store => self.read(kind),
                _ => {
                    let value = self.constant(kind, Domain::Any);
                    self.writer.constant(kind.1, value)
                }
            })
            .collect();
        let (vector, data) = match &values[..] {
            [value] => (String::new(), value.clone()),
            _ => (format!(".v{count}"), Operand::Vector(values.clone())),
        };
        let ty = format!("{}{vector}.{}{bits}", route.space, self.random.pick(&['u', 's', 'b']));
        let qualifier = self.qualifier(route, access);
        if is_store {
            self.writer.emit(&format!("st{qualifier}{ty}"), &[&route.to(offset), &data]);
        } else {
            self.writer.emit(&format!("ld{qualifier}{ty}"), &[&data, &route.to(offset)]);
        }
        if let Some(guard) = guard {
            self.writer.guard(&guard, self.random.percent(50));
        }
        if is_store { Vec::new() } else { values }
    }

    /// At times an ordering or a hint for the caches, neither of which changes a value here.
    fn qualifier(&mut self, route: &Route, access: Access) -> &'static str {
        let is_ordinary =
            route.space != ".local" && !route.space.is_empty() && access.bytes() <= 16;
        if !is_ordinary || self.random.percent(85) {
            return "";
        }
        self.random.pick(match access.is_store {
            true => &[".volatile", ".relaxed.cta", ".release.gpu", ".cg", ".cs", ".wt"],
            false => &[".volatile", ".relaxed.sys", ".acquire.cta", ".cg", ".lu", ".cv"],
        })
    }

    /// Something that a run must not be merged across.
    fn interference(&mut self, space: &'static str, area: &Operand) {
        if space != "local" && !self.shape.forbids(&["atomic"]) && self.random.percent(50) {
            return self.any_atomic(space, area);
        }
        let opcode = self.random.pick(&["st", "st", "ld"]);
        self.transfer(opcode, space, area);
    }
}
