//! Models of the systems' loaders: what each binary brings into a fresh process.

pub mod linux;
mod process;
pub mod windows;

use rocwheel_model::layout::{Layout, Os};

use crate::tree::Tree;
pub use process::{Edge, Need, Process, Resolution};

/// A process for each binary of a tree, in the tree's order.
pub enum Processes<'a> {
    Linux(linux::Loader<'a>, Vec<linux::Process<'a>>),
    Windows(windows::Loader<'a>, Vec<windows::Process<'a>>),
}

impl<'a> Processes<'a> {
    pub fn of(tree: &'a Tree, layout: &'a Layout) -> Self {
        match layout.os {
            Os::Linux => {
                let loader = linux::Loader::new(tree, layout);
                let processes = tree
                    .binaries()
                    .map(|(path, binary)| loader.load(path, binary))
                    .collect();
                Self::Linux(loader, processes)
            }
            Os::Windows => {
                let loader = windows::Loader::new(tree, layout);
                let processes = tree
                    .windows_binaries()
                    .map(|(path, binary)| loader.load(path, binary))
                    .collect();
                Self::Windows(loader, processes)
            }
        }
    }
}
