//! Which system an input is for. Its binaries say so, not the machine that rocwheel runs on.

use rocwheel_base::content::Content;
use rocwheel_base::error::{At, Error, Result};
use rocwheel_base::paths;
use rocwheel_base::tally::commonest;
use rocwheel_binary::Target;
use rocwheel_model::layout::Layout;

use super::{Entry, Input};

impl Input {
    /// `layout` as it applies to this input's system. One that the user has `named` must suit it.
    pub fn layout(&self, layout: &Layout, named: Option<&str>) -> Result<Layout> {
        let os = self.target(layout)?.map_or(layout.os, |target| target.os);
        if let Some(name) = named.filter(|_| os != layout.os) {
            let cause = format!(
                "this layout is for {}, but the input is for {os}",
                layout.os
            );
            let parent = os.to_string().to_lowercase();
            let remedy = format!("Leave --layout out, or give one with extends = \"{parent}\".");
            return Err(Error::new(name, cause, remedy));
        }
        Ok(layout.on(os).into_owned())
    }

    /// What most of its public libraries, or else of its binaries, are for; `None` if it has none.
    pub fn target(&self, layout: &Layout) -> Result<Option<Target>> {
        let mut targets = Vec::new();
        // A shared tree may have more of another system's binaries than of its own, Wine's for one.
        let is_public = |entry: &&Entry| {
            let name = paths::file_name(&entry.path);
            let mut libraries = layout.libraries.values();
            entry.source().is_some()
                && libraries.any(|each| each.linux.matches(name) || each.windows.matches(name))
        };
        let mut samples: Vec<_> = self.entries.iter().filter(is_public).collect();
        if samples.is_empty() {
            samples.extend(&self.entries);
        }
        for entry in samples {
            let name = paths::file_name(&entry.path).to_lowercase();
            let mut extensions = name.split('.').skip(1);
            if extensions.any(|extension| ["so", "dll", "exe"].contains(&extension))
                && !layout.opaque.matches(&entry.path)
                && let Some(source) = entry.source()
            {
                let content = Content::from(source.clone());
                let target = content.open().and_then(|data| Target::of(&data));
                targets.extend(target.at(&entry.origin)?);
            }
        }
        Ok(commonest(targets))
    }
}
