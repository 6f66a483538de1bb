//! Proves, with no GPU and without running anything, that a set of wheels will work.

mod checks;
mod defects;
pub mod facts;
pub mod frameworks;
mod kernel_folder;
mod loading;
mod manifests;
mod report;
pub mod tree;

pub use checks::{devel, installed, trees};
pub use report::{Coverage, PackageReport, Report, Status};
