#![no_main]

use rocwheel::fuzz;

libfuzzer_sys::fuzz_target!(init: fuzz::stay_on_this_thread(), |bytes: &[u8]| fuzz::text(bytes));
