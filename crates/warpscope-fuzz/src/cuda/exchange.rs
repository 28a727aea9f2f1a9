//! The ways in which the threads of a warp pass words to one another.

use warpscope_check::Random;

use super::tree::WARP_THREADS;

/// What a word of shared memory holds before atomics work on it.
const FIRST_TOTAL: u32 = 0x5555_5555;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Exchange {
    /// Within groups of `width` threads. The distance is less than that.
    Shuffle {
        route: Route,
        distance: usize,
        width: usize,
    },
    /// With the thread whose index differs in these bits.
    Shared(usize),
    Ballot,
    Any,
    All,
    Match,
    Reduce(Fold),
    /// Of the words that are odd, so that only some threads take part.
    Atomic(Fold),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Route {
    Xor,
    Up,
    Down,
    From,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fold {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Fold {
    fn apply(self, total: u32, word: u32) -> u32 {
        match self {
            Self::Add => total.wrapping_add(word),
            Self::Min => total.min(word),
            Self::Max => total.max(word),
            Self::And => total & word,
            Self::Or => total | word,
            Self::Xor => total ^ word,
        }
    }
}

impl Exchange {
    pub fn draw(random: &mut Random) -> Self {
        let width = random.pick(&[4, 16, WARP_THREADS, WARP_THREADS]);
        let distance = random.between(1, width as u32 - 1) as usize;
        let route = random.pick(&[Route::Xor, Route::Up, Route::Down, Route::From]);
        let fold = random.pick(&[Fold::Add, Fold::Min, Fold::Max, Fold::And, Fold::Or, Fold::Xor]);
        let choices = [
            (6, Self::Shuffle { route, distance, width }),
            (3, Self::Shared(distance)),
            (2, Self::Ballot),
            (1, Self::Any),
            (1, Self::All),
            (1, Self::Match),
            (3, Self::Reduce(fold)),
            (4, Self::Atomic(fold)),
        ];
        *random.weighted(&choices).expect("there are weights")
    }

    pub fn takes_truth(self) -> bool {
        matches!(self, Self::Ballot | Self::Any | Self::All)
    }

    /// What a thread gets, given the word of each.
    pub fn received(self, words: &[u32], thread: usize) -> u32 {
        let mask = |is_in: &dyn Fn(u32) -> bool| {
            (0..).zip(words).map(|(lane, &word)| u32::from(is_in(word)) << lane).sum()
        };
        match self {
            Self::Shuffle { route, distance, width } => {
                let place = thread % width;
                words[match route {
                    Route::Xor => thread ^ distance,
                    Route::Up if place >= distance => thread - distance,
                    Route::Down if place + distance < width => thread + distance,
                    Route::Up | Route::Down => thread,
                    Route::From => thread - place + distance,
                }]
            }
            Self::Shared(bits) => words[thread ^ bits],
            Self::Ballot => mask(&|word| word != 0),
            Self::Any => words.iter().any(|&word| word != 0).into(),
            Self::All => words.iter().all(|&word| word != 0).into(),
            Self::Match => mask(&|word| word == words[thread]),
            Self::Reduce(fold) => words[1..].iter().fold(words[0], |a, &b| fold.apply(a, b)),
            Self::Atomic(fold) => {
                let odd = words.iter().filter(|&word| word % 2 == 1);
                odd.fold(FIRST_TOTAL, |total, &word| fold.apply(total, word))
            }
        }
    }

    /// The statements that give `to` what is received for `value`.
    pub fn lines(self, to: &str, value: &str) -> Vec<String> {
        let call = match self {
            Self::Shuffle { route, distance, width } => {
                let route = ["_xor", "_up", "_down", ""][route as usize];
                format!("__shfl{route}_sync(~0u, {value}, {distance}, {width})")
            }
            Self::Ballot => format!("__ballot_sync(~0u, {value})"),
            Self::Any => format!("(unsigned)(__any_sync(~0u, {value}) != 0)"),
            Self::All => format!("(unsigned)(__all_sync(~0u, {value}) != 0)"),
            Self::Match => format!("__match_any_sync(~0u, {value})"),
            Self::Reduce(fold) => {
                format!("__reduce_{}_sync(~0u, {value})", format!("{fold:?}").to_lowercase())
            }
            Self::Shared(bits) => {
                return vec![
                    "__shared__ unsigned tile[32];".into(),
                    format!("tile[threadIdx.x] = {value};"),
                    "__syncthreads();".into(),
                    format!("{to} = tile[threadIdx.x ^ {bits}];"),
                ];
            }
            Self::Atomic(fold) => {
                return vec![
                    "__shared__ unsigned total;".into(),
                    format!("unsigned word = {value};"),
                    format!("if (threadIdx.x == 0) total = {FIRST_TOTAL:#x};"),
                    "__syncthreads();".into(),
                    format!("if (word & 1) atomic{fold:?}(&total, word);"),
                    "__syncthreads();".into(),
                    format!("{to} = total;"),
                ];
            }
        };
        vec![format!("{to} = {call};")]
    }
}
