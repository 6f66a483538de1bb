#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| rocwheel::fuzz::framework(bytes));
