//! Programs in plain CUDA C++. Their results are worked out here, from the rules of the language,
//! so that a failure can be laid at the front end as well as at ptxas.

mod compile;
mod edit;
mod elementwise;
mod evaluate;
mod exchange;
mod expression;
mod features;
mod generate;
mod idiom;
mod intrinsic;
mod operator;
mod print;
mod reduce;
mod reproducer;
mod spelling;
mod statement;
mod taste;
mod tree;
mod value;
mod variable;
mod walk;

pub use compile::{Compiled, FrontEnd};
pub use generate::generate;
pub(crate) use reduce::reduce;
pub use reproducer::reproducer;
pub use tree::Program;
