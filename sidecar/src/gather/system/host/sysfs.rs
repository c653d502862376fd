//! The kernel's small files.

use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::Fact;

const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];

pub fn line(root: &Root, path: &str) -> Fact<String> {
    root.text(path).map(|text| text.trim().to_owned())
}

pub fn number(root: &Root, path: &str) -> Fact<u32> {
    let no_number = || Fact::Unreadable(format!("{path} holds no number"));
    line(root, path).and_then(|text| text.parse().map_or_else(|_| no_number(), Fact::Known))
}

/// The value on the line of `text` that begins with `name`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

/// The class of each device of a vendor on the PCI bus.
pub fn pci_classes(root: &Root, vendor_id: &str) -> Vec<String> {
    let mut classes = Vec::new();
    for device in root.names_in("/sys/bus/pci/devices") {
        let read = |name| root.text_or_empty(&format!("/sys/bus/pci/devices/{device}/{name}")).trim().to_owned();
        if read("vendor") == vendor_id {
            classes.push(read("class"));
        }
    }
    classes
}

/// Whether it is the class of a display controller or an accelerator.
pub fn is_gpu_class(class: &str) -> bool {
    GPU_CLASSES.iter().any(|gpu| class.starts_with(gpu))
}
