//! The `properties` files of the KFD topology: one `name number` pair on each line.

pub fn property(properties: &str, name: &str) -> Option<u64> {
    let value = properties.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix([' ', '\t']))?.trim();
    value.strip_prefix("0x").map_or_else(|| value.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_property_is_not_confused_with_a_longer_name(value: u64, other: u64, noise in "[^c]*") {
            let text = format!("{noise}\ncapability2 {other}\ncapability {value}\r\n");
            prop_assert_eq!(property(&text, "capability"), Some(value));
        }
    }
}
