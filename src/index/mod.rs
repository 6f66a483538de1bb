//! `rocwheel index`: a static package index that any web server or bucket can serve.
//!
//! Every file appears by a rename, and only after all that it refers to. So a reader, or a kill,
//! always finds an index that works.

mod project;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Result};
use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::interrupt;
use rocwheel_model::names;
use rocwheel_wheel::{Staging, Summary};
use serde::Serialize;

use project::{Listing, Project, root_pages};

const LOCK: &str = ".rocwheel-lock";

#[derive(Debug, Default, Serialize)]
pub struct Publication {
    /// File names. None are added if there is a finding.
    pub added: Vec<String>,
    /// Those that the index had already, with the same bytes.
    pub unchanged: Vec<String>,
    pub findings: Vec<Finding>,
}

pub fn publish(dist: &[PathBuf], index: &Path) -> Result<Publication> {
    let summaries = rocwheel_wheel::summaries(dist)?;
    let listings = summaries.par_iter().with_max_len(1).map(|summary| {
        let source = Source::stat(&summary.path).at(&summary.path)?;
        Ok(Listing::new(
            summary,
            source.size,
            Content::from(source).sha256()?,
        ))
    });
    let listings: Vec<_> = listings.collect::<Result<_>>()?;

    // A published name can never be used again, so every hash is checked first.
    let paths = Vec::from_iter(summaries.iter().map(|summary| summary.path.clone()));
    let damage = rocwheel_wheel::damage_in(&paths)?;

    fs::create_dir_all(index).at(index)?;
    let lock = File::create(index.join(LOCK)).at(index)?;
    lock.lock().at(index.join(LOCK))?;
    let mut projects = Project::read_all(index)?;
    let had_selector = projects.contains_key(names::SELECTOR);
    let mut publication = Publication {
        findings: damage,
        ..Publication::default()
    };
    let mut new: BTreeMap<String, Vec<&Summary>> = BTreeMap::new();
    for (summary, listing) in summaries.iter().zip(listings) {
        let name = names::normalized(&summary.identity.name);
        let project = projects
            .entry(name.clone())
            .or_insert_with(|| Project::new(&name));
        let file = listing.filename.clone();
        match project.listing(&file) {
            Some(known) if known.hashes != listing.hashes => {
                publication.findings.push(already_published(summary))
            }
            Some(_) if publication.added.contains(&file) => {}
            Some(_) => publication.unchanged.push(file),
            None => {
                project.add(listing, &summary.identity.version);
                new.entry(name).or_default().push(summary);
                publication.added.push(file);
            }
        }
    }
    publication
        .findings
        .extend(incomplete_releases(&summaries, &projects));
    publication.findings.sort();
    publication.findings.dedup();
    publication.unchanged = Vec::from_iter(BTreeSet::from_iter(publication.unchanged));
    if !publication.findings.is_empty() {
        publication.added.clear();
        return Ok(publication);
    }

    interrupt::catch();
    write_index(index, &summaries, &projects, &new, had_selector)?;
    Ok(publication)
}

/// Writes each project after those that it pins, and so the selector last.
fn write_index(
    index: &Path,
    summaries: &[Summary],
    projects: &BTreeMap<String, Project>,
    new: &BTreeMap<String, Vec<&Summary>>,
    had_selector: bool,
) -> Result<()> {
    // Pages are written for unchanged files too, which finishes the work of a run that was killed.
    let touched = summaries.iter().map(|summary| &summary.identity.name);
    let touched: BTreeSet<_> = touched
        .map(|name| (names::dependency_rank(name), names::normalized(name)))
        .collect();
    let (others, selector): (Vec<_>, Vec<_>) = touched
        .into_iter()
        .map(|(_, name)| name)
        .partition(|name| name != names::SELECTOR);
    let write = |name: &String| {
        let files = new.get(name).map_or(&[][..], Vec::as_slice);
        write_project(&index.join(name), &projects[name], files)
    };
    others.iter().try_for_each(write)?;
    // The root page must not list the selector before the selector has a page.
    let written = projects
        .keys()
        .filter(|name| had_selector || *name != names::SELECTOR);
    write_pages(index, root_pages(written))?;
    selector.iter().try_for_each(write)?;
    if !had_selector {
        write_pages(index, root_pages(projects.keys()))?;
    }
    Ok(())
}

fn incomplete_releases(
    summaries: &[Summary],
    projects: &BTreeMap<String, Project>,
) -> Vec<Finding> {
    let offered: Vec<_> = summaries.iter().map(|summary| &summary.identity).collect();
    let published: Vec<_> = projects.values().flat_map(Project::distributions).collect();
    let mut findings = rocwheel_wheel::unsatisfied_pins(&offered, &Vec::from_iter(&published));
    findings.extend(without_selector(summaries, projects.get(names::SELECTOR)));
    findings
}

/// Without its selector, nothing says whether a release is complete.
fn without_selector(summaries: &[Summary], selector: Option<&Project>) -> Option<Finding> {
    let mut offered = summaries.iter().map(|summary| &summary.identity);
    let lone = offered.find(|each| {
        names::is_rocm(&each.name) && !selector.is_some_and(|own| own.has_version(&each.version))
    })?;
    Some(Code::UnsatisfiedPin.at(
        &lone.file_name,
        format!(
            "neither these files nor the index have {} {}, which lists the release's wheels",
            names::SELECTOR,
            lone.version
        ),
        "Publish the whole release at once: name every job's folder.",
    ))
}

fn already_published(summary: &Summary) -> Finding {
    Code::AlreadyPublished.at(
        summary.path.display(),
        "other bytes have this name already, and lock files and caches would go on naming those",
        "Give the new build a new version, such as a post-release.",
    )
}

fn write_project(folder: &Path, project: &Project, new: &[&Summary]) -> Result<()> {
    let staging = Staging::new(folder)?;
    let mut names = Vec::new();
    for summary in new {
        interrupt::check()?;
        let name = &summary.identity.file_name;
        fs::copy(&summary.path, staging.partial(name)).at(staging.final_path(name))?;
        names.push(name.clone());
        if summary.is_wheel {
            let name = format!("{name}.metadata");
            fs::write(staging.partial(&name), &summary.metadata).at(staging.final_path(&name))?;
            names.push(name);
        }
    }
    interrupt::check()?;
    staging.publish(names.iter().map(String::as_str))?;
    write_pages(folder, project.pages())
}

fn write_pages(folder: &Path, pages: [(&str, String); 2]) -> Result<()> {
    let staging = Staging::new(folder)?;
    for (name, text) in &pages {
        fs::write(staging.partial(name), text).at(staging.final_path(name))?;
    }
    staging.publish(pages.map(|(name, _)| name))
}
