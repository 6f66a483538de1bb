//! The platform tag that each wheel's binaries satisfy, against the one that it claims.

use std::collections::BTreeMap;

use rocwheel_base::finding::Code;
use rocwheel_base::paths::SitePath;
use rocwheel_base::tally::commonest;
use rocwheel_model::layout::{Architecture, Dotted, Manylinux};

use crate::checks::Checker;
use crate::facts::{Facts, HostBinary};
use crate::tree::Package;

/// The oldest glibc that a binary runs on.
struct Floor {
    glibc: Dotted,
    /// The symbol that needs it.
    symbol: String,
}

/// `None` for a tag that no installer on Linux takes.
fn cpu_of(tag: &str) -> Option<&str> {
    let musl = || tag.strip_prefix("musllinux_")?.splitn(3, '_').nth(2);
    let glibc = Manylinux::parse(tag).map(|tag| tag.cpu);
    glibc.or(tag.strip_prefix("linux_")).or_else(musl)
}

impl Checker<'_> {
    pub(super) fn check_platform_tags(&mut self) {
        let (tree, platform) = (self.tree, &self.layout.platform);
        let Some(machine) = self.check_architectures() else {
            return;
        };
        let Some(architecture) = platform.architecture(machine) else {
            let (path, _) = tree.binaries().next().expect("it has a machine");
            let cause = format!("no platform tag is known for ELF machine {machine}");
            return self.add(Code::PlatformTag.at(path, cause, "Add it to a layout's [platform]."));
        };
        let mut needs = BTreeMap::<usize, Dotted>::new();
        for (path, binary) in tree.binaries() {
            let floor = self.floor(path, binary, architecture);
            let package = tree.files[path].package;
            self.check_claims(path, &tree.packages[package], &floor, architecture);
            let need = needs.entry(package).or_insert(floor.glibc.clone());
            *need = floor.glibc.max(need.clone());
        }
        for (package, need) in needs {
            let tag = Manylinux {
                glibc: platform.policy_covering(need),
                cpu: &architecture.name,
            };
            self.report.packages[package].platform_tag = Some(tag.to_string());
        }
    }

    /// Reports the binaries that are not for the commonest machine, and returns that.
    fn check_architectures(&mut self) -> Option<u16> {
        let usual = commonest(
            self.tree
                .binaries()
                .map(|(_, binary)| binary.linkage.machine),
        )?;
        let platform = &self.layout.platform;
        let name = |machine| {
            let known = platform.architecture(machine);
            known.map_or(format!("ELF machine {machine}"), |known| known.name.clone())
        };
        for (path, file) in &self.tree.files {
            let own = match &*file.facts {
                Facts::Host(other) if other.linkage.machine != usual => name(other.linkage.machine),
                Facts::ForeignElf => "a 32-bit or big-endian CPU".to_owned(),
                Facts::Windows(_) => "Windows".to_owned(),
                _ => continue,
            };
            let cause = format!("it is for {own}, but the rest is for {}", name(usual));
            let remedy = "Leave it out, or list it under `opaque` in a layout if it is only data.";
            self.add(Code::MixedArchitectures.at(path, cause, remedy));
        }
        Some(usual)
    }

    fn floor(
        &mut self,
        path: &SitePath,
        binary: &HostBinary,
        architecture: &Architecture,
    ) -> Floor {
        let platform = &self.layout.platform;
        let mut floor = Floor {
            glibc: architecture.oldest.clone(),
            symbol: architecture.name.clone(),
        };
        for (&index, need) in &binary.linkage.version_needs {
            if need.weak || !platform.provides.matches(&need.library) {
                continue;
            }
            let describe = || match binary.linkage.symbol_needing(index) {
                Some(symbol) => format!("{symbol}@{}", need.version),
                None => need.version.clone(),
            };
            let glibc = platform.glibc_for(&need.version).unwrap_or_else(|| {
                let cause = format!(
                    "it needs {}, which no manylinux policy promises",
                    describe()
                );
                let remedy = "Build it on an older system, or tell users what they must have.";
                self.add(Code::PlatformTag.at(path, cause, remedy).as_warning());
                platform.newest_policy()
            });
            if glibc > floor.glibc {
                floor = Floor {
                    glibc,
                    symbol: describe(),
                };
            }
        }
        floor
    }

    fn check_claims(
        &mut self,
        path: &SitePath,
        package: &Package,
        floor: &Floor,
        cpu: &Architecture,
    ) {
        let Floor {
            glibc: needed,
            symbol,
        } = floor;
        for tag in &package.platform_tags {
            let cause = if cpu_of(tag) != Some(&cpu.name) {
                format!(
                    "it is for Linux on {}, but its wheel is tagged {tag}",
                    cpu.name
                )
            } else if Manylinux::parse(tag).is_some_and(|tag| tag.glibc < *needed) {
                format!(
                    "it needs {symbol}, which takes glibc {needed}, but its wheel is tagged {tag}"
                )
            } else {
                continue;
            };
            let remedy =
                "Let rocwheel choose the tag, or build on a system as old as the tag says.";
            self.add(Code::PlatformTag.at(path, cause, remedy));
        }
    }
}
