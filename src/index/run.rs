//! What one run does while it has the index locked. It decides everything before it writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::Code;
use rocwheel_base::{interrupt, temporary};
use rocwheel_model::names;

use super::audit::{self, Promised, State};
use super::changes::{self, Changes, Supply};
use super::entry::Entry;
use super::offer::Offer;
use super::project::{self, JSON_PAGE, Pages, Project, Projects};
use super::{Destination, Publication, completeness, record};

pub(super) struct Run<'a> {
    destination: &'a Destination,
    /// As they will be.
    projects: Projects,
    /// The names of those that were there before.
    old_projects: BTreeSet<String>,
    /// The names of those with a new or changed entry.
    changed_projects: BTreeSet<String>,
    /// The path and SHA-256 of each file that the pages promised before.
    promised: BTreeSet<(PathBuf, String)>,
    /// What the offers can write, by path.
    supplies: BTreeMap<PathBuf, Supply>,
    changes: Changes,
    publication: Publication,
}

impl<'a> Run<'a> {
    pub fn start(destination: &'a Destination, publication: Publication) -> Result<Self> {
        let projects = project::read_all(&destination.index)?;
        let mut promised = BTreeSet::new();
        for (name, project) in &projects {
            for listing in &project.files {
                if let Some(folder) = destination.folder_of(name, listing) {
                    let files = listing.files();
                    promised.extend(files.map(|(name, hash)| (folder.join(name), hash.to_owned())));
                }
            }
        }
        Ok(Self {
            destination,
            old_projects: projects.keys().cloned().collect(),
            changed_projects: BTreeSet::new(),
            projects,
            promised,
            supplies: BTreeMap::new(),
            changes: Changes::default(),
            publication,
        })
    }

    /// Puts the offers in the pages.
    pub fn enter_all(&mut self, offers: &[Offer]) -> Result<()> {
        offers.iter().try_for_each(|offer| self.enter(offer))?;
        let findings = &mut self.publication.findings;
        let mut faults = completeness::faults(offers, &self.projects);
        // Of a rebuild under a published version, it goes without saying that it is another build.
        if findings.iter().any(|it| it.code == Code::AlreadyPublished) {
            faults.retain(|fault| fault.code != Code::MixedBuilds);
        }
        findings.extend(faults);
        Ok(())
    }

    fn enter(&mut self, offer: &Offer) -> Result<()> {
        let (identity, report) = (&offer.summary.identity, &mut self.publication);
        let name = names::normalized(&identity.name);
        let project = (self.projects.entry(name.clone())).or_insert_with(|| Project::new(&name));
        let known = project.listing(offer.file_name());
        let entry = Entry::of(offer, &name, known, self.destination)?;
        let listing = entry.listing;
        let is_taken = match (known, &self.destination.files) {
            (Some(known), _) => known.hashes.sha256 != offer.sha256,
            // That folder may serve other indexes too.
            (None, Some(files)) => {
                State::of(&files.join(&listing.filename), &offer.sha256)? == State::Damaged
            }
            (None, None) => false,
        };
        if is_taken {
            report.findings.push(Code::AlreadyPublished.at(
                offer.summary.path.display(),
                "other bytes have this name already, and lock files and caches would go on naming those",
                "Give the new build a new version, such as a post-release.",
            ));
        }
        if is_taken && known.is_some() {
            return Ok(());
        }

        let list = match known {
            None => &mut report.added,
            Some(known) if known.url != listing.url => &mut report.moved,
            Some(_) => &mut report.unchanged,
        };
        list.push(listing.filename.clone());
        let new = (listing.signatures.iter())
            .filter(|&(suffix, hash)| known.and_then(|it| it.signatures.get(suffix)) != Some(hash));
        let new: Vec<_> = new.map(|(suffix, _)| listing.companion(suffix)).collect();
        if !new.is_empty() || known.is_none_or(|known| known.url != listing.url) {
            self.changed_projects.insert(name);
        }
        report.signatures.extend(new);
        report.findings.extend(entry.findings);
        if let Some(folder) = entry.folder {
            let supplies = entry.supplies.into_iter();
            (self.supplies).extend(supplies.map(|(name, supply)| (folder.join(name), supply)));
        }
        project.put(listing, &identity.version);
        Ok(())
    }

