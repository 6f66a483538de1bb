//! What Windows's registry says about this machine and its display adapters.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use libloading::os::windows::Library;
use windows_sys::Win32::Devices::DeviceAndDriverInstallation::{
    CM_LOCATE_DEVNODE_NORMAL, CM_Locate_DevNodeW, CR_SUCCESS,
};
use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;

use super::card::Card;

const DISPLAY_CLASS: &str = "{4d36e968-e325-11ce-bfc1-08002be10318}";

pub fn windows_build() -> Option<String> {
    let root = RegKey::predef(HKEY_LOCAL_MACHINE);
    let windows = root
        .open_subkey(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion")
        .ok()?;
    let build: String = windows.get_value("CurrentBuild").ok()?;
    let wine = wine_version().map(|version| format!(" (Wine {version})"));
    Some(format!("build {build}{}", wine.unwrap_or_default()))
}

pub fn cards() -> Vec<Card> {
    let root = RegKey::predef(HKEY_LOCAL_MACHINE);
    let bus = root.open_subkey(r"SYSTEM\CurrentControlSet\Enum\PCI").ok();
    let models = bus.iter().flat_map(subkeys);
    let cards = models.flat_map(|(id, model)| {
        Vec::from_iter(
            subkeys(&model).filter_map(|(instance, device)| card(&id, &instance, &device)),
        )
    });
    cards.collect()
}

fn subkeys(key: &RegKey) -> impl Iterator<Item = (String, RegKey)> {
    let names = key.enum_keys().flatten();
    names.filter_map(|name| Some((name.clone(), key.open_subkey(name).ok()?)))
}

/// `id` is like `VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8`.
fn card(id: &str, instance: &str, device: &RegKey) -> Option<Card> {
    let value = |name| device.get_value::<String, _>(name).ok();
    let number =
        |key| u32::from_str_radix(id.split('&').find_map(|f| f.strip_prefix(key))?, 16).ok();
    // The registry remembers cards that are gone. Only one that is present can have this subkey.
    let is_present = device.enum_keys().flatten().any(|name| name == "Control")
        || is_plugged_in(&format!(r"PCI\{id}\{instance}"));
    let card = Card {
        address: id.split("&SUBSYS").next()?.to_owned(),
        vendor: number("VEN_")?,
        device: number("DEV_")?,
        driver: value("Service"),
    };
    (is_present && value("ClassGUID")?.eq_ignore_ascii_case(DISPLAY_CLASS)).then_some(card)
}

fn is_plugged_in(device: &str) -> bool {
    let (mut node, device) = (0, Vec::from_iter(device.encode_utf16().chain([0])));
    // SAFETY: the name is terminated, and the call writes one number.
    unsafe {
        CM_Locate_DevNodeW(&mut node, device.as_ptr(), CM_LOCATE_DEVNODE_NORMAL) == CR_SUCCESS
    }
}

fn wine_version() -> Option<String> {
    let ntdll = Library::open_already_loaded("ntdll.dll").ok()?;
    // SAFETY: only Wine has this function, which returns a static string.
    let version = unsafe {
        let function = ntdll.get::<extern "C" fn() -> *const c_char>("wine_get_version");
        CStr::from_ptr(function.ok()?())
    };
    Some(version.to_string_lossy().into_owned())
}
