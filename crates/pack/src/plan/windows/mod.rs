//! What a plan does for Windows alone. A DLL has no RPATH and keeps its name, so all of it is
//! about which file goes where.

mod arrange;
mod dlls;

pub(super) use arrange::arrange;
pub(super) use dlls::add_needed_dlls;
