//! What runs in the user's environment: the loader, the smoke test, and simulations.

pub mod link;
pub mod loader;
pub mod simulation;
pub mod smoke;
