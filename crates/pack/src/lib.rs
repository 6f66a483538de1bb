//! Decides what goes into each wheel. It writes nothing and checks nothing.

pub mod input;
pub mod plan;
pub mod runtime;
pub mod selector;
