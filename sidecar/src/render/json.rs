//! Data as JSON that cannot steer a terminal.

use serde::Serialize;

use crate::text::steers_terminals;

pub fn print(data: &impl Serialize) -> serde_json::Result<String> {
    let mut json = String::new();
    // Control characters below the space are escaped already, apart from the layout's own.
    for c in serde_json::to_string_pretty(data)?.chars() {
        if c > ' ' && steers_terminals(c) { json += &format!("\\u{:04x}", c as u32) } else { json.push(c) }
    }
    Ok(json + "\n")
}
