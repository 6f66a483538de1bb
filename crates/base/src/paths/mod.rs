//! There are three kinds of path, and each has its own type.
//!
//! | Type | Relative to | Example |
//! |---|---|---|
//! | `PathBuf` | This machine's disk | `/opt/rocm/lib/librocblas.so.4` |
//! | [`PrefixPath`] | An install prefix | `lib/librocblas.so.4` |
//! | [`SitePath`] | site-packages | `_rocm_sdk_libraries_gfx90a/lib/librocblas.so.4` |
//!
//! The last two are `/`-separated text, the same on every OS. The plain functions are for text that
//! is none of these yet, such as a name in an archive or the target of a link.

mod text;
mod typed;

pub use text::{
    MAX_NAME, below, file_name, follow, from_typed, join, parent, relative, resolve, through_links,
    uninstallable,
};
pub use typed::{PrefixPath, SitePath, TreePath};
