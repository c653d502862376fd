//! Passwords and tokens inside a text.

const HIDDEN: &str = "SECRET";

pub fn is_secret_name(name: &str) -> bool {
    crate::recorded::is_secret(name.as_bytes())
}

pub fn hide_in(text: &str) -> String {
    hide_assignments(&hide_credentials(text))
}

/// All of `user:password` goes from a URL, since many services take a token as the user.
fn hide_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut hidden = pieces.next().unwrap_or_default().to_owned();
    for address in pieces {
        hidden += "://";
        match end_of_credentials(address) {
            Some(end) => hidden += &format!("{HIDDEN}{}", &address[end..]),
            None => hidden += address,
        }
    }
    hidden
}

/// People paste passwords that hold `/` or `@` without escaping them, so after a colon the last `@` counts.
fn end_of_credentials(address: &str) -> Option<usize> {
    let word = address.split(char::is_whitespace).next()?;
    let authority = word.split('/').next()?;
    if authority.contains(':') { word.rfind('@') } else { authority.rfind('@') }
}

/// `token=abc` in a URL's query or among a tool's options.
fn hide_assignments(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "&;,?".contains(c);
    let mut hidden = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_separator) {
        let assignment = piece.strip_suffix(is_separator).unwrap_or(piece);
        match start_of_secret(assignment) {
            Some(start) => hidden += &format!("{}{HIDDEN}{}", &piece[..start], &piece[assignment.len()..]),
            None => hidden += piece,
        }
    }
    hidden
}

fn start_of_secret(assignments: &str) -> Option<usize> {
    let mut start = 0;
    for part in assignments.split_inclusive('=') {
        start += part.len();
        let name = part.strip_suffix('=')?.rsplit(['/', ':']).next()?;
        if is_secret_name(name) && start < assignments.len() {
            return Some(start);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::hide_in;

    #[test]
    fn credentials_go_from_every_url_and_option() {
        for (text, hidden) in [
            ("https://ada:hunter2@example.org/x", "https://SECRET@example.org/x"),
            ("https://ghp_abc@example.org a://u:p@b", "https://SECRET@example.org a://SECRET@b"),
            ("https://ada:p@s/s@example.org/", "https://SECRET@example.org/"),
            ("https://example.org/?Access_Token=abc&x=1", "https://example.org/?Access_Token=SECRET&x=1"),
            ("level=2:password=a=b next", "level=2:password=SECRET next"),
        ] {
            assert_eq!(hide_in(text), hidden);
        }
    }

    #[test]
    fn an_address_with_no_credentials_stays() {
        for text in ["https://example.org:8080/a", "file:///opt/node@20/lib", "error=39, keys=", "/key/x=1"] {
            assert_eq!(hide_in(text), text);
        }
    }
}
