//! What one binary brings into a fresh process, on either system.

use std::iter::successors;

use rocwheel_base::paths::SitePath;

/// `Binary` is the facts about an ELF or a PE file.
pub struct Process<'a, Binary> {
    /// In the order in which they are loaded, which is also that in which symbols are looked up.
    pub loaded: Vec<Loaded<'a, Binary>>,
}

pub struct Loaded<'a, Binary> {
    pub path: &'a SitePath,
    pub binary: &'a Binary,
    /// What first needed it.
    parent: Option<usize>,
    pub needs: Vec<Need>,
}

/// A library that a binary asks for.
pub struct Need {
    pub name: String,
    pub edge: Edge,
    pub resolution: Resolution,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edge {
    /// A DT_NEEDED entry, or an import of a DLL.
    Import,
    Delayed,
    /// An export of the DLL lives there.
    Forward,
    /// Opened at run time, as the layout declares.
    Open,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Resolution {
    /// Index into [`Process::loaded`].
    Loaded(usize),
    /// Every machine has it, or the Python that loads an extension module does.
    Platform,
    /// It is left to the user's machine.
    Host,
    /// The file is there but is damaged, which has been reported.
    Damaged,
    Missing,
}

impl<'a, Binary> Process<'a, Binary> {
    pub(super) fn new(path: &'a SitePath, binary: &'a Binary) -> Self {
        let mut process = Self { loaded: Vec::new() };
        process.push(path, binary, None);
        process
    }

    /// Returns its index.
    pub(super) fn push(
        &mut self,
        path: &'a SitePath,
        binary: &'a Binary,
        parent: Option<usize>,
    ) -> usize {
        self.loaded.push(Loaded {
            path,
            binary,
            parent,
            needs: Vec::new(),
        });
        self.loaded.len() - 1
    }

    pub fn root(&self) -> &Loaded<'a, Binary> {
        &self.loaded[0]
    }

    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.loaded.iter().flat_map(|loaded| &loaded.needs)
    }

    /// A loaded binary, then what needed it, and so on up to the root.
    pub(super) fn ancestry(&self, index: usize) -> impl Iterator<Item = &Loaded<'a, Binary>> {
        successors(Some(&self.loaded[index]), |loaded| {
            Some(&self.loaded[loaded.parent?])
        })
    }

    /// `libMIOpen.so.1 -> librocblas.so.4`, from the root down to a loaded binary.
    pub fn chain(&self, index: usize) -> String {
        let ancestry = self.ancestry(index);
        let mut names: Vec<_> = ancestry.map(|loaded| loaded.path.file_name()).collect();
        names.reverse();
        names.join(" -> ")
    }

    /// Each binary after those that it needs, and so the root last. It includes the DLLs that
    /// Windows loads late, because a late load does not look in the registered folders.
    pub fn load_order(&self) -> Vec<SitePath> {
        let needs = |index: usize| {
            self.loaded[index]
                .needs
                .iter()
                .filter_map(|need| match need.resolution {
                    Resolution::Loaded(index) => Some(index),
                    _ => None,
                })
        };
        let order = dependency_order(self.loaded.len(), needs).into_iter();
        order
            .map(|index| self.loaded[index].path.to_owned())
            .collect()
    }
}

/// A depth-first walk from index 0, without recursion because an input can make the chain any length.
fn dependency_order<I: Iterator<Item = usize>>(
    count: usize,
    needs: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; count];
    seen[0] = true;
    let mut stack = vec![(0, needs(0))];
    while let Some((index, pending)) = stack.last_mut() {
        match pending.find(|&need| !seen[need]) {
            Some(need) => {
                seen[need] = true;
                stack.push((need, needs(need)));
            }
            None => {
                order.push(*index);
                stack.pop();
            }
        }
    }
    order
}
