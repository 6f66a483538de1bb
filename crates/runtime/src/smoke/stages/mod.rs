//! The stages of the test. Each returns its part of the report.

mod comgr_cache;
pub mod compute;
pub mod frameworks;
pub mod gpus;
pub mod install;
pub mod load;
pub mod pytorch;
pub mod system;
mod tools;
