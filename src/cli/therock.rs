use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use pep440_rs::Version;
use rocwheel_base::error::{Error, Result};
use rocwheel_base::finding::Waiver;
use rocwheel_pack::plan::Shape;
use rocwheel_wheel::Compression;

use super::build::{parse_suffix, parse_tag, parse_version, run};
use crate::pipeline::Options;
use crate::prepare::Recipe;

const TAG_VARIABLE: &str = "ROCM_SDK_WHEEL_PLATFORM_TAG";

/// `build`, with the flags and defaults of TheRock's build_python_packages.py
#[derive(Args)]
#[command(args_override_self = true, infer_long_args = true)]
#[command(after_help = "ROCM_SDK_WHEEL_PLATFORM_TAG overrides the platform tag.

Example:
  rocwheel therock --artifact-dir build/artifacts --dest-dir packages --version 7.10.0a20251009")]
pub struct TheRock {
    /// The artifacts of a build, unpacked or as archives
    #[arg(long, value_name = "DIR")]
    artifact_dir: PathBuf,

    /// The files go to DIR/dist
    #[arg(long, value_name = "DIR")]
    dest_dir: PathBuf,

    /// The version [default: the artifacts' ROCm version, with .dev0]
    #[arg(long, value_name = "V", default_value = "", hide_default_value = true)]
    version: String,

    /// Appended to the names of the payload folders
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, value_parser = parse_suffix)]
    version_suffix: String,

    /// The families of the release's Linux side, separated by commas or semicolons
    #[arg(long, value_name = "F")]
    linux_amdgpu_families: Option<String>,

    /// The families of its Windows side
    #[arg(long, value_name = "F")]
    windows_amdgpu_families: Option<String>,

    /// Store files in the wheels as they are
    #[arg(long, overrides_with = "wheel_compression")]
    no_wheel_compression: bool,
    #[arg(long, hide = true)]
    wheel_compression: bool,

    /// Plan and check, but write nothing
    #[arg(long, overrides_with = "build_packages")]
    no_build_packages: bool,
    #[arg(long, hide = true)]
    build_packages: bool,

    /// Has no effect: the wheel compresses its tar
    #[arg(long, overrides_with = "no_devel_tarball_compression")]
    devel_tarball_compression: bool,
    #[arg(long, hide = true)]
    no_devel_tarball_compression: bool,

    /// Accept a finding, as `build` does
    #[arg(long = "allow", value_name = "CODE[:GLOB]")]
    waivers: Vec<Waiver>,

    /// A rocwheel wheel for the artifacts' platform, as for `build`
    #[arg(long = "runtime", value_name = "WHEEL")]
    runtimes: Vec<PathBuf>,

    /// A layout, as for `build`
    #[arg(long, value_name = "NAME|FILE")]
    layout: Option<String>,
}

impl TheRock {
    pub fn run(self, native_module: &Path, json: bool) -> Result<bool> {
        if self.devel_tarball_compression {
            note(
                "--devel-tarball-compression has no effect. The tar is streamed into the wheel, \
                 which compresses it, and a plain one is quicker to expand.",
            );
        }
        if self.no_build_packages {
            note(
                "--no-build-packages writes nothing, because rocwheel stages no package folders. \
                 The artifacts are still checked.",
            );
        }
        let version = self.version()?;
        let recipe = Recipe {
            platform_tag: platform_tag()?,
            shape: Shape {
                split: None,
                suffix: self.version_suffix,
                linux_families: list(self.linux_amdgpu_families),
                windows_families: list(self.windows_amdgpu_families),
                as_therock: true,
                selector_wheel: false,
            },
            keep_all_targets: true,
            runtimes: self.runtimes,
            waivers: self.waivers,
            layout: self.layout,
            native_module: native_module.to_owned(),
            writes_wheels: true,
            ..Recipe::default()
        };
        let options = Options {
            version,
            recipe,
            inputs: vec![self.artifact_dir],
            out: self.dest_dir.join("dist"),
            compression: match self.no_wheel_compression {
                true => Compression::None,
                false => Compression::Default,
            },
            dry_run: self.no_build_packages,
        };
        run(&options, None, json)
    }

    /// Workflows pass an empty string for what they do not set.
    fn version(&self) -> Result<Option<Version>> {
        let given = Some(self.version.trim()).filter(|text| !text.is_empty());
        let version = given.map(parse_version).transpose();
        version.map_err(|expected| Error::new("--version", expected, "Correct it."))
    }
}

fn list(families: Option<String>) -> Vec<String> {
    Vec::from_iter(families.filter(|text| text.contains(char::is_alphanumeric)))
}

fn platform_tag() -> Result<Option<String>> {
    let given = env::var(TAG_VARIABLE).ok().filter(|text| !text.is_empty());
    let tag = given.as_deref().map(parse_tag).transpose();
    tag.map_err(|expected| Error::new(TAG_VARIABLE, expected, "Correct or unset it."))
}

fn note(text: &str) {
    let _ = writeln!(io::stderr(), "note: {text}");
}
