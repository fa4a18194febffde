//! The compiled core of pyframe: one module for each algorithm, and thin bindings over them.

pub mod align;
pub mod cancellation;
pub mod counter_examples;
pub mod ctc;
pub mod error;
pub mod parallel;
pub mod search;
pub mod spotting;
pub mod svm;

#[cfg(feature = "python")]
mod bindings;
