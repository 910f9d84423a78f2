//! Where an image starts, and which subsystem runs it. Each linker has its own way to infer those.

use object::pe::{self, Subsystem};

use super::program::{Program, Symbol, is_mingw};
use super::requests::Requests;
use crate::lowering::plan::Plan;
use crate::lowering::plan::pe::Habits;
use crate::model::target::{Kind, System};
use crate::model::text::c_number;

const DLL_ENTRIES: [&str; 2] = ["_DllMainCRTStartup", "DllMainCRTStartup"];

/// What a program may define, and the runtime's function that calls it.
const CONSOLE: [(&str, &str); 2] = [("main", "mainCRTStartup"), ("wmain", "wmainCRTStartup")];
const WINDOWED: [(&str, &str); 2] = [("WinMain", "WinMainCRTStartup"), ("wWinMain", "wWinMainCRTStartup")];

/// Settles the entry point and the subsystem. `is_defined` covers the objects so far, and `is_known` the archives' lazy
/// symbols too.
pub fn infer(plan: &Plan, requests: &mut Requests, is_defined: impl Fn(&str) -> bool, is_known: impl Fn(&str) -> bool) {
    let (habits, is_dll) = (plan.pe.habits, plan.kind == Kind::Shared);
    let called = |starts: &[(&str, &'static str)]| {
        starts.iter().find(|(main, _)| habits == Habits::Link && is_defined(main)).map(|&(_, start)| start)
    };
    let subsystem = *requests.options.header.subsystem.get_or_insert(match plan.target.system {
        System::Uefi => pe::IMAGE_SUBSYSTEM_EFI_APPLICATION,
        _ if is_dll && !is_mingw(plan) => pe::IMAGE_SUBSYSTEM_WINDOWS_GUI,
        _ if called(&CONSOLE).is_none() && called(&WINDOWED).is_some() => pe::IMAGE_SUBSYSTEM_WINDOWS_GUI,
        _ => pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
    });
    let usual = match subsystem {
        _ if is_efi(subsystem) => Some("efi_main"),
        _ if is_dll && habits == Habits::Link => Some(DLL_ENTRIES[0]),
        _ if is_dll => DLL_ENTRIES.into_iter().find(|name| is_known(name)),
        pe::IMAGE_SUBSYSTEM_NATIVE => Some("NtProcessStartup"),
        pe::IMAGE_SUBSYSTEM_WINDOWS_GUI => called(&WINDOWED).or(Some(WINDOWED[0].1)),
        _ => called(&CONSOLE).or(Some(CONSOLE[0].1)),
    };
    // MinGW's gcc names the runtime's entry even for a DLL that is linked without the runtime.
    let is_spare = |name: &String| habits == Habits::Mingw && name == DLL_ENTRIES[1] && !is_known(name);
    // To MinGW's ld a number is an address, and 0 is the usual way to ask for no entry point.
    let is_none = |name: &str| name.is_empty() || (habits == Habits::Mingw && c_number(name) == Some(0));
    let entry = requests.entry.take().or(usual.map(String::from));
    requests.entry = entry.filter(|name| !plan.pe.no_entry && !is_none(name) && !is_spare(name));
}

/// link.exe requires a runtime's entry point in a DLL. This makes it optional for a DLL of only neutral objects.
pub fn waive(program: &Program<'_>, entry: &mut Option<String>) {
    let mut objects = program.inputs().iter().filter(|object| !object.is_import).peekable();
    let is_usual = program.plan.entry.is_none() && entry.as_deref() == Some(DLL_ENTRIES[0]);
    if is_usual && objects.peek().is_some() && objects.all(|object| object.is_neutral) {
        *entry = DLL_ENTRIES.into_iter().find(|name| program.find(name) != Symbol::Undefined).map(String::from);
    }
}

pub fn is_efi(subsystem: Subsystem) -> bool {
    (pe::IMAGE_SUBSYSTEM_EFI_APPLICATION.0..=pe::IMAGE_SUBSYSTEM_EFI_ROM.0).contains(&subsystem.0)
}
