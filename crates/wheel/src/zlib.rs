//! zlib's inflater, for the one thing that its safe wrappers hide: a copy of its state from which
//! to resume.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;

use libz_rs_sys as z;
use rocwheel_base::read::malformed;

const RAW_DEFLATE: c_int = -15;

/// Boxed, because zlib's state points back at the stream.
pub struct Inflater(Box<z::z_stream>);

pub struct Step {
    pub read: usize,
    pub written: usize,
    pub is_finished: bool,
}

impl Inflater {
    pub fn new() -> Self {
        let mut stream = Box::<z::z_stream>::default();
        let size = size_of::<z::z_stream>() as c_int;
        // SAFETY: the stream is valid and has the default allocator; version and size are zlib's own.
        let status = unsafe { z::inflateInit2_(&mut *stream, RAW_DEFLATE, z::zlibVersion(), size) };
        assert_eq!(status, z::Z_OK, "out of memory");
        // zlib-rs refuses to copy a stream whose output pointer is null.
        stream.next_out = std::ptr::dangling_mut();
        Self(stream)
    }

    pub fn inflate(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<Step> {
        let stream = &mut *self.0;
        let [available, room] = [input.len(), output.len()].map(|len| len.min(1 << 30) as u32);
        (stream.next_in, stream.avail_in) = (input.as_ptr(), available);
        (stream.next_out, stream.avail_out) = (output.as_mut_ptr(), room);
        // SAFETY: the stream is initialised, and points at slices that outlive the call.
        let status = unsafe { z::inflate(stream, z::Z_NO_FLUSH) };
        let step = Step {
            read: (available - stream.avail_in) as usize,
            written: (room - stream.avail_out) as usize,
            is_finished: status == z::Z_STREAM_END,
        };
        match status {
            z::Z_OK | z::Z_STREAM_END => Ok(step),
            z::Z_BUF_ERROR => Err(malformed("its compressed data ends too soon")),
            _ => Err(malformed("its compressed data is damaged")),
        }
    }
}

impl Clone for Inflater {
    fn clone(&self) -> Self {
        let mut copy = Box::<z::z_stream>::default();
        // SAFETY: the source is initialised, and the destination is valid for writes.
        let status = unsafe { z::inflateCopy(&mut *copy, &*self.0) };
        assert_eq!(status, z::Z_OK, "out of memory");
        Self(copy)
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream is initialised, and is not used again.
        unsafe { z::inflateEnd(&mut *self.0) };
    }
}
