//! What TheRock says about the parts of its build.

use serde::Deserialize;

use crate::formats::FORMATS;
use crate::layout::Role;

pub const DIST_INFO: &str = "share/therock/dist_info.json";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Artifact {
    pub name: String,
    pub component: String,
    /// A family or a GPU, less any `:feature`; `None` for `generic`.
    pub target: Option<String>,
    /// Set if it is really a wheel's payload, which stays in that kind of wheel.
    pub wheel: Option<Role>,
}

impl Artifact {
    pub fn parse(folder_name: &str) -> Option<Self> {
        let [name, component, target] = folder_name.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let target = target
            .split(':')
            .next()
            .filter(|&target| target != "generic");
        FORMATS
            .components
            .all
            .iter()
            .any(|known| known == component)
            .then(|| Self {
                name: name.to_owned(),
                component: component.to_owned(),
                target: target.map(str::to_owned),
                wheel: None,
            })
    }

    /// Whether the wheels would not be whole without it.
    pub fn is_shipped(&self) -> bool {
        self.is_needed_at_run_time() || self.component == FORMATS.components.development
    }

    pub fn is_needed_at_run_time(&self) -> bool {
        FORMATS
            .components
            .needed_at_run_time
            .contains(&self.component)
    }
}

/// The GPUs that a `dist_info.json` lists.
pub fn declared_targets(json: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct DistInfo {
        #[serde(default)]
        dist_amdgpu_targets: String,
    }
    let info: DistInfo = serde_json::from_slice(json)?;
    let list = info.dist_amdgpu_targets.to_lowercase();
    let gpus = list
        .split([';', ',', ' '])
        .filter_map(rocwheel_binary::device::gpu_in_name);
    Ok(gpus.map(str::to_owned).collect())
}
