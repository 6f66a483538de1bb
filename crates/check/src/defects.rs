//! Recognises the builds of a public library that the layouts know to be defective.

use std::iter::repeat;

use rocwheel_base::finding::{Code, Finding};
use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::{Defect, Layout};
use rocwheel_model::manifest::Manifest;

use crate::tree::Tree;

pub fn of<'a>(path: &SitePath, tree: &Tree, layout: &'a Layout) -> Vec<&'a Defect> {
    let binary = tree.facts(path).and_then(|facts| facts.any_binary());
    let (Some(name), Some(binary)) = (layout.public_library_at(path), binary) else {
        return Vec::new();
    };
    let known = layout.libraries[name].defects.iter();
    known
        .filter(|defect| binary.mentions_part(&defect.source))
        .filter(|defect| !(binary.mentions.iter()).any(|name| defect.unless.matches(name)))
        .collect()
}

/// Gives the variables of each defective library to it, and to those that link or open it.
pub fn add_variables(manifests: &mut [Manifest], tree: &Tree, layout: &Layout) {
    let libraries = manifests.iter().flat_map(|manifest| &manifest.libraries);
    let defective: Vec<_> = libraries
        .flat_map(|(name, library)| repeat(name.clone()).zip(of(&library.path, tree, layout)))
        .collect();
    for library in manifests.iter_mut().flat_map(|m| m.libraries.values_mut()) {
        let linked = || (library.load_order.iter()).filter_map(|p| layout.public_library_at(p));
        for (name, defect) in &defective {
            if linked().any(|each| each == name || layout.libraries[each].opens.contains(name)) {
                library.variables.extend(defect.variables.clone());
            }
        }
    }
}

pub fn finding(path: &str, defect: &Defect) -> Finding {
    let settings = (defect.variables.iter()).map(|(name, value)| format!("{name}={value}"));
    let remedy = format!(
        "Pack another build of it. Until then programs need {}, which `rocm_sdk` and \
         `rocm-sdk run` set if the manifest records it.",
        Vec::from_iter(settings).join(" ")
    );
    Code::DefectiveLibrary.at(path, &defect.cause, remedy)
}
