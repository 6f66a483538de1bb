//! What every other crate builds on. Nothing here knows about ROCm or wheels.

pub mod read;

#[cfg(feature = "files")]
pub mod content;
#[cfg(feature = "files")]
pub mod durable;
#[cfg(feature = "files")]
pub mod error;
#[cfg(feature = "files")]
pub mod finding;
#[cfg(feature = "files")]
pub mod interrupt;
#[cfg(feature = "files")]
pub mod paths;
#[cfg(feature = "files")]
pub mod pattern;
#[cfg(feature = "files")]
pub mod sha256;
#[cfg(feature = "files")]
pub mod tally;
#[cfg(feature = "files")]
pub mod temporary;
#[cfg(feature = "files")]
pub mod text;
#[cfg(feature = "files")]
pub mod walk;
