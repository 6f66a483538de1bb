//! The runtime's own copy and fill kernels, done without the interpreter.
//!
//! That is what lets the libraries run as far as a launch on a GPU whose code is not interpreted.
//! Each function returns `None` for a kernel that it does not know.

use super::packet::Packet;
use super::{Fault, field};
use crate::driver::Driver;
use crate::driver::memory::{Placement, Span};

type Outcome = Result<(), Fault>;

/// More than any of these kernels takes.
const MAX_ARGUMENTS: u64 = 128;

fn arguments(driver: &Driver, packet: &Packet) -> Option<Vec<u8>> {
    let mapping = driver.memory.mapping_at(packet.arguments())?;
    let offset = packet.arguments() - mapping.address;
    let len = MAX_ARGUMENTS.min(mapping.len - offset);
    Some(mapping.part(offset, len)?.to_vec())
}

/// As much of a range as lies in the mapping that it starts in. Virtual memory can have several.
fn first_part(driver: &Driver, address: u64, len: u64) -> Result<Span, Fault> {
    let part = driver.memory.mapping_at(address).and_then(|mapping| {
        let offset = address - mapping.address;
        mapping.part(offset, len.min(mapping.len - offset))
    });
    part.ok_or_else(|| Fault::unmapped("a part of a copy", address))
}

fn copy(driver: &Driver, from: u64, to: u64, len: u64) -> Outcome {
    let mut done = 0;
    while done < len {
        let source = first_part(driver, from + done, len - done)?;
        let destination = first_part(driver, to + done, source.len)?;
        destination.copy_from(&source);
        done += destination.len;
    }
    Ok(())
}

fn fill(driver: &Driver, mut start: u64, end: u64, mut pattern: Vec<u8>) -> Outcome {
    while start < end && !pattern.is_empty() {
        let part = first_part(driver, start, end - start)?;
        part.fill(&pattern);
        let phase = part.len as usize % pattern.len();
        pattern.rotate_left(phase);
        start += part.len;
    }
    Ok(())
}

/// HSA's three shaders have no name, and are the only code outside VRAM. Their arguments are the
/// bounds of each phase of the work, followed by the number of work-items.
pub fn hsa_shader(driver: &Driver, packet: &Packet) -> Option<Outcome> {
    if driver.memory.mapping_at(packet.descriptor())?.placement() == Placement::Vram {
        return None;
    }
    let arguments = arguments(driver, packet)?;
    let pointer = |offset| field(&arguments, offset, 8);
    let has_count_at = |offset| field(&arguments, offset, 4) == packet.width();
    if has_count_at(28) {
        let pattern = arguments[24..28].to_vec();
        return Some(fill(driver, pointer(0), pointer(16), pattern));
    }
    let (from, to) = (pointer(0), pointer(8));
    let count_offset = if from % 4 == to % 4 { 80 } else { 48 };
    let len = pointer(count_offset - 16).checked_sub(from)?;
    has_count_at(count_offset).then(|| {
        copy(driver, from, to, len)?;
        driver.code_objects.notice_copy(&driver.memory, to);
        Ok(())
    })
}

/// `name` is what follows `__amd_rocclr_`. HIP holds these kernels' source as a string.
pub fn hip_kernel(driver: &Driver, packet: &Packet, name: &str) -> Option<Outcome> {
    let arguments = arguments(driver, packet)?;
    let long = |offset| field(&arguments, offset, 8);
    match name {
        "copyBuffer" => Some(copy(driver, long(0), long(8), long(16))),
        "fillBufferAligned" => {
            let len = field(&arguments, 16, 4) * field(&arguments, 20, 4);
            let pattern = driver.memory.read(long(8), len)?;
            Some(fill(driver, long(0), long(24), pattern))
        }
        "copyBufferRect" | "copyBufferRectAligned" => {
            // The aligned kernel counts in elements, whose size is the extent's fourth number.
            let unit = if name == "copyBufferRect" {
                1
            } else {
                long(120)
            };
            let [width, height, depth] = [96, 104, 112].map(long);
            // Each side is described by its row pitch, its slice pitch and its first element.
            let row = |base, side, y, z| {
                long(base) + unit * (y * long(side) + z * long(side + 8) + long(side + 16))
            };
            let mut rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
            Some(rows.try_for_each(|(y, z)| {
                copy(driver, row(0, 32, y, z), row(8, 64, y, z), unit * width)
            }))
        }
        _ => None,
    }
}
