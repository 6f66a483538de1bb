//! What a ROCm release is made of: its layout, its names and its manifests.

pub mod artifact;
pub mod formats;
pub mod frameworks;
pub mod layout;
pub mod manifest;
pub mod names;
pub mod own_files;
pub mod package;
