//! A member of one of the wheels, while they are being written.

use std::sync::OnceLock;

use crate::Member;
use crate::cache::Fingerprint;

pub(super) struct Slot<'a> {
    pub wheel: usize,
    /// Its index among that wheel's members.
    pub index: usize,
    pub member: &'a Member,
    /// The first slot with the same bytes, which is the only one that is hashed and compressed.
    pub original: usize,
    pub fingerprint: Option<Fingerprint>,
    /// `None` to store it.
    pub level: Option<i32>,
    pub sha256: OnceLock<[u8; 32]>,
}
