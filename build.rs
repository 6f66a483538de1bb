//! Builds the launcher and the GPU simulator, which ship as files beside the extension module.
//!
//! Cargo cannot yet depend on another crate's binary, so this runs Cargo again. maturin then takes
//! the files from `OUT_DIR`, as pyproject.toml tells it to.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const SIMULATOR: &str = "librocwheel_simulator.so";
/// What the launcher and the simulator are made from. A change elsewhere does not rebuild them.
const SHIPPED_SOURCES: &[&str] = &[
    "Cargo.lock",
    "crates/base/src/read.rs",
    "crates/binary/src/device",
    "crates/interpreter/opcodes",
    "crates/interpreter/src",
    "crates/launcher",
    "crates/simulator",
    "crates/simulator-protocol",
    "layouts/gpus.toml",
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn main() {
    for input in SHIPPED_SOURCES {
        println!("cargo::rerun-if-changed={input}");
    }
    if !cfg!(feature = "wheel") {
        return;
    }
    let os = variable("CARGO_CFG_TARGET_OS");
    let extension = if os == "windows" { ".exe" } else { "" };
    let profile = variable("PROFILE");
    let small = if profile == "release" {
        "launcher"
    } else {
        &profile
    };
    ship(
        "launcher",
        small,
        &format!("rocwheel-launcher{extension}"),
        "launcher.bin",
    );
    if os == "linux" {
        ship("simulator", &profile, SIMULATOR, SIMULATOR);
    }
}

/// Builds a member of crates/ with a profile, and puts its `file` in `OUT_DIR` as `name`.
fn ship(member: &str, profile: &str, file: &str, name: &str) {
    let (target, out) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    // The outer build holds the lock on its own folder. One beside `OUT_DIR` is shared by all
    // builds of this profile.
    let folder = out.join("../..").join(member);
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--target", &target])
        .arg(format!("--package=rocwheel-{member}"))
        .args((profile != "debug").then(|| format!("--profile={profile}")))
        .arg("--target-dir")
        .arg(&folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo starts");
    assert!(status.success(), "the {member} did not build");
    let built = folder.join(target).join(profile).join(file);
    fs::copy(built, out.join(name)).expect("the file is where Cargo puts it");
}
