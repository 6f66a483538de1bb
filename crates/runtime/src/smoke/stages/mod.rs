//! The stages, and the explanations that they share.

pub mod compute;
mod explain;
pub mod gpus;
pub mod install;
pub mod load;
pub mod pytorch;
pub mod system;
mod variables;
mod windows;
