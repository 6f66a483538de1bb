//! ELF files, read a table at a time and edited without being copied.

mod conceal;
mod edit;
mod fat_binary;
mod flaws;
mod forwarder;
mod grow;
mod image;
mod linkage;
mod pointers;
mod shrink;
mod symbols;

pub use conceal::conceal;
pub use edit::Edit;
pub use fat_binary::FatBinary;
pub use flaws::Flaw;
pub use forwarder::forwarder;
pub use image::{Image, sections};
pub use linkage::{Import, Linkage, RunPath, follow_origin};
