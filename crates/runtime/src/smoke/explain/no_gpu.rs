//! Why HIP lists no GPU.

use rocwheel_base::finding::{Code, Finding};

use super::{variables, windows, wsl};
use rocwheel_binary::device::TargetId;

use crate::smoke::context::Context;
use crate::smoke::machine::{AMD, DeviceFile, Machine};

/// Checks the hardware, the driver, the device files and the masks, and blames the first that fails.
pub fn explain(context: &Context, hip_version: Option<&str>) -> Finding {
    let machine = &context.machine;
    if cfg!(windows) {
        return windows::why_no_gpu(machine).unwrap_or_else(|| no_hardware(machine));
    }
    let card = machine.amd_card();
    if machine.wsl {
        return wsl::why_no_gpu(context, hip_version);
    }
    if card.is_none() && machine.nodes().is_empty() {
        return variables::hiding_mask(machine)
            .filter(|_| machine.kfd == DeviceFile::Usable)
            .unwrap_or_else(|| no_hardware(machine));
    }
    if let Some(card) =
        card.filter(|card| machine.nodes().is_empty() && card.driver.as_deref() != Some("amdgpu"))
    {
        let cause = match &card.driver {
            Some(driver) => format!("the AMD GPU is bound to {driver}, not to the amdgpu driver"),
            None if machine.amdgpu_loaded => {
                "the amdgpu driver did not take the AMD GPU".to_owned()
            }
            None => "the amdgpu driver is not loaded".to_owned(),
        };
        let remedy = "Run `sudo modprobe amdgpu` and read `sudo dmesg`; a new GPU needs a new kernel and firmware.";
        return Code::NoDriver.at(format!("PCI {}", card.address), cause, remedy);
    }
    let renders = machine
        .nodes()
        .iter()
        .map(|node| (node.render_path.as_str(), node.render));
    let renders = renders.filter(|_| {
        machine
            .nodes()
            .iter()
            .all(|node| node.render != DeviceFile::Usable)
    });
    let mut files = [("/dev/kfd", machine.kfd)].into_iter().chain(renders);
    match files.find(|(_, state)| *state != DeviceFile::Usable) {
        Some((path, DeviceFile::Denied)) => Code::DevicePermission.at(
            path,
            format!("this user may not open {path}"),
            "Run `sudo usermod -aG render,video $USER` and log in again; give a container `--group-add` with the file's group number.",
        ),
        Some((path, _)) => Code::NoDeviceNode.at(
            path,
            format!("there is an AMD GPU, but no {path}"),
            "Start a container with `--device=/dev/kfd --device=/dev/dri`; outside one, use a kernel built with HSA_AMD.",
        ),
        None => variables::hiding_mask(machine).unwrap_or_else(|| unused_by_hip(machine)),
    }
}

fn no_hardware(machine: &Machine) -> Finding {
    let too_old = machine.cards.iter().find(|card| card.vendor == AMD);
    let remedy =
        "Use a machine with a supported AMD GPU, or pass --no-gpu to test the install alone.";
    match too_old.and_then(|card| Some((card, card.why_unusable()?))) {
        Some((card, cause)) => {
            Code::UnsupportedGpu.at(format!("PCI {}", card.address), cause, remedy)
        }
        None => Code::NoGpu.at("this machine", "no AMD GPU is present", remedy),
    }
}

fn unused_by_hip(machine: &Machine) -> Finding {
    let cause = match machine.nodes().first() {
        Some(node) => format!(
            "the driver offers a {}, but HIP does not take it",
            node.target
        ),
        None => "the driver does not offer the AMD GPU for computing".to_owned(),
    };
    let remedy = "Look for `kfd` in `sudo dmesg`, and run again with AMD_LOG_LEVEL=3; the GPU may be newer than the kernel or this ROCm.";
    Code::NoGpu.at("/dev/kfd", cause, remedy)
}

/// The driver offered a GPU, so it is the runtime that turned it down.
pub fn simulated(context: &Context, target: &TargetId) -> Finding {
    let (sdk, gpu) = (&context.sdk, &target.processor);
    let cause = format!("the wheels' HIP runtime does not accept a simulated {target}");
    if sdk.covering(gpu).next().is_none() {
        return Code::UncoveredGpu.at(gpu, cause, sdk.how_to_cover(gpu, &[]));
    }
    let remedy = "It may be older than this GPU. For its reason, run a HIP program under `rocm-sdk run --simulate` with AMD_LOG_LEVEL=1.";
    Code::UnsupportedGpu.at(gpu, cause, remedy)
}
