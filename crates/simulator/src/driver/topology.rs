//! The driver's files under /sys, which describe one CPU and one GPU.

use std::collections::BTreeSet;

use simulator_protocol::{Gpu, VRAM_SIZE};

pub const GPU_ID: u32 = 2;
/// Bus 3, device 0, function 0.
pub const PCI_LOCATION: u64 = 3 << 8;
const COMPUTE_UNITS: u64 = 96;
const RENDER_MINOR: u64 = 128;
const FIRST_SIMD_ID: u64 = 0x8000_1000;

const TOPOLOGIES: [&str; 2] = [
    "/sys/devices/virtual/kfd/kfd/topology",
    "/sys/class/kfd/kfd/topology",
];
const MODULE_STATE: &str = "/sys/module/amdgpu/initstate";
/// The driver's own files, and those of other drivers through which the runtime finds hardware.
const PREFIXES: [&str; 6] = [
    "/dev/kfd",
    "/dev/dri/",
    "/dev/accel",
    "/dev/dxg",
    "/dev/udmabuf",
    "/sys/module/amdgpu/",
];

/// Whether the real file of this name, if there is one, is hidden.
pub fn owns(path: &str) -> bool {
    (PREFIXES.iter().chain(&TOPOLOGIES)).any(|prefix| path.starts_with(prefix))
}

pub fn is_device(path: &str) -> bool {
    let minor = path.strip_prefix("/dev/dri/renderD").map(str::parse);
    path == "/dev/kfd" || minor == Some(Ok(RENDER_MINOR))
}

fn within_topology(path: &str) -> Option<&str> {
    let rest = TOPOLOGIES.iter().find_map(|root| path.strip_prefix(root))?;
    Some(rest.trim_matches('/'))
}

pub fn read(gpu: &Gpu, path: &str) -> Option<String> {
    if path == MODULE_STATE {
        return Some("live\n".to_owned());
    }
    let path = within_topology(path)?;
    let (_, text) = files(gpu).into_iter().find(|(name, _)| *name == path)?;
    Some(text)
}

pub fn names_in(gpu: &Gpu, folder: &str) -> Vec<String> {
    let name_in_folder = |(path, _): (&str, String)| {
        let rest = path.strip_prefix(within_topology(folder)?)?;
        Some(rest.strip_prefix('/')?.split('/').next()?.to_owned())
    };
    let names: BTreeSet<_> = files(gpu).into_iter().filter_map(name_in_folder).collect();
    Vec::from_iter(names)
}

fn files(gpu: &Gpu) -> [(&'static str, String); 11] {
    const SYSTEM: u64 = 0;
    // With VRAM that the CPU cannot see, a host read of a device pointer crashes. There must then
    // be no link from the CPU to the GPU, or the runtime crashes.
    const HIDDEN_VRAM: u64 = 2;
    let system = rustix::system::sysinfo();
    let ram = system.totalram * u64::from(system.mem_unit);
    [
        ("generation_id", "1\n".to_owned()),
        ("system_properties", lines(&[("platform_oem", 0)])),
        ("nodes/0/gpu_id", "0\n".to_owned()),
        ("nodes/0/properties", cpu_node()),
        ("nodes/0/mem_banks/0/properties", bank(SYSTEM, ram)),
        ("nodes/1/gpu_id", format!("{GPU_ID}\n")),
        ("nodes/1/properties", gpu_node(gpu)),
        (
            "nodes/1/mem_banks/0/properties",
            bank(HIDDEN_VRAM, VRAM_SIZE),
        ),
        ("nodes/1/io_links/0/properties", link_to_cpu()),
        ("nodes/1/caches/0/properties", cache(1, 32)),
        ("nodes/1/caches/1/properties", cache(2, 4096)),
    ]
}

fn lines(properties: &[(&str, u64)]) -> String {
    let line = |(name, value): &(&str, u64)| format!("{name} {value}\n");
    properties.iter().map(line).collect()
}

fn cpu_node() -> String {
    lines(&[
        ("cpu_cores_count", 1),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", 0),
        ("cpu_core_id_base", 0),
        ("gfx_target_version", 0),
        ("max_engine_clk_ccompute", 3000),
    ])
}

fn gpu_node(gpu: &Gpu) -> String {
    const AQL_DOORBELLS: u64 = 2 << 12;
    const SRAMECC: u64 = 1 << 26;
    const DEBUG_FIRMWARE: u64 = 1 << 29;
    let [major, minor, stepping] = gpu.version.map(u64::from);
    let (simds, wave_size, waves) = if major < 10 { (4, 64, 8) } else { (2, 32, 16) };
    let sramecc = u64::from(gpu.target.sramecc == Some(true)) * SRAMECC;
    lines(&[
        ("cpu_cores_count", 0),
        ("simd_count", COMPUTE_UNITS * simds),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("io_links_count", 1),
        ("simd_id_base", FIRST_SIMD_ID),
        ("max_waves_per_simd", waves),
        ("lds_size_in_kb", 64),
        ("num_gws", 64),
        ("wave_front_size", wave_size),
        ("array_count", COMPUTE_UNITS / 8),
        ("simd_arrays_per_engine", 2),
        ("cu_per_simd_array", 8),
        ("simd_per_cu", simds),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", major * 10000 + minor * 100 + stepping),
        ("vendor_id", 0x1002),
        // The runtime would believe a real card's number over the version.
        ("device_id", 1),
        ("location_id", PCI_LOCATION),
        ("domain", 0),
        ("drm_render_minor", RENDER_MINOR),
        ("num_sdma_engines", 0),
        ("num_sdma_queues_per_engine", 6),
        ("num_cp_queues", 8),
        ("max_engine_clk_fcompute", 2500),
        ("local_mem_size", 0),
        ("fw_version", 550),
        ("capability", AQL_DOORBELLS | DEBUG_FIRMWARE | sramecc),
        ("sdma_fw_version", 20),
        ("unique_id", 1),
        ("num_xcc", 1),
    ])
}

fn bank(heap_type: u64, size: u64) -> String {
    lines(&[
        ("heap_type", heap_type),
        ("size_in_bytes", size),
        ("flags", 0),
        ("width", 256),
        ("mem_clk_max", 1000),
    ])
}

fn link_to_cpu() -> String {
    const PCI_EXPRESS: u64 = 2;
    lines(&[
        ("type", PCI_EXPRESS),
        ("node_from", 1),
        ("node_to", 0),
        ("weight", 20),
        ("flags", 1),
    ])
}

fn cache(level: u64, kib: u64) -> String {
    const GPU_DATA: u64 = 9;
    lines(&[
        ("processor_id_low", FIRST_SIMD_ID),
        ("level", level),
        ("size", kib),
        ("cache_line_size", 128),
        ("type", GPU_DATA),
    ])
}
