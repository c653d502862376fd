//! Shell wrappers, read without running them. Only the forms that packagers write are understood.

use std::collections::HashMap;

use crate::text::dir_name;

const LONGEST_VALUE: usize = 16 << 10;

/// The program on a script's `#!` line.
pub fn interpreter(script: &str) -> Option<&str> {
    script.strip_prefix("#!")?.lines().next()?.split_whitespace().next()
}

/// What a wrapper does.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Wrapper {
    /// The commands that get the script's own arguments. `*` stands for what only a shell could work out.
    pub targets: Vec<String>,
    /// The value that it gives `LD_LIBRARY_PATH`.
    pub library_path: Option<String>,
}

pub fn read_wrapper(script: &str, path: &str, library_path: &str) -> Wrapper {
    let mut variables = HashMap::from([("LD_LIBRARY_PATH".to_owned(), library_path.to_owned())]);
    let mut wrapper = Wrapper::default();
    for line in script.replace("\\\n", " ").lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let passes_arguments = ["$@", "${@}", "$*"].iter().any(|all| line.contains(all));
        for command in words(line).split(|word| [";", "&&", "||", "then", "else", "do"].contains(&word.as_str())) {
            let mut rest = command
                .iter()
                .map(String::as_str)
                .filter(|word| !["exec", "export", "env", "local", "readonly"].contains(word));
            while let Some(word) = rest.next() {
                let value = |text| expand(text, &variables, path);
                match word.split_once('=').filter(|(name, _)| is_name(name)) {
                    Some((name, text)) => _ = variables.insert(name.to_owned(), value(text)),
                    None if word == "-a" => _ = rest.next(),
                    None => {
                        let takes_them =
                            passes_arguments && command.iter().skip(1).any(|word| word.contains(['@', '*']));
                        wrapper.targets.extend(takes_them.then(|| value(word)));
                        break;
                    }
                }
            }
        }
    }
    wrapper.library_path = variables.remove("LD_LIBRARY_PATH").filter(|value| value != library_path);
    wrapper
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Splits at blanks outside quotes and substitutions, and drops the quotes.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut quote, mut depth) = (vec![String::new()], None, 0usize);
    for c in line.chars() {
        let outside = depth == 0;
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '`' => depth = usize::from(outside),
            _ => {}
        }
        match c {
            '"' | '\'' if outside && quote.is_none() => quote = Some(c),
            _ if outside && quote == Some(c) => quote = None,
            ' ' | '\t' if outside && quote.is_none() => words.push(String::new()),
            ';' if outside && quote.is_none() => words.extend([";".to_owned(), String::new()]),
            _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn expand(text: &str, variables: &HashMap<String, String>, path: &str) -> String {
    let (mut value, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['$', '`']).filter(|_| value.len() < LONGEST_VALUE) {
        value.push_str(&rest[..start]);
        let end = start + substitution_length(&rest[start..]);
        let inner = rest[start..end].trim_matches(['$', '`', '{', '}']);
        let names_script = inner.contains("$0") || inner.contains("BASH_SOURCE") || inner.starts_with('0');
        let known = |name: &str| variables.get(name).map(String::as_str);
        value.push_str(match inner.split_once(":+") {
            Some((name, _)) if known(name).is_none_or(str::is_empty) => "",
            Some(_) if inner.contains(":+:") => ":",
            _ if names_script && (inner.contains("dirname") || inner.contains("%/")) => dir_name(path),
            _ if names_script && !inner.contains("basename") => path,
            _ if inner.contains("dirname") && variables.values().any(|value| value == path) => dir_name(path),
            _ => known(inner).unwrap_or("*"),
        });
        value.extend(inner.split_once(":+:").and_then(|(name, _)| known(name)));
        rest = &rest[end..];
    }
    value + rest
}

/// The length of the `$name`, `${…}`, `$(…)` or backquoted text that `text` begins with.
fn substitution_length(text: &str) -> usize {
    let mut depth = 0;
    for (at, c) in text.char_indices().skip(1) {
        match c {
            '`' if text.starts_with('`') => return at + 1,
            _ if text.starts_with('`') => {}
            '(' | '{' if at == 1 || depth > 0 => depth += 1,
            ')' | '}' if depth == 1 => return at + 1,
            ')' | '}' if depth > 1 => depth -= 1,
            _ if depth == 0 && !c.is_ascii_alphanumeric() && c != '_' => return at,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PICKER: &str = "#!/bin/bash\nHERE=\"$(cd \"$(dirname \"$0\")\" && pwd)\"\nV=$(python3 -V)\n\
        export LD_LIBRARY_PATH=\"$HERE/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"\n\
        if [ -n \"$V\" ]; then exec -a gdb \"${HERE}/gdb-$V\" \"$@\"; fi\nexec `dirname $0`/gdb-minimal \"$@\"\n";

    #[test]
    fn a_wrapper_gives_its_targets_and_its_library_path() {
        let expected = Wrapper {
            targets: vec!["/opt/bin/gdb-*".into(), "/opt/bin/gdb-minimal".into()],
            library_path: Some("/opt/bin/../lib:/mine".into()),
        };
        assert_eq!(read_wrapper(PICKER, "/opt/bin/gdb", "/mine"), expected);
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_damaged_script_has_few_targets(bytes in crate::properties::damaged(PICKER.into())) {
            prop_assert!(read_wrapper(&crate::text::from_bytes(&bytes), "/opt/bin/gdb", "").targets.len() < 32);
        }
    }
}
