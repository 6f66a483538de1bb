//! AMD GPU targets and the containers that their code comes in: code objects, offload bundles
//! and kpack archives.
//!
//! Every reader takes untrusted bytes and answers damage with an error made by `malformed`.

mod budget;
pub mod bundle;
pub mod code_object;
mod compressed;
mod encoder;
mod gpus;
pub mod kpack;
pub mod repack;
mod target;
pub mod wrapper;

pub use gpus::{Gpu, GpuTable};
pub use target::{TargetId, gpu_in_name};
