//! Runs the kernel of a dispatch packet, and reports what became of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use simulator_protocol::{Event, IN_MEMORY, Launch, Level, TIMED_OUT, TIMED_OUT_STATUS};

use super::packet::Packet;
use super::sizes::Allocations;
use super::{Fault, copies, interruption};
use crate::driver::Driver;
use rocwheel_interpreter::{Dispatch, Stop};

/// Starts the names of the kernels that HIP itself copies and fills with.
const HIPS_OWN: &str = "__amd_rocclr_";

pub fn run(driver: &Driver, packet: &Packet, cancel: &AtomicBool) -> Result<(), Fault> {
    if let Some(outcome) = copies::hsa_shader(driver, packet) {
        return outcome;
    }
    let descriptor = packet.descriptor();
    let name = || {
        let known = driver.code_objects.kernel_name(&driver.memory, descriptor);
        known.unwrap_or_else(|| format!("at {descriptor:#x}"))
    };
    let launch = |kernel, level, reason| {
        let file = driver.code_objects.file_of(&driver.memory, descriptor);
        Event::Launch(Launch {
            kernel,
            code_object: file.map_or(IN_MEMORY.to_owned(), |file| file.display().to_string()),
            level,
            reason,
        })
    };
    let (gpu, seconds) = (&driver.settings.gpu, driver.settings.time_limit);
    let allocations = Allocations::new(driver);
    let outcome = match gpu.instructions.as_ref().and_then(|name| name.parse().ok()) {
        Some(generation) => {
            let dispatch = Dispatch {
                generation,
                has_ecc: gpu.target.sramecc == Some(true),
                packet: packet.slot.address,
                queue: packet.queue,
                id: packet.index,
                time_limit: Duration::from_secs(seconds.min(u32::MAX.into())),
                cancel,
            };
            driver.reporter.begun();
            driver.interpreter.run(&dispatch, &allocations)
        }
        None => {
            let name = name();
            let own = name.strip_prefix(HIPS_OWN);
            if let Some(outcome) = own.and_then(|own| copies::hip_kernel(driver, packet, own)) {
                return outcome;
            }
            let processor = &gpu.target.processor;
            Err(Stop::Unsupported(format!(
                "{processor} kernels are not interpreted"
            )))
        }
    };
    let unfinished = |reason| {
        driver
            .reporter
            .report(launch(name(), Level::Launched, Some(reason)))
    };
    match outcome {
        Ok(()) => driver.reporter.computed(|| {
            let name = Some(name()).filter(|name| !name.starts_with(HIPS_OWN))?;
            Some(launch(name, Level::Computed, None))
        }),
        Err(Stop::Unsupported(reason)) => unfinished(reason),
        Err(Stop::Cancelled) if driver.queues.is_interrupted.load(Ordering::SeqCst) => {
            interruption::exit(driver, format!("a kernel was interrupted: {}", name()));
        }
        Err(Stop::Cancelled) => unfinished("its queue was destroyed while it ran".to_owned()),
        Err(Stop::Fault(cause)) => {
            let cause = format!("a kernel faulted: {cause}, in {}", name());
            return Err(Fault::at(allocations.last_miss(), cause));
        }
        Err(Stop::TimedOut) => {
            (driver.reporter).refused(format!("{TIMED_OUT} {seconds} s: {}", name()));
            // The runtime has no error for this, and the program would go on with half a result.
            signal_hook::low_level::exit(TIMED_OUT_STATUS);
        }
    }
    Ok(())
}
