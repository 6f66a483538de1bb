//! `rocm`, the selector: the `rocm_sdk` package, and extras that pin the other distributions.
//!
//! Wheel metadata cannot depend on the GPU. So a release of several families gets an sdist, whose
//! backend narrows the extras that name no family on the user's machine. As a wheel, they mean
//! every family.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use pep440_rs::Version;
use rocwheel_base::read::ReadAt;
use rocwheel_model::frameworks::FRAMEWORKS;
use rocwheel_model::layout::{Family, Layout, Os, Role};
use rocwheel_model::names;
use rocwheel_model::own_files::ADDED_BY_PACKAGER;
use rocwheel_wheel::{
    ConsoleScript, Headers, Licenses, Member, Metadata, Pin, Sdist, Sources, Timestamp, Wheel,
    pins_digest, sources,
};
use serde_json::json;

use crate::plan::{Offer, Release, Split};

const PACKAGE: Sources = sources!["../../../python/rocm_sdk":
    "__init__.py", "__main__.py", "_ctypes_loader.py", "_devel.py", "_devel_wheel.py", "_dist_info.py",
    "_c_entry.py", "_home.py", "_pip.py",
    "_expand.py", "_extension.py", "_families.py", "_llvm.py", "_loader.py", "_manifest.py",
    "_record.py", "_run.py", "py.typed", "report.py",
];
const BACKEND: Sources = sources!["../../../python/selector": "backend.py", "pyproject.toml"];

pub enum Selector {
    Wheel(Wheel),
    Sdist { file_name: String, bytes: Vec<u8> },
}

impl Selector {
    /// What core's stamp records of it.
    pub fn pins(&self, version: &Version) -> io::Result<String> {
        let headers = match self {
            Self::Sdist { bytes, .. } => Headers::parse(Sdist::read(&bytes[..])?.metadata()?)?,
            Self::Wheel(wheel) => {
                let metadata = wheel.members.iter().find(|m| m.path.ends_with("/METADATA"));
                let metadata = &metadata.expect("every wheel has it").content;
                Headers::parse(&metadata.open()?.peek(0, u64::MAX)?)?
            }
        };
        Ok(pins_digest(
            &Vec::from_iter(headers.all("Requires-Dist")),
            version,
        ))
    }
}

pub fn selector(
    release: &Release,
    version: &Version,
    layout: &Layout,
    time: Timestamp,
) -> Selector {
    let summary = "ROCm for Python: selects the wheels for your GPU, loads them and tests them";
    let mut metadata = Metadata::new(names::SELECTOR, version, summary);
    metadata.requires = vec![release.distribution(Role::Core, None)];
    metadata.scripts = vec![ConsoleScript {
        command: "rocm-sdk".into(),
        entry_point: "rocm_sdk.__main__:main".into(),
    }];
    metadata.extras = extras(release);
    metadata.description = description(release);
    metadata.licenses = Licenses::own();
    let mut members = Member::sources("rocm_sdk", PACKAGE);
    members.push(Member::text(
        "rocm_sdk/_release.py",
        release_module(release, version, layout),
    ));
    let wheel = metadata.wheel("any", members);
    if release.shape.selector_wheel || (release.offers.len() < 2 && !release.shape.as_therock) {
        return Selector::Wheel(wheel);
    }
    Selector::Sdist {
        file_name: format!("{}.tar.gz", metadata.stem()),
        bytes: sdist(&metadata, wheel, time).expect("it is all in memory"),
    }
}

fn description(release: &Release) -> String {
    let extras = match release.split {
        _ if release.offers.is_empty() => "",
        Split::Family => "[libraries]",
        Split::Device => "[libraries,device]",
    };
    let families = release.offers.iter().map(|offer| {
        let gpus = offer.family.targets.join(", ");
        format!("- {}: {gpus}\n", offer.family.name)
    });
    let heading = (!release.offers.is_empty()).then(|| "\nGPU families:\n\n".to_owned());
    format!(
        "Name the index that has this release, since others use these names elsewhere:\n\n\
         ```\npip install --index-url URL \"rocm{extras}\"\nrocm-sdk test\n```\n{}",
        String::from_iter(heading.into_iter().chain(families))
    )
}

/// Each is named for the role of the wheels that it pins.
fn extras(release: &Release) -> BTreeMap<String, Vec<Pin>> {
    let has_libraries = !release.offers.is_empty();
    let offered = [
        (Role::Libraries, has_libraries),
        (
            Role::Device,
            has_libraries && release.split == Split::Device,
        ),
        (Role::Devel, release.has_devel),
        (
            Role::Profiler,
            release.has_profiler || release.shape.spans_platforms(),
        ),
    ];
    let mut extras = BTreeMap::<_, Vec<_>>::new();
    for (role, _) in offered.into_iter().filter(|(_, is_offered)| *is_offered) {
        let extra = logical_name(role);
        if !release.is_per_family(role) {
            let platform =
                (role == Role::Profiler && release.shape.spans_platforms()).then_some("linux");
            let distribution = release.distribution(role, None);
            extras.insert(
                extra,
                vec![Pin {
                    distribution,
                    platform,
                }],
            );
            continue;
        }
        for offer in &release.offers {
            let pin = Pin {
                distribution: release.distribution(role, Some(&offer.family.name)),
                platform: offer.platform,
            };
            let own = format!("{extra}-{}", names::normalized(&offer.family.name));
            for extra in [own, format!("{extra}-all"), extra.clone()] {
                extras.entry(extra).or_default().push(pin.clone());
            }
        }
    }
    add_gpu_extras(release, &mut extras);
    extras
}