    /// Reports the signs that the pages have lost something, before they are written again.
    pub fn audit_record(&mut self, offers: &[Offer]) -> Result<()> {
        let findings = &mut self.publication.findings;
        for folder in project::folders_in(&self.destination.index)? {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let project = self.projects.get(&*name);
            findings.extend(record::unlisted_files(&folder, project));
            if let Some(project) = project {
                let listings = project.files.iter();
                findings.extend(listings.filter_map(|it| record::astray_link(&folder, it)));
                findings.extend(record::dropped_links(&folder, project, offers));
            }
        }
        Ok(())
    }

    /// Returns the files that need no writing.
    pub fn plan_files(&mut self) -> Result<Vec<Promised>> {
        let files = audit::all(&self.projects, self.destination)?;
        let (whole, wanting): (Vec<_>, _) =
            files.into_iter().partition(|f| f.state == State::Whole);
        let report = &mut self.publication;
        for file in wanting {
            let path = file.path();
            let shown = path.display().to_string();
            match self.supplies.remove(&path).or(file.spare) {
                Some(supply) => {
                    self.changes.write(&file.folder, &file.name, supply);
                    if self.promised.contains(&(path, file.sha256)) {
                        report.unchanged.retain(|name| *name != file.name);
                        report.mended.push(shown);
                    }
                }
                None if file.state == State::Absent => report.absent.push(shown),
                None => report.findings.push(Code::DamagedIndex.at(
                    shown,
                    "it does not have the hash that its page gives, and no file named here has",
                    "Name the original too, to mend it. If there is none, remove its entry from index.json.",
                )),
            }
        }
        Ok(whole)
    }

    /// Each project comes after those that it pins, and so the selector last.
    pub fn plan_pages(&mut self) -> Result<()> {
        let index = &self.destination.index;
        let mut folders = Vec::from_iter(self.projects.iter().map(|(name, project)| {
            let is_news = self.changed_projects.contains(name);
            let rank = names::dependency_rank(name);
            (rank, index.join(name), project.pages(), is_news)
        }));
        folders.sort_by_key(|&(rank, ..)| rank);
        // The root page must not list the selector before the selector has a page.
        let root_place = folders.len() - usize::from(self.old_projects.contains(names::SELECTOR));
        let is_news = self.old_projects.len() != self.projects.len();
        let root = (
            0,
            index.clone(),
            project::root_pages(&self.projects),
            is_news,
        );
        folders.insert(root_place, root);
        (folders.into_iter())
            .try_for_each(|(_, folder, pages, is_news)| self.plan_folder(&folder, pages, is_news))
    }

    fn plan_folder(&mut self, folder: &Path, pages: Pages, is_news: bool) -> Result<()> {
        project::hold_to_limit(folder, &pages)?;
        for (name, text) in pages {
            let (path, bytes) = (folder.join(name), text.into_bytes());
            let is_same_size = path
                .metadata()
                .is_ok_and(|it| it.len() == bytes.len() as u64);
            if !is_same_size || fs::read(&path).at(&path)? != bytes {
                self.changes.write(folder, name, Supply::Bytes(bytes));
                if !is_news {
                    self.publication.mended.push(path.display().to_string());
                }
            }
        }
        Ok(())
    }

    pub fn finish(self, whole: &[Promised]) -> Result<Publication> {
        let Destination { index, files, .. } = self.destination;
        let folders = project::folders_in(index)?.into_iter();
        for folder in folders.chain([index.clone()]).chain(files.clone()) {
            temporary::remove_abandoned(&folder);
        }
        let mut publication = self.publication;
        publication.findings.sort();
        publication.findings.dedup();
        if !publication.is_published() {
            return Ok(Publication {
                findings: publication.findings,
                ..Publication::default()
            });
        }

        interrupt::catch();
        self.changes.apply()?;
        for file in whole {
            if changes::share_like(&index.join(&file.project).join(JSON_PAGE), &file.path())? {
                publication.mended.push(file.path().display().to_string());
            }
        }
        publication.unchanged.sort();
        publication.mended.sort();
        Ok(publication)
    }
}
