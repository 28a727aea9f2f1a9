//! Vector clocks that share their structure, so that a join costs only what differs.

use std::rc::Rc;

use crate::lanes::{self, LANES};

/// For each lane of each agent, the last of its epochs that is known to be over.
#[derive(Clone, Default)]
pub(crate) struct Clock(Option<Rc<Node>>);

/// Numbers clocks from 1. One that is met again before any other keeps its number, as does the one
/// that a barrier gives to all its threads.
#[derive(Default)]
pub(super) struct Numbering {
    last: Clock,
    count: u64,
}

/// A Patricia tree on the agent's number.
struct Node {
    /// The bits above `bit` that all agents below have in common.
    prefix: u32,
    /// The highest bit in which they differ, or 0 for one agent.
    bit: u32,
    content: Content,
}

enum Content {
    Agent { epochs: [u32; LANES], earliest: u32 },
    Halves([Rc<Node>; 2]),
}

fn above(bit: u32) -> u32 {
    if bit == 0 { u32::MAX } else { !(bit | (bit - 1)) }
}

impl Node {
    fn agent(agent: u32, epochs: [u32; LANES]) -> Rc<Self> {
        let earliest = epochs.into_iter().min().unwrap_or(0);
        Rc::new(Self { prefix: agent, bit: 0, content: Content::Agent { epochs, earliest } })
    }

    fn covers(&self, other: &Self) -> bool {
        self.bit >= other.bit && other.prefix & above(self.bit) == self.prefix
    }
}

/// Gives back one of its arguments wherever that has it all, which keeps the trees shared.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let (a, b) = if b.bit > a.bit { (b, a) } else { (a, b) };
    if !a.covers(b) {
        let bit = 1 << (a.prefix ^ b.prefix).ilog2();
        let halves =
            if a.prefix & bit == 0 { [a.clone(), b.clone()] } else { [b.clone(), a.clone()] };
        return Rc::new(Node {
            prefix: a.prefix & above(bit),
            bit,
            content: Content::Halves(halves),
        });
    }
    let halves = match (&a.content, &b.content) {
        (Content::Agent { epochs: ours, .. }, Content::Agent { epochs: theirs, .. }) => {
            let latest: [u32; LANES] = std::array::from_fn(|lane| ours[lane].max(theirs[lane]));
            return if latest == *theirs {
                b.clone()
            } else if latest == *ours {
                a.clone()
            } else {
                Node::agent(a.prefix, latest)
            };
        }
        (Content::Halves(ours), Content::Halves(theirs)) if a.bit == b.bit => {
            [join(&ours[0], &theirs[0]), join(&ours[1], &theirs[1])]
        }
        (Content::Halves([low, high]), _) if b.prefix & a.bit == 0 => [join(low, b), high.clone()],
        (Content::Halves([low, high]), _) => [low.clone(), join(high, b)],
        (Content::Agent { .. }, Content::Halves(_)) => unreachable!("the wider node comes first"),
    };
    let has_both = |node: &&Rc<Node>| match &node.content {
        Content::Halves([low, high]) => Rc::ptr_eq(low, &halves[0]) && Rc::ptr_eq(high, &halves[1]),
        Content::Agent { .. } => false,
    };
    match [b, a].into_iter().find(has_both) {
        Some(node) => node.clone(),
        None => Rc::new(Node { prefix: a.prefix, bit: a.bit, content: Content::Halves(halves) }),
    }
}

impl Clock {
    /// What this knows, and that some lanes of an agent have finished `epoch`.
    pub fn with(&self, agent: u32, lanes: u32, epoch: u32) -> Self {
        let epochs = std::array::from_fn(|lane| if lanes::has(lanes, lane) { epoch } else { 0 });
        let mut clock = self.clone();
        clock.join(&Self(Some(Node::agent(agent, epochs))));
        clock
    }

    pub fn join(&mut self, other: &Self) {
        self.0 = match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) => Some(join(ours, theirs)),
            (ours, theirs) => ours.as_ref().or(theirs.as_ref()).cloned(),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are one tree. Equal clocks need not be.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// The lanes of an agent that are known to have finished `epoch`.
    #[inline]
    pub fn lanes_past(&self, agent: u32, epoch: u32) -> u32 {
        let Some(mut node) = self.0.as_deref() else { return 0 };
        loop {
            match &node.content {
                Content::Halves(halves) => node = &halves[usize::from(agent & node.bit != 0)],
                Content::Agent { .. } if node.prefix != agent => return 0,
                Content::Agent { earliest, .. } if *earliest >= epoch => return lanes::ALL,
                Content::Agent { epochs, .. } => return lanes::mask_of(|it| epochs[it] >= epoch),
            }
        }
    }
}

impl Numbering {
    /// The clock must not be empty.
    #[inline]
    pub fn of(&mut self, clock: &Clock) -> u64 {
        if !self.last.is_same(clock) {
            self.last = clock.clone();
            self.count += 1;
        }
        self.count
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_join_knows_what_either_side_knew(
            sides in vec(vec((prop_oneof![0..12u32, any::<u32>()], any::<u32>(), 1..5u32), 0..12), 3)
        ) {
            let mut joined = Clock::default();
            for side in &sides {
                joined.join(&side.iter().fold(Clock::default(), |all, it| all.with(it.0, it.1, it.2)));
            }
            let facts = sides.concat();
            for &(agent, _, epoch) in &facts {
                for agent in [agent, agent ^ 1] {
                    let telling = facts.iter().filter(|it| it.0 == agent && it.2 >= epoch);
                    let expected = telling.fold(0, |lanes, it| lanes | it.1);
                    prop_assert_eq!(joined.lanes_past(agent, epoch), expected);
                }
            }
        }
    }
}
