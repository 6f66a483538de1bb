use std::path::PathBuf;

use clap::Args;
use pep440_rs::Version;
use rocwheel_base::error::Result;
use rocwheel_base::text;

use super::build::parse_version;
use super::output;
use crate::promote::promote;

/// Turn a tested release candidate into the release; only versions and pins change
#[derive(Args)]
#[command(after_help = "Example:
  rocwheel promote candidate --version 7.0.0 --out dist")]
pub struct Promote {
    /// The candidate: a folder of wheels that rocwheel built, or the wheels
    #[arg(required = true, value_name = "DIST")]
    dist: Vec<PathBuf>,

    /// The release's version (PEP 440)
    #[arg(long, value_name = "V", value_parser = parse_version)]
    version: Version,

    /// Where the release's wheels go
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Promote {
    pub fn run(self, json: bool) -> Result<bool> {
        let promotion = promote(&self.dist, &self.version, &self.out)?;
        if json {
            output::json(true, &promotion);
        } else {
            let rows = promotion
                .wheels
                .iter()
                .map(|w| vec![w.file.clone(), text::size(w.size)]);
            let (table, out) = (output::table(&Vec::from_iter(rows)), self.out.display());
            output::print(&format!(
                "{}{table}\nPromoted {} to {} in {out}.\n",
                output::findings(&promotion.findings),
                promotion.from,
                promotion.version
            ));
        }
        Ok(true)
    }
}
