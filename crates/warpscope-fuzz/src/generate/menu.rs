//! The forms that a shape allows on a target.

use std::collections::{BTreeMap, HashMap};

use warpscope_check::Target;
use warpscope_interp::{Domain, Form, VARIANT};

use super::compute::kind_of;
use super::pools::Kind;
use super::release::Release;
use super::shape::Shape;

pub(super) struct Menu {
    pub target: Target,
    release: Release,
    /// What programs draw from, by family and then by pattern.
    pub families: BTreeMap<&'static str, Vec<Vec<&'static Form>>>,
    /// What an idiom or a pattern may name: all that is not disabled.
    by_mnemonic: HashMap<&'static str, &'static Form>,
    by_likeness: HashMap<Likeness, Vec<&'static Form>>,
}

/// What forms have in common if one can take the place of another.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    family: &'static str,
    operands: Vec<(Kind, Domain)>,
}

impl Likeness {
    fn of(form: &Form) -> Self {
        let operands = form.operands.iter().map(|slot| (kind_of(slot), slot.domain));
        Self { family: form.families[0], operands: operands.collect() }
    }
}

/// Whether it has one result, and no part in a carry chain.
pub(super) fn stands_alone(form: &Form) -> bool {
    !form.reads_carry && !form.writes_carry && !form.writes_predicate_too
}

impl Menu {
    pub fn new(shape: &Shape, target: Target, release: Release) -> Self {
        let variants = if shape.forbids(&[VARIANT]) { &[] } else { warpscope_interp::variants() };
        let forms = warpscope_interp::forms().iter().chain(variants);
        let mut forms: Vec<_> =
            forms.filter(|form| form.is_on(target) && !shape.forbids(&form.families)).collect();
        forms.retain(|form| release.accepts(form, target));
        let (families, by_mnemonic, by_likeness) = Default::default();
        let mut menu = Self { target, release, families, by_mnemonic, by_likeness };
        for &form in forms.iter().filter(|form| stands_alone(form)) {
            menu.by_mnemonic.entry(&form.mnemonic).or_insert(form);
            if !form.families.contains(&VARIANT) {
                menu.by_likeness.entry(Likeness::of(form)).or_default().push(form);
            }
        }
        forms.retain(|form| shape.allows(&form.families));
        for group in forms.chunk_by(|a, b| a.group == b.group) {
            menu.families.entry(group[0].families[0]).or_default().push(group.to_vec());
        }
        menu
    }

    /// Whether a load or a store may move 256 bits.
    pub fn has_wide_vectors(&self) -> bool {
        self.target.number >= 100 && self.release >= Release(12, 9)
    }

    pub fn has_bulk_copies(&self) -> bool {
        self.target.number >= 90 && self.release >= Release(12, 0)
    }

    pub fn named(&self, mnemonic: &str) -> Option<&'static Form> {
        self.by_mnemonic.get(mnemonic).copied()
    }

    /// The forms of the same family with the same operands, such as `shr.s32` for `shl.b32`.
    pub fn siblings(&self, form: &Form) -> &[&'static Form] {
        self.by_likeness.get(&Likeness::of(form)).map_or(&[], Vec::as_slice)
    }
}
