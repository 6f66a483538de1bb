//! The input's entries, with the wheel that claims each and what its bytes turn out to be.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Result};
use rocwheel_base::read::{ReadAt, is_malformed};
use rocwheel_binary::elf::{Image, Linkage};
use rocwheel_binary::{Format, launcher};
use rocwheel_model::layout::{Claim, Layout, Role};

use super::PlannedFile;
use crate::input::{Entry, Input};

pub(super) struct Catalog<'a> {
    pub layout: &'a Layout,
    /// In overlay order.
    pub entries: Vec<(Entry, Claim<'a>)>,
    pub unlisted: Vec<PathBuf>,
    pub used_rules: HashSet<usize>,
    inspected: RefCell<HashMap<PathBuf, PlannedFile>>,
}

impl<'a> Catalog<'a> {
    pub fn new(input: Input, layout: &'a Layout) -> Self {
        let mut used_rules = HashSet::new();
        let entries = input.entries.into_iter().map(|entry| {
            let (claim, rule) = layout.claim(&entry.path, entry.artifact.as_deref());
            // A wheel has been through the rules, so only the user's own can move its files.
            let is_users = rule.is_some_and(|rule| layout.rules[rule].written_at.is_some());
            let wheel = entry.artifact.as_ref().and_then(|artifact| artifact.wheel);
            let claim = match wheel.filter(|_| !is_users) {
                Some(Role::Device) => Claim::Wheel(Role::Libraries),
                wheel => wheel.map_or(claim, Claim::Wheel),
            };
            used_rules.extend(rule);
            (entry, claim)
        });
        Self {
            layout,
            entries: entries.collect(),
            unlisted: input.unlisted,
            used_rules,
            inspected: RefCell::default(),
        }
    }

    /// Reads a file's headers, once however many families take it.
    pub fn inspect(&self, source: &Source) -> Result<PlannedFile> {
        if let Some(file) = self.inspected.borrow().get(&source.path) {
            return Ok(file.clone());
        }
        let file = inspect(source.clone().into()).at(source.origin())?;
        self.inspected
            .borrow_mut()
            .insert(source.path.clone(), file.clone());
        Ok(file)
    }
}

fn inspect(content: Content) -> io::Result<PlannedFile> {
    let data = content.open()?;
    let format = Format::of(&data)?;
    // An edit would bury a launcher's trailer.
    let is_editable = format == Format::Elf && launcher::target_of(&data)?.is_none();
    let linkage = match is_editable.then(|| read_linkage(&data)) {
        // The checks name the damage.
        Some(Err(error)) if is_malformed(&error) => None,
        linkage => linkage.transpose()?.flatten(),
    };
    Ok(PlannedFile {
        content,
        executable: format.is_executable(),
        linkage: linkage.map(Arc::new),
    })
}

fn read_linkage(data: &dyn ReadAt) -> io::Result<Option<Linkage>> {
    Image::read(data)?.map_or(Ok(None), |image| Linkage::read(&image, data))
}
