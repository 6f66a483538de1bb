use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use rocwheel_base::durable;
use rocwheel_base::error::{At, Result};
use rocwheel_base::text;

use super::{InputFlags, index, on_threads, output};
use crate::inspect::{Contents, Inspection};
use crate::subject::Subject;

/// How many of a package's parts get a row each. The rest are summed in one.
const SHOWN: usize = 12;

/// Show what is inside, and where the bytes go by library and GPU
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel inspect dist
  rocwheel inspect dist --html report.html")]
pub struct Inspect {
    /// Anything that `check` takes
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Also write one self-contained page with coverage, sizes, dependencies and findings
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    input: InputFlags,
}

impl Inspect {
    /// It describes and does not judge, so findings do not fail it.
    pub fn run(self, native_module: &Path, json: bool) -> Result<bool> {
        let recipe = self.input.recipe(native_module);
        let inspection = on_threads(self.input.jobs, || {
            let (paths, damage) = index::resolve(&self.paths)?;
            let (subject, report) = Subject::describe(&paths, &recipe, damage)?;
            Ok(Inspection::of(&subject, report))
        })?;
        if let Some(path) = &self.html {
            durable::write(path, inspection.to_html().as_bytes()).at(path)?;
        }
        if json {
            output::json(true, &inspection);
        } else {
            let tables = String::from_iter(inspection.contents.iter().map(table));
            let tally = output::tally(&inspection.report.findings);
            output::print(&format!(
                "{tables}Findings: {tally}; `rocwheel check` lists them.\n"
            ));
        }
        Ok(true)
    }
}

fn table(contents: &Contents) -> String {
    let gpus: BTreeSet<_> = contents
        .parts
        .iter()
        .flat_map(|part| part.by_gpu.keys())
        .collect();
    let size = |size: Option<u64>| {
        size.filter(|&size| size > 0)
            .map_or("-".to_owned(), text::size)
    };
    let row = |name: &str, parts: &[crate::inspect::Part]| {
        let totals = [
            parts.iter().map(|part| part.size).sum(),
            Some(parts.iter().map(|part| part.installed_size).sum()),
        ];
        let by_gpu =
            (gpus.iter()).map(|gpu| Some(parts.iter().filter_map(|p| p.by_gpu.get(*gpu)).sum()));
        let sizes = totals.into_iter().chain(by_gpu).map(size);
        Vec::from_iter([format!("  {name}")].into_iter().chain(sizes))
    };
    let titles = [&contents.package, "Download", "Installed"].into_iter();
    let mut rows = vec![
        titles
            .chain(gpus.iter().map(|gpu| gpu.as_str()))
            .map(String::from)
            .collect(),
    ];
    let (shown, rest) = contents.parts.split_at(contents.parts.len().min(SHOWN));
    rows.extend(shown.chunks(1).map(|part| row(&part[0].name, part)));
    rows.extend((!rest.is_empty()).then(|| row(&format!("{} more", rest.len()), rest)));
    rows.push(row("Total", &contents.parts));
    output::table(&rows) + "\n"
}
