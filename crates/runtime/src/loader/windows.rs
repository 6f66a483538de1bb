//! Loading on Windows, where a DLL has no RPATH and imports bind to whichever DLL of that name was
//! loaded first. Ours are loaded by full path, so the driver's copies in System32 never are.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString, c_int, c_void};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};
use std::ptr::{NonNull, null_mut};
use std::sync::Mutex;
use std::{env, io};

use libloading::os::windows::Library;
use rocwheel_binary::pe::Symbol;
use rocwheel_model::manifest::PublicLibrary;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SetThreadErrorMode};
use windows_sys::Win32::System::LibraryLoader::{
    AddDllDirectory, GetModuleFileNameW, GetModuleHandleW, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS,
    LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::{Scope, culprit};

const MAX_PATH_UNITS: usize = 1 << 15;
const MAX_MODULES: usize = 4096;

/// The folders in which later importers, such as PyTorch's DLLs, will look.
static REGISTERED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Windows has no global scope, so this stands for it.
static OPENED: Mutex<Vec<Library>> = Mutex::new(Vec::new());

/// Loads a library after what it needs. One whose path is a bare name is the display driver's.
pub fn load(site: &Path, library: &PublicLibrary, scope: Scope) -> io::Result<()> {
    if library.path.parent().is_empty() {
        return open(Path::new(library.path.as_str()), scope);
    }
    if let Some((name, folder)) = library
        .kernels_variable
        .as_ref()
        .zip(library.kernels.as_ref())
        && env::var_os(name).is_none_or(|value| value.is_empty())
    {
        set_variable(name, &path::absolute(folder.on_disk(site))?);
    }
    let files = library.load_order.iter();
    let files = files.map(|file| path::absolute(file.on_disk(site)));
    let files: Vec<_> = files.collect::<io::Result<_>>()?;
    files
        .iter()
        .filter_map(|file| file.parent())
        .for_each(register);
    for (path, file) in library.load_order.iter().zip(&files) {
        if library.exclusive.contains(path) {
            refuse_other_copy(file)?;
        }
        open(file, scope)?;
    }
    Ok(())
}

/// Loads one file, or a DLL of the system's by its bare name. PATH and the current folder have no
/// say in either.
pub fn open(file: &Path, _: Scope) -> io::Result<()> {
    let (file, flags) = match file.is_absolute() {
        true => (path::absolute(file)?, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR),
        false => (file.to_owned(), 0),
    };
    let flags = flags | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    // SAFETY: the name is terminated, and running the DLL's initialisers is what the caller asks
    // for. The error mode, which turns dialogs into errors, is this thread's and is put back.
    let (module, error) = unsafe {
        let mut mode = 0;
        SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mut mode);
        let module = LoadLibraryExW(wide(&file).as_ptr(), null_mut(), flags);
        let error = io::Error::last_os_error();
        SetThreadErrorMode(mode, null_mut());
        (module, error)
    };
    if module.is_null() {
        let locate = |name: &str| locate(name, file.parent()?);
        return Err(io::Error::other(culprit::explain(&file, &error, &locate)));
    }
    // SAFETY: the handle is fresh, and is never freed because a static is never dropped.
    let library = unsafe { Library::from_raw(module as _) };
    OPENED.lock().expect("no holder panics").push(library);
    Ok(())
}

/// Imports bind to the first DLL of a name, so loading ours second would achieve nothing.
fn refuse_other_copy(file: &Path) -> io::Result<()> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_other = |other: &PathBuf| matches!(same_file::is_same_file(other, file), Ok(false));
    let Some(rival) = loaded(&name).filter(is_other) else {
        return Ok(());
    };
    Err(io::Error::other(format!(
        "{name}: this process has already loaded {}, which would be used in place of {}. \
         Import ROCm's users, such as torch, before whatever loads that copy",
        rival.display(),
        file.display()
    )))
}

