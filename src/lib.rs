//! rocwheel packs ROCm libraries into Python wheels and proves that they will work.
//!
//! docs/architecture.md is the map. Nothing here is a public Rust API.

#[cfg(all(feature = "python", not(test)))]
mod c_entry;
pub mod cli;
mod diff;
pub mod fuzz;
mod html;
mod index;
mod inspect;
mod pipeline;
mod prepare;
mod promote;
mod provenance;
#[cfg(all(feature = "python", not(test)))]
mod python;
mod simulate;
mod subject;