/// People know their GPU's name, not their release's shape, and an installer only warns of an extra
/// that does not exist. So `libraries-gfx1100` and `device-gfx1100` both bring all that it needs.
fn add_gpu_extras(release: &Release, extras: &mut BTreeMap<String, Vec<Pin>>) {
    let kernels = match release.split {
        Split::Family => Role::Libraries,
        Split::Device => Role::Device,
    };
    let mut roles = vec![(Role::Libraries, kernels), (Role::Device, kernels)];
    if release.has_devel && release.is_per_family(Role::Devel) {
        roles.push((Role::Devel, Role::Devel));
    }
    let gpus = release
        .offers
        .iter()
        .flat_map(|offer| &offer.family.targets);
    for gpu in BTreeSet::from_iter(gpus) {
        for &(named, pinned) in &roles {
            let pin = |(offer, platform): (&Offer, _)| Pin {
                distribution: release.distribution(pinned, Some(&offer.family.name)),
                platform,
            };
            let extra = format!("{}-{}", logical_name(named), names::normalized(gpu));
            extras.insert(extra, serving(release, gpu).into_iter().map(pin).collect());
        }
    }
    if let Some(all) = extras.get("device-all").cloned() {
        extras.insert("libraries-all".to_owned(), all);
    }
}

/// The family that `rocm_sdk` loads for a GPU, and the `sys_platform` if it is so on only one.
fn serving<'a>(release: &'a Release, gpu: &str) -> Vec<(&'a Offer, Option<&'static str>)> {
    let on = |os: Os| {
        let platform = Some(os.in_python());
        let offers = release.offers.iter().filter(|offer| {
            offer.family.has(gpu) && (offer.platform.is_none() || offer.platform == platform)
        });
        let size = |family: &Family| (!names::same(&family.name, gpu), family.targets.len());
        Some((offers.min_by_key(|offer| size(&offer.family))?, platform))
    };
    match [Os::Linux, Os::Windows].map(on) {
        [Some((one, _)), Some((other, _))] if std::ptr::eq(one, other) => vec![(one, None)],
        each => each.into_iter().flatten().collect(),
    }
}

fn logical_name(role: Role) -> String {
    format!("{role:?}").to_lowercase()
}

/// Strings are written as JSON, which Python reads as the same text.
fn release_module(release: &Release, version: &Version, layout: &Layout) -> String {
    let tuple = |items: &[String]| format!("tuple({})", json!(items));
    let dict = |entries: Vec<String>| format!("{{\n{}}}", entries.concat());
    let offered = || release.offers.iter().map(|offer| &offer.family);
    let platforms = release
        .offers
        .iter()
        .filter_map(|offer| Some((&offer.family.name, offer.platform?)));
    let mut packages = BTreeMap::from([("meta".to_owned(), names::SELECTOR.to_owned())]);
    for role in [
        Role::Core,
        Role::Libraries,
        Role::Device,
        Role::Devel,
        Role::Profiler,
    ] {
        packages.insert(
            logical_name(role),
            release.distribution(role, Some("{target_family}")),
        );
    }
    let mut targets: BTreeSet<_> = offered()
        .flat_map(|family| family.targets.clone())
        .collect();
    if targets.is_empty() {
        targets.extend(release.targets.iter().cloned());
    }
    let families = offered()
        .map(|family| format!("    {}: {},\n", json!(family.name), tuple(&family.targets)));
    let libraries = layout.libraries.iter().map(|(name, library)| {
        let pattern = library.linux.to_string();
        format!(
            "    {}: {{\"wheel\": {}, \"optional\": {}, \"linux\": {}, \"windows\": {}}},\n",
            json!(name),
            json!(library.wheel),
            if library.optional { "True" } else { "False" },
            json!(pattern.split(".so").next()),
            json!(library.windows.to_python_glob()),
        )
    });
    format!(
        "\"\"\"What this release holds. Written by rocwheel.\"\"\"\n\n\
         VERSION = {}\nFAMILIES = {}\nPLATFORMS = {}\nSUFFIX = {}\nPACKAGES = {}\nTARGETS = {}\nLIBRARIES = {}\n\
         ADDED_BY_PACKAGER = {}\nLLVM_LIBRARIES = {}\n",
        json!(version.to_string()),
        dict(families.collect()),
        json!(BTreeMap::from_iter(platforms)),
        json!(release.shape.suffix),
        json!(packages),
        tuple(&Vec::from_iter(targets)),
        dict(libraries.collect()),
        json!(ADDED_BY_PACKAGER),
        json!(FRAMEWORKS.llvm_libraries),
    )
}

/// Holds the wheel for every family, unpacked, beside the backend that zips it.
fn sdist(metadata: &Metadata, wheel: Wheel, time: Timestamp) -> io::Result<Vec<u8>> {
    let mut files = BTreeMap::new();
    files.insert("PKG-INFO".to_owned(), metadata.pkg_info().into_bytes());
    // PEP 639 wants each `License-File` at that path below an sdist's top.
    for (path, content) in &metadata.licenses.files {
        files.insert(path.clone(), content.open()?.peek(0, u64::MAX)?);
    }
    for Member { path, content, .. } in Member::sources("", BACKEND) {
        files.insert(path, content.open()?.peek(0, u64::MAX)?);
    }
    for Member { path, content, .. } in wheel.members {
        // Tools that find a .dist-info in an sdist take it for an installed one.
        let path = path.replace(&wheel.dist_info, "dist-info");
        files.insert(format!("wheel/{path}"), content.open()?.peek(0, u64::MAX)?);
    }
    let sbom = wheel
        .sbom
        .to_json(|_| unreachable!("the selector has no binaries"));
    files.insert(
        format!("wheel/dist-info/{}", rocwheel_wheel::sbom::PATH),
        sbom,
    );
    Sdist { files, time }.to_bytes(&metadata.stem())
}
