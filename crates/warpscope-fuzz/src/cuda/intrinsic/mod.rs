//! CUDA's functions, each with the result that its documentation gives.

mod conversions;
mod floats;
mod integers;
mod narrow;
mod packed;
mod rounding;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use super::value::{Type, Value};

/// The bits of the result, or `None` for arguments that have no one result.
type Rule = dyn Fn(&[Value]) -> Option<u128> + Send + Sync;

pub(super) struct Intrinsic {
    pub name: String,
    pub result: Type,
    pub parameters: Vec<Type>,
    pub rule: Box<Rule>,
}

/// Functions that tend to be used together.
pub(super) struct Family {
    /// That a program uses it, if it has the types, in percent.
    pub chance: u32,
    pub members: Vec<Intrinsic>,
}

pub(super) static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let family = |chance, fill: fn(&mut Family)| {
        let mut family = Family { chance, members: Vec::new() };
        fill(&mut family);
        family
    };
    vec![
        family(65, integers::extremes),
        family(45, integers::bits),
        family(20, packed::bytes_and_halves),
        family(15, packed::dynamic_programming),
        family(70, conversions::all),
        family(70, floats::plain),
        family(25, floats::directed),
        family(100, narrow::arithmetic),
        family(100, narrow::layout),
    ]
});

impl Family {
    fn add(
        &mut self,
        result: Type,
        name: impl Into<String>,
        parameters: &[Type],
        rule: impl Fn(&[Value]) -> Option<u128> + Send + Sync + 'static,
    ) {
        let (name, parameters) = (name.into(), parameters.to_vec());
        self.members.push(Intrinsic { name, result, parameters, rule: Box::new(rule) });
    }
}

/// The function that converts between `float` and a type that only functions work on.
pub(super) fn conversion(from: Type, to: Type) -> &'static Intrinsic {
    let mut all = FAMILIES.iter().flat_map(|family| &family.members);
    all.find(|it| it.result == to && it.parameters == [from])
        .expect("the table has both conversions of each type")
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl PartialEq for Intrinsic {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Intrinsic {}

impl Hash for Intrinsic {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
