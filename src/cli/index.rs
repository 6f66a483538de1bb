use std::path::PathBuf;

use clap::Args;
use rocwheel_base::error::Result;
use rocwheel_base::text;

use super::output;
use crate::index::publish;

/// Add wheels to a static package index that pip and uv can use from any web server
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel index dist --out site/simple
  pip install --index-url https://example.org/simple 'rocm[libraries]'")]
pub struct Index {
    /// Folders of wheels, or wheels. Separate jobs' folders are merged
    #[arg(required = true, value_name = "DIST")]
    dist: Vec<PathBuf>,

    /// The index, which is created or added to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Index {
    pub fn run(self, json: bool) -> Result<bool> {
        let publication = publish(&self.dist, &self.out)?;
        let is_published = publication.findings.is_empty();
        if json {
            output::json(is_published, &publication);
        } else if is_published {
            let added = text::count(publication.added.len(), "file");
            let (index, unchanged) = (self.out.display(), publication.unchanged.len());
            output::print(&format!(
                "Added {added} to {index}; it had {unchanged} already.\n"
            ));
        } else {
            output::print(&(output::findings(&publication.findings) + "Nothing was published.\n"));
        }
        Ok(is_published)
    }
}