/// `getenv` reads the C runtime's own copy of the environment, which Windows does not update. A
/// runtime that is loaded later, or linked statically, copies the process's.
fn set_variable(name: &str, value: &Path) {
    type Put = unsafe extern "C" fn(*const u16, *const u16) -> c_int;
    // SAFETY: on Windows this is sound in any thread.
    unsafe { env::set_var(name, value) };
    let runtime = Library::open_already_loaded("ucrtbase.dll");
    // SAFETY: this is the function's documented signature, and both strings are terminated.
    unsafe {
        if let Ok(put) = runtime.and_then(|runtime| runtime.get::<Put>("_wputenv_s")) {
            put(wide(name).as_ptr(), wide(value).as_ptr());
        }
    }
}

fn register(folder: &Path) {
    let mut registered = REGISTERED.lock().expect("no holder panics");
    if registered.insert(folder.to_owned()) {
        // SAFETY: the path is terminated. If the folder is gone, the load says so next.
        unsafe { AddDllDirectory(wide(folder).as_ptr()) };
    }
}

/// The file that an import of this name binds to, by the flags that [`open`] gives.
fn locate(name: &str, own_folder: &Path) -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let registered = REGISTERED.lock().expect("no holder panics").clone();
    let folders = [own_folder, program.parent()?].into_iter();
    let folders = folders.chain(registered.iter().map(PathBuf::as_path));
    let mut files = folders
        .map(|folder| folder.join(name))
        .chain([system_file(name)]);
    loaded(name).or_else(|| files.find(|file| file.is_file()))
}

/// Whether Windows has this DLL or API set, and this symbol in it.
pub(super) fn system_provides(dll: &str, symbol: Option<&Symbol>) -> bool {
    // SAFETY: only Windows's own DLLs are loaded, and no address in them is used.
    unsafe {
        Library::load_with_flags(dll, LOAD_LIBRARY_SEARCH_SYSTEM32).is_ok_and(
            |library| match symbol {
                None => true,
                Some(Symbol::Name(name)) => library.get::<*mut c_void>(&**name).is_ok(),
                Some(Symbol::Ordinal(ordinal)) => {
                    library.get_ordinal::<*mut c_void>(*ordinal).is_ok()
                }
            },
        )
    }
}

/// The first DLL of this name that the process has loaded.
fn loaded(name: &str) -> Option<PathBuf> {
    // SAFETY: the name is terminated.
    let module = unsafe { GetModuleHandleW(wide(name).as_ptr()) };
    (!module.is_null()).then(|| file_of(module))
}

/// The definition in the first library that was loaded here and has one.
pub fn global_symbol(name: &str) -> Option<NonNull<c_void>> {
    let opened = OPENED.lock().expect("no holder panics");
    // SAFETY: the address is handed on untyped, and nothing is ever unloaded.
    let find = |library: &Library| unsafe { library.get::<*mut c_void>(name) }.ok();
    NonNull::new(opened.iter().find_map(find)?.as_raw_ptr())
}

/// The DLLs in this process.
pub fn loaded_files() -> io::Result<Vec<PathBuf>> {
    let (mut modules, mut bytes) = (vec![null_mut(); MAX_MODULES], 0);
    let room = size_of_val(&modules[..]) as u32;
    // SAFETY: the call writes at most `room` bytes.
    if unsafe { K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), room, &mut bytes) }
        == 0
    {
        return Err(io::Error::last_os_error());
    }
    modules.truncate(bytes as usize / size_of::<HMODULE>());
    Ok(modules.into_iter().map(file_of).collect())
}

fn system_file(name: &str) -> PathBuf {
    // SAFETY: the call writes at most `len` units.
    path_from(|buffer, len| unsafe { GetSystemDirectoryW(buffer, len) }).join(name)
}

fn file_of(module: HMODULE) -> PathBuf {
    // SAFETY: the call writes at most `len` units, and none for a handle that has gone stale.
    path_from(|buffer, len| unsafe { GetModuleFileNameW(module, buffer, len) })
}

fn path_from(fill: impl FnOnce(*mut u16, u32) -> u32) -> PathBuf {
    let mut buffer = vec![0; MAX_PATH_UNITS];
    let len = fill(buffer.as_mut_ptr(), MAX_PATH_UNITS as u32);
    OsString::from_wide(&buffer[..len as usize]).into()
}

fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}
