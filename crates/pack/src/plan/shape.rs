//! How a release is cut into distributions, and what each is called.

use rocwheel_base::paths::SitePath;
use rocwheel_model::layout::{Family, Role};
use rocwheel_model::names;

use super::Release;

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Split {
    /// A libraries wheel for each family, kernels included
    #[default]
    Family,
    /// One libraries wheel, and a wheel of kernels for each GPU
    Device,
}

/// What the user asks of the release as a whole.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    /// `None` leaves it to the input.
    pub split: Option<Split>,
    /// Ends the name of each payload folder.
    pub suffix: String,
    pub linux_families: Vec<String>,
    pub windows_families: Vec<String>,
    /// As TheRock does, give each of several families a folder, with a selector and a devel wheel.
    pub as_therock: bool,
    /// Write the selector as a wheel, even where it has a choice to make.
    pub selector_wheel: bool,
}

impl Shape {
    /// Whether Linux and Windows jobs both write this release's selector.
    pub fn spans_platforms(&self) -> bool {
        !self.linux_families.is_empty() && !self.windows_families.is_empty()
    }
}

/// A family that the selector offers.
#[derive(Debug, Clone)]
pub struct Offer {
    pub family: Family,
    /// Its `sys_platform`, if the release has two and only one has this family.
    pub platform: Option<&'static str>,
}

impl Release {
    /// Whether each family has a wheel of this role, with the family in its name.
    pub fn is_per_family(&self, role: Role) -> bool {
        match role {
            Role::Libraries => self.split == Split::Family,
            Role::Devel => {
                self.split == Split::Family && self.offers.len() > 1 && !self.shape.as_therock
            }
            _ => role == Role::Device,
        }
    }

    pub fn has_family_folders(&self) -> bool {
        self.shape.as_therock && self.split == Split::Family && self.built.len() > 1
    }

    pub fn distribution(&self, role: Role, family: Option<&str>) -> String {
        names::distribution(role, family.filter(|_| self.is_per_family(role)))
    }

    /// The folder in site-packages that a wheel's ROCm files go to.
    pub fn payload_dir(&self, role: Role, family: Option<&str>) -> SitePath {
        let host = if role == Role::Device {
            Role::Libraries
        } else {
            role
        };
        SitePath::new(names::payload_dir(&self.distribution(host, family)) + &self.shape.suffix)
    }

    /// The folder of each selector, and the release as it presents it.
    pub fn selectors(&self) -> Vec<(&str, Self)> {
        if !self.has_family_folders() {
            return vec![("", self.clone())];
        }
        let restricted = |family: &Family| Self {
            offers: vec![Offer {
                family: family.clone(),
                platform: None,
            }],
            ..self.clone()
        };
        self.built
            .iter()
            .map(|family| (&*family.name, restricted(family)))
            .collect()
    }
}
