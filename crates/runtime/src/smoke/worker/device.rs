//! HIP itself: the list of devices, their memory, and what every GEMM has in common.
//!
//! Nothing is freed after a failure, because a failure ends the process.

use std::ffi::CStr;
use std::mem;
use std::time::Instant;

use simulator_protocol::{Gpu, VRAM_SIZE};

use super::api::*;
use super::numbers::{self, Numbers};
use super::reply::{Result, cannot_load};
use super::simulator;
use crate::smoke::cases::{Element, Gemm};
use crate::smoke::device::{Device, DeviceKind};
use crate::smoke::fault::Fault;
use crate::smoke::protocol::{Inventory, Verified};
use crate::{loader, simulation};

/// Not one, so that a library that ignores it fails.
pub const ALPHA: f32 = 2.0;
/// With zero, the NaNs that fill the output must not be read.
pub const BETA: f32 = 0.0;

pub fn inventory() -> Result<Inventory> {
    let (mut version, mut count) = (0, 0);
    // SAFETY: each call writes one integer.
    unsafe {
        match hipGetDeviceCount(&mut count) {
            Err(Fault::Status(s)) if s == hipErrorNoDevice || s == hipErrorInsufficientDriver => {
                count = 0
            }
            counted => counted?,
        }
        // Some releases fail this where there is no device.
        let _ = hipRuntimeGetVersion(&mut version);
    }
    Ok(Inventory {
        hip_version: format!(
            "{}.{}.{}",
            version / 10_000_000,
            version / 100_000 % 100,
            version % 100_000
        ),
        devices: match simulation::inherited() {
            Some(settings) if simulator::is_stand_in() => vec![as_asked_for(&settings.gpu)],
            _ => (0..count).map(describe).collect::<Result<_>>()?,
        },
        loaded: loader::loaded_files().map_err(cannot_load)?,
    })
}

/// A stand-in for HIP cannot see the simulated GPU, and its own devices were not asked about.
fn as_asked_for(gpu: &Gpu) -> Device {
    Device {
        index: 0,
        name: gpu.product_name(),
        target: gpu.target.processor.clone(),
        target_id: gpu.target.to_string(),
        memory: VRAM_SIZE,
        integrated: gpu.integrated,
        kind: DeviceKind::Simulated,
        covered: false,
    }
}

fn describe(index: i32) -> Result<Device> {
    // SAFETY: the structure is plain integers. The second is room for a HIP that has enlarged it.
    let [properties, _] = unsafe {
        let mut room: [hipDeviceProp_tR0600; 2] = mem::zeroed();
        hipGetDevicePropertiesR0600(room.as_mut_ptr(), index)?;
        room
    };
    let target_id = text(&properties.gcnArchName);
    if !target_id.starts_with("gfx") {
        return Err(Fault::Wrong(format!("names the target {target_id:?}")));
    }
    Ok(Device {
        index: index as usize,
        name: text(&properties.name),
        target: rocwheel_binary::device::TargetId::parse(&target_id).processor,
        target_id,
        memory: properties.totalGlobalMem as u64,
        integrated: properties.integrated != 0,
        kind: match simulation::inherited() {
            Some(_) => DeviceKind::Simulated,
            None if simulator::is_stand_in() => DeviceKind::StandIn,
            None => DeviceKind::Gpu,
        },
        covered: false,
    })
}

pub fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

pub struct Buffer {
    pub address: Opaque,
    size: usize,
}

impl Buffer {
    /// A buffer of no bytes has the null address.
    pub fn new(size: usize) -> Result<Self> {
        let address = match size {
            0 => std::ptr::null_mut(),
            // SAFETY: the call writes one address.
            _ => created(|address| unsafe { hipMalloc(address, size) })?,
        };
        Ok(Self { address, size })
    }

    pub fn holding(numbers: &Numbers) -> Result<Self> {
        Self::of_bytes(&numbers.to_bytes())
    }

    pub fn of_words(words: &[u32]) -> Result<Self> {
        Self::of_bytes(&Vec::from_iter(words.iter().flat_map(|w| w.to_le_bytes())))
    }

    fn of_bytes(bytes: &[u8]) -> Result<Self> {
        let buffer = Self::new(bytes.len())?;
        // SAFETY: both sides have this size.
        unsafe {
            hipMemcpy(
                buffer.address,
                bytes.as_ptr().cast(),
                buffer.size,
                hipMemcpyHostToDevice,
            )?
        };
        Ok(buffer)
    }

    pub fn read(&self, element: Element) -> Result<Vec<f64>> {
        Ok(element.decode(&self.read_bytes()?))
    }

    pub fn read_words(&self) -> Result<Vec<u32>> {
        let bytes = self.read_bytes()?;
        let words = bytes.as_chunks().0.iter().copied();
        Ok(words.map(u32::from_le_bytes).collect())
    }

    /// Waits for the device, and then reads the buffer.
    fn read_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0_u8; self.size];
        // SAFETY: both sides have this size.
        unsafe {
            hipDeviceSynchronize()?;
            hipMemcpy(
                bytes.as_mut_ptr().cast(),
                self.address,
                self.size,
                hipMemcpyDeviceToHost,
            )?;
        }
        Ok(bytes)
    }

    pub fn free(self) -> Result {
        // SAFETY: the address is null or came from `hipMalloc`, and this is its last use.
        unsafe { hipFree(self.address) }
    }
}

/// Has `multiply` compute `ALPHA * A * B` into a buffer of NaNs, and verifies the result. It gets
/// the addresses of the two factors and the product, packed tightly.
pub fn verify_gemm(gemm: &Gemm, multiply: impl Fn([Opaque; 3]) -> Result) -> Result<Verified> {
    const TIMED_RUNS: usize = 3;
    let Gemm {
        element,
        m,
        n,
        k,
        batch,
        ..
    } = *gemm;
    let a = Numbers::random(element, m * k * batch, 1);
    let b = Numbers::random(element, k * n * batch, 2);
    let nans = Numbers::nans(element, m * n * batch);
    let buffers = [
        Buffer::holding(&a)?,
        Buffer::holding(&b)?,
        Buffer::holding(&nans)?,
    ];
    let addresses = buffers.each_ref().map(|buffer| buffer.address);

    multiply(addresses)?;
    let product = buffers[2].read(element)?;
    let mut verified = numbers::check_product(gemm, ALPHA, &a, &b, &product)?;
    if gemm.timed {
        let started = Instant::now();
        (0..TIMED_RUNS).try_for_each(|_| multiply(addresses))?;
        // SAFETY: it takes no arguments.
        unsafe { hipDeviceSynchronize()? };
        let operations = (2 * TIMED_RUNS * gemm.multiplications()) as f64;
        verified.gflops = Some(operations / started.elapsed().as_secs_f64() / 1e9);
    }
    buffers.into_iter().try_for_each(Buffer::free)?;
    Ok(verified)
}
