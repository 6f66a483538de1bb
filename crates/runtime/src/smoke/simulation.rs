//! What the simulator adds to the smoke test's results.

use rocwheel_base::finding::{Code, Finding};
use serde::Serialize;
pub use simulator_protocol::{Launch, Level};

/// What the simulator adds to a check.
#[derive(Debug, Clone, Serialize)]
pub struct Simulated {
    /// That of its lowest launch.
    pub level: Option<Level>,
    pub launches: Vec<Launch>,
    /// Requests to the driver that failed for want of a model, and that the runtime did without.
    pub unmodelled: Vec<String>,
}

impl Simulated {
    pub fn reason(&self) -> Option<&str> {
        self.launches
            .iter()
            .find_map(|launch| launch.reason.as_deref())
    }
}

pub fn unchecked(file: &str, cause: String) -> Finding {
    let remedy = "Run `rocm-sdk test` on a real GPU.";
    Code::UncheckedSimulation.at(file, cause, remedy)
}
