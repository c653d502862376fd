//! Data as JSON that cannot steer a terminal.

use serde::Serialize;

use crate::text::steers_terminals;

pub fn print(data: &impl Serialize, on_one_line: bool) -> serde_json::Result<String> {
    let plain = if on_one_line { serde_json::to_string(data) } else { serde_json::to_string_pretty(data) }?;
    let mut json = String::with_capacity(plain.len());
    // Control characters below the space are escaped already, apart from the layout's own.
    for c in plain.chars() {
        if c > ' ' && steers_terminals(c) { json += &format!("\\u{:04x}", c as u32) } else { json.push(c) }
    }
    Ok(json + "\n")
}
