//! What the reference holds to be defined, bounded, in doubt, or none of those.

mod bounds;
mod definedness;
mod device;
mod harness;
mod products;
mod races;
mod runtime;
mod waiting;
