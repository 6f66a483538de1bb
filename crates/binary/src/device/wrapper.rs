//! The record by which a host binary registers its GPU code with HIP: a magic, a version and two
//! pointers.

/// The HIP function that takes it.
pub const REGISTER: &str = "__hipRegisterFatBinary";
pub const SIZE: usize = 24;
/// `HIPF` as a little-endian number. The first pointer leads to an offload bundle.
pub const FAT_BINARY_MAGIC: &[u8] = b"FPIH";
/// The first pointer leads to a kpack reference.
pub const KPACK_MAGIC: &[u8] = b"HIPK";
pub const VERSION: &[u8] = &1u32.to_le_bytes();
pub const POINTER_OFFSET: usize = 8;
