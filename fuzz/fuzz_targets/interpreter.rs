#![no_main]

use rocwheel_interpreter::{Generation, disassemble};

libfuzzer_sys::fuzz_target!(|words: [u32; 3]| {
    for generation in Generation::all() {
        let _ = [32, 64].map(|lanes| disassemble(generation, lanes, words));
    }
});
