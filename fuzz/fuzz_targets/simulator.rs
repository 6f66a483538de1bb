#![no_main]

use rocwheel_simulator::code_object::CodeObject;
use rocwheel_simulator::gfx11::decode;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = decode(bytes);
    if let Ok(code) = CodeObject::parse(bytes) {
        let _ = (
            code.descriptor("k"),
            code.arguments("k"),
            code.relocated(1 << 20),
        );
    }
});
