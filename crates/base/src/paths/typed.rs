//! Paths that know what they are relative to.
//!
//! They sort as text does, which is the order of a wheel's members. `relative-path` sorts by
//! component, and has one type for every root.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::text;

/// A path in an install prefix. It is what a layout's patterns match.
pub type PrefixPath = TreePath<Prefix>;
/// A path in site-packages. It is what trees and manifests hold.
pub type SitePath = TreePath<SitePackages>;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefix;
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SitePackages;

/// The default is the root itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TreePath<Root>(String, #[serde(skip)] PhantomData<Root>);

impl<Root: Ord> TreePath<Root> {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into(), PhantomData)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        text::file_name(self)
    }

    pub fn parent(&self) -> Self {
        Self::new(text::parent(self))
    }

    pub fn join(&self, name: &str) -> Self {
        Self::new(text::join(self, name))
    }

    /// Follows a path that may have `..` in it from this folder. `None` if it leaves the root.
    pub fn resolve(&self, relative: &str) -> Option<Self> {
        text::resolve(self, relative).map(Self::new)
    }

    /// Like [`resolve`](Self::resolve), but as for the OS, `..` can only leave a folder that exists.
    pub fn follow<T>(&self, relative: &str, files: &BTreeMap<Self, T>) -> Option<Self> {
        let exists = |folder: &str| Self::new(folder).is_folder_in(files);
        text::follow(self, relative, exists).map(Self::new)
    }

    /// What is left of this path below `folder`.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        text::below(folder, self)
    }

    /// The entries of `files` that lie below this folder, at any depth.
    pub fn contents<'a, T>(
        &self,
        files: &'a BTreeMap<Self, T>,
    ) -> impl Iterator<Item = (&'a Self, &'a T)> + use<'a, Root, T> {
        let start = self.join("");
        files
            .range(&start..)
            .take_while(move |(path, _)| path.starts_with(start.as_str()))
    }

    /// Follows the links in this path, those to folders included. `None` for a loop.
    pub fn through_links<'a>(&self, target_of: impl Fn(&Self) -> Option<&'a str>) -> Option<Self> {
        text::through_links(self, |path| target_of(&Self::new(path))).map(Self::new)
    }

    pub fn is_folder_in<T>(&self, files: &BTreeMap<Self, T>) -> bool {
        self.contents(files).next().is_some()
    }
}

impl SitePath {
    /// A wheel's folder in site-packages is an install prefix, so this is the path less that folder.
    pub fn in_prefix(&self) -> PrefixPath {
        PrefixPath::new(self.split_once('/').map_or(self.as_str(), |(_, rest)| rest))
    }

    pub fn on_disk(&self, site_packages: &Path) -> PathBuf {
        site_packages.join(self.as_str())
    }
}

impl<Root> Deref for TreePath<Root> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<Root> fmt::Display for TreePath<Root> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_holds_what_is_below_it_and_not_its_namesakes() {
        let files = ["a/lib", "a/lib-x/f", "a/lib/f", "a/lib/g/h", "a/lib64/f"];
        let files = BTreeMap::from(files.map(|path| (SitePath::new(path), ())));
        let inside = SitePath::new("a/lib")
            .contents(&files)
            .map(|(path, _)| path.in_prefix());
        assert_eq!(
            Vec::from_iter(inside),
            ["lib/f", "lib/g/h"].map(PrefixPath::new)
        );
    }
}
