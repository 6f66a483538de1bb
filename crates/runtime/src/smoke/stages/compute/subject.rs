//! The libraries that a suite tests.

use rocwheel_model::manifest::PublicLibrary;

use crate::smoke::cases::Suite;
use crate::smoke::fault::{Failure, Fault};

/// A suite whose library is installed.
pub struct Subject<'a> {
    pub suite: Suite,
    pub library: &'a PublicLibrary,
    /// The library whose kernels do the work, which may be the same one.
    pub backend: &'a PublicLibrary,
}

impl Subject<'_> {
    /// Once a call has been found, it is the backend that answers it.
    pub fn blamed_for(&self, failure: &Failure) -> &PublicLibrary {
        match failure.fault {
            Fault::CannotLoad(_) | Fault::Raised(_) | Fault::NoSuchFunction => self.library,
            _ => self.backend,
        }
    }

    /// Whether its cases may run kernels of `other`: its backend's, or a database's that it links.
    pub fn relies_on(&self, other: &PublicLibrary) -> bool {
        let is_linked = self.library.load_order.contains(&other.path);
        other.path == self.backend.path || (is_linked && other.kernels.is_some())
    }
}
