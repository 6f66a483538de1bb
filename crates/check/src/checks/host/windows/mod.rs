//! Windows host code: will each DLL and program load, with every symbol, on a machine that has
//! only Windows?

mod dependencies;
mod hygiene;
mod names;
