mod build;
mod compat;
mod containers;
mod fixtures;
mod mutations;
mod questions;
