use std::path::{Path, PathBuf};

use clap::Args;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::text;
use rocwheel_model::layout::Layout;
use serde_json::json;

use super::output;
use crate::prepare::Recipe;

/// List the GPU families, and the GPUs that can each be a family of one
#[derive(Args)]
#[command(after_help = "Examples:
  rocwheel families
  rocwheel families build/artifacts --json")]
pub struct Families {
    /// List only the families that `build` finds in these artifacts
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// A built-in layout, or a TOML file of your own
    #[arg(long, value_name = "NAME|FILE")]
    layout: Option<String>,
}

impl Families {
    pub fn run(self, native_module: &Path, json: bool) -> Result<bool> {
        let mut layout = Layout::load(self.layout.as_deref())?;
        let families: Vec<_> = match self.inputs[..] {
            [] => layout.families().collect(),
            _ => {
                let recipe = Recipe {
                    layout: self.layout.clone(),
                    native_module: native_module.to_owned(),
                    ..Recipe::default()
                };
                let input = recipe.scan(&self.inputs, None, &mut layout)?;
                let planned = recipe.plan(input, &layout);
                planned.map_err(without_the_flag)?.release.built
            }
        };
        let is_listed = |gpu: &str| self.inputs.is_empty() || families.iter().any(|f| f.has(gpu));
        let gpus = layout.gpus.gpus.iter().filter(|(name, _)| is_listed(name));
        if json {
            let gpus = gpus.map(|(name, gpu)| {
                json!({"name": name, "product": gpu.product, "excluded": gpu.excluded})
            });
            output::json(
                true,
                &json!({"families": families, "gpus": Vec::from_iter(gpus)}),
            );
            return Ok(true);
        }
        let mut family_rows = vec![vec!["Family".to_owned(), "GPUs".to_owned()]];
        family_rows.extend(
            families
                .iter()
                .map(|f| vec![f.name.to_string(), f.targets.join(" ")]),
        );
        let mut gpu_rows = vec![
            ["GPU", "Products", "Not built upstream"]
                .map(String::from)
                .to_vec(),
        ];
        gpu_rows.extend(
            gpus.map(|(name, gpu)| {
                vec![name.clone(), gpu.product.clone(), text::list(&gpu.excluded)]
            }),
        );
        output::print(&format!(
            "{}\n{}",
            output::table(&family_rows),
            output::table(&gpu_rows)
        ));
        Ok(true)
    }
}

/// A prefix names no family, and the usual remedy is a flag that this command lacks.
fn without_the_flag(error: Error) -> Error {
    match error {
        Error::NoFamily { cause, .. } => {
            let remedy = "Only artifacts name families. Give `rocwheel build` a --family.";
            Error::new("INPUT", cause, remedy)
        }
        other => other,
    }
}
