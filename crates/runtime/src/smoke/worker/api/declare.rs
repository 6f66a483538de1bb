//! Each macro also lists what it declares, under the name that comes first, so that a test can hold
//! it against ROCm's headers.

/// Each function returns a status, in which zero is success. It is looked up in the global scope,
/// so the one that is called is the one that the other libraries call.
macro_rules! functions {
    ($list:ident: $($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(
            /// # Safety
            /// The arguments must be what the C function's documentation asks for.
            pub unsafe fn $name($($argument: $type),*) -> Result {
                announce(stringify!($name));
                let address = loader::global_symbol(stringify!($name));
                let address = address.ok_or(Fault::NoSuchFunction)?.as_ptr();
                type Function = unsafe extern "C" fn($($type),*) -> i32;
                // SAFETY: this is the header's signature, and the caller answers for the arguments.
                match unsafe { std::mem::transmute::<Opaque, Function>(address)($($argument),*) } {
                    0 => Ok(()),
                    status => Err(Fault::Status(status)),
                }
            }
        )*

        #[cfg(test)]
        fn $list() -> Vec<(&'static str, Vec<String>)> {
            vec![$((stringify!($name), vec![$(<$type as headers::CType>::cpp()),*])),*]
        }
    };
}

macro_rules! constants {
    ($list:ident: $($name:ident = $value:literal;)*) => {
        $(pub const $name: i32 = $value;)*

        #[cfg(test)]
        const $list: &[(&str, i32)] = &[$((stringify!($name), $name)),*];
    };
}
