//! What runs in the user's environment: the loader, and the smoke test.

pub mod loader;
pub mod smoke;
