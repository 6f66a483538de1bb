//! The tree of the ROCm wheels that are installed in an environment.
//!
//! It holds what is on disk, not what RECORD says: people copy kernels in by hand, and the
//! libraries will use them.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use rocwheel_base::content::{Content, Source};
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::{Layout, Role};
use rocwheel_model::names;
use rocwheel_model::own_files::DEVEL_TAR;
use rocwheel_wheel::cache::Cache;
use rocwheel_wheel::environment::{Distribution, distributions};
use rocwheel_wheel::pip::Pip;
use walkdir::WalkDir;

use super::skew::{self, Installed};
use super::{File, Origin, Package, Tree};
use crate::facts::{DevelRoot, Facts};

/// In a devel root that `rocm_sdk._devel` has unpacked.
const DEVEL_MARK: &str = "/.rocwheel/links";

impl Tree {
    pub fn of_environment(site: &Path, layout: &mut Layout) -> Result<Self> {
        let mut installed = distributions(site)?;
        let pip = Pip::of(site, &installed);
        installed.retain(|distribution| names::is_rocm(&distribution.name));
        if installed.is_empty() {
            let remedy = "Install rocm[libraries] there, or name another environment.";
            return Err(Error::new(site.display(), "it has no ROCm wheels", remedy));
        }
        if let Some(target) = installed.iter().find_map(lost_link_target) {
            let cause = format!("its wheels are links to files that are gone, such as {target:?}");
            let pins = installed.iter().map(Distribution::pin);
            return Err(Error::new(site.display(), cause, pip.reinstall(pins)));
        }
        let mut tree = Self {
            origin: Origin::Installed {
                site_packages: std::path::absolute(site).at(site)?,
            },
            ..Self::default()
        };
        let mut owners = HashMap::new();
        let (mut wheels, mut roots, mut unsound) = (Vec::new(), Vec::new(), Vec::new());
        for distribution in &installed {
            let metadata = distribution.headers("METADATA")?;
            let name = metadata.first("Name").unwrap_or(&distribution.name);
            let version = metadata.first("Version").unwrap_or(&distribution.version);
            let files = distribution.files()?;
            let mut damage = Vec::new();
            for file in files.iter().filter(|file| !file.path.ends_with(".pyc")) {
                let problem = match (fs::metadata(site.join(&file.path)), file.size) {
                    // Scripts lie outside, and `pip install --target` records them wrongly.
                    _ if file.path.starts_with("..") => continue,
                    // Expanding devel deletes its tar, and its links go with either of two wheels.
                    (_, None)
                        if names::is_devel_root(&file.path) || file.path.ends_with(DEVEL_TAR) =>
                    {
                        continue;
                    }
                    (Err(error), _) => format!("{name} installed it, but: {error}"),
                    (Ok(now), Some(size)) if now.is_file() && now.len() != size => {
                        let cause = format!("it has {} bytes; {name} installed {size}", now.len());
                        damage.push(Code::BadRecord.at(&file.path, cause, "").as_warning());
                        continue;
                    }
                    _ => continue,
                };
                damage.push(Code::MissingFile.at(&file.path, problem, ""));
            }
            if !names::same(name, names::SELECTOR) {
                let tags = distribution.headers("WHEEL")?.platform_tags();
                let paths = files.iter().map(|file| file.path.as_str());
                tree.packages
                    .push(Package::built(name, version, tags, paths));
                let index = tree.packages.len() - 1;
                if tree.packages[index].role == Role::Devel {
                    let paths = files
                        .iter()
                        .filter_map(|file| file.path.strip_suffix(DEVEL_MARK));
                    roots.extend(paths.map(|dir| (index, SitePath::new(dir))));
                }
                owners.extend(files.iter().map(|file| (file.path.clone(), index)));
            }
            wheels.push(Installed {
                name: name.to_owned(),
                version: version.to_owned(),
                is_damaged: !damage.is_empty(),
                metadata,
                files,
            });
            unsound.extend(damage);
        }

        let mut contents = BTreeMap::new();
        // A folder's own package goes last, so that it owns what no RECORD lists.
        let mut packages: Vec<_> = tree.packages.iter().enumerate().collect();
        packages.sort_by_key(|(_, package)| package.role != Role::Device);
        for (index, package) in packages {
            for (path, content) in on_disk(site, &package.dir) {
                let owner = owners.get(path.as_str()).copied().unwrap_or(index);
                contents.insert(path, (owner, content));
            }
        }
        let files = contents.iter();
        let files: Vec<_> = (files.map(|(path, (owner, c))| (*owner, path, c))).collect();
        tree.add_contents(&files, layout, &Cache::default())?;
        for (package, dir) in roots {
            if site.join(format!("{dir}{DEVEL_MARK}")).exists() {
                let facts = Facts::Devel(Box::new(DevelRoot::read_folder(site, &dir)?)).into();
                tree.files.insert(dir, File::of(package, 0, facts));
            }
        }
        tree.identify(layout)?;

        let (skewed, change) = skew::judge(&wheels, &tree.packages);
        unsound.extend(skewed);
        let remedy = pip.remedy(&change);
        for finding in &mut unsound {
            finding.remedy.clone_from(&remedy);
        }
        tree.findings.extend(unsound);
        Ok(tree)
    }
}

/// uv can install symbolic links into its cache, which may then be cleaned or left out of an image.
fn lost_link_target(distribution: &Distribution) -> Option<PathBuf> {
    let link = distribution.dist_info.join("METADATA");
    fs::read_link(&link).ok().filter(|_| !link.exists())
}

/// The files in a package's folder, and its empty folders: one of those can hide kernels.
fn on_disk(site: &Path, dir: &SitePath) -> impl Iterator<Item = (SitePath, Content)> {
    let entries = WalkDir::new(dir.on_disk(site)).into_iter().flatten();
    entries.filter_map(move |entry| {
        let path = entry
            .path()
            .strip_prefix(site)
            .ok()?
            .to_str()?
            .replace('\\', "/");
        let path = SitePath::new(path);
        let metadata = fs::metadata(entry.path()).ok()?;
        if metadata.is_file() {
            return Some((path, Source::new(entry.into_path(), &metadata).into()));
        }
        let is_empty = fs::read_dir(entry.path()).ok()?.next().is_none();
        is_empty.then(|| (path.join(""), Content::literal("")))
    })
}
