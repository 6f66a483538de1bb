//! Turns what went wrong into a finding: the cause, and a remedy that the user can follow.

pub mod devel;
pub mod elsewhere;
pub mod failures;
pub mod local;
pub mod needs;
pub mod no_gpu;
pub mod remedies;
pub mod shadows;
pub mod variables;
pub mod windows;
mod wsl;
