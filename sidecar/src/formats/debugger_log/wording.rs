//! Tells a line that reports a failure from one that only mentions it.
//!
//! Most mentions show by their form: a compiler's diagnostic, a test's name, source code, an option's help, a commit.
//! Prose is the rest. It is quiet where it plainly gives advice, and unclear where it is a sentence around the message.

use crate::catalogue::messages::line::{Line, Tone, tone_of};
use crate::catalogue::messages::{Message, SETTING};

#[derive(Debug, PartialEq)]
pub enum Wording {
    Report,
    Unclear,
    Mention,
}

pub fn of(line: &Line, message: &Message) -> Wording {
    let line = &Line { before: without_prefixes(line.before), ..*line };
    // A program that sets a variable, or a person who names the platform, tells a fact all the same.
    if message.is_fact() {
        let is_advice =
            message.id == SETTING && has_word(line.before, &["try", "you", "set", "setting", "use", "with"]);
        return if is_advice { Wording::Mention } else { Wording::Report };
    }
    let is_quiet = is_diagnostic(line) || is_test(line) || is_code(line) || is_manual(line) || is_commit(line);
    if is_quiet { Wording::Mention } else { of_prose(line, message.beside.is_some()) }
}

/// Drops what CI, MPI, a logger or a mail program put before each line, and keeps the line's own indentation.
fn without_prefixes(mut text: &str) -> &str {
    loop {
        let first_word = text.split(' ').next().unwrap_or_default();
        let is_time = first_word.starts_with(|c: char| c.is_ascii_digit()) && first_word.contains(':');
        let is_tag = |tag: &str| tag.contains(|c: char| c.is_ascii_digit()) && tone_of(tag) == Tone::Plain;
        let rest = match text.as_bytes() {
            [b'>', ..] => Some(&text[1..]),
            [b'<', ..] => text.strip_prefix("<stderr>").or(text.strip_prefix("<stdout>")),
            [b'[', ..] => text.split_once(']').filter(|(tag, _)| is_tag(tag)).map(|(_, rest)| rest),
            [b'(', ..] => text.split_once(')').filter(|(tag, _)| is_tag(tag)).map(|(_, rest)| rest),
            _ if is_time => Some(&text[first_word.len()..]),
            _ => None,
        };
        let Some(rest) = rest else { return text };
        let rest = rest.strip_prefix(':').unwrap_or(rest);
        text = rest.strip_prefix(' ').unwrap_or(rest);
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_/'-".contains(c)).filter(|word| !word.is_empty())
}

fn has_word(text: &str, any_of: &[&str]) -> bool {
    words(text).any(|word| any_of.iter().any(|it| word.eq_ignore_ascii_case(it)))
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn ends_in_digit(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit())
}

/// `a.c:2:19: warning: …`, nvcc's `a.cu(2): warning`, the same as JSON, the source that they show, and CMake's probes
/// and traces.
fn is_diagnostic(line: &Line) -> bool {
    let start = format!("{}{}", line.before, line.words);
    for level in [": warning", ": note", ": error", ": remark"] {
        let Some((place, _)) = start.split_once(level) else { continue };
        let without_column = place.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':');
        let file = without_column.filter(|rest| ends_in_digit(rest)).or(place.strip_suffix(')'));
        let file = file.unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches([':', '(']);
        let is_source = [".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".hip"].iter().any(|it| file.ends_with(it));
        if is_source && (level != ": error" || !place.ends_with(')')) {
            return true;
        }
    }
    let margin = line.before.split_once(" | ").map(|(margin, _)| margin);
    let is_excerpt = margin.is_some_and(|margin| margin.trim().chars().all(|c| c.is_ascii_digit()));
    let is_probe = line.before.trim_start().starts_with("-- ");
    let is_trace =
        [".cmake(", "CMakeLists.txt("].iter().any(|file| line.before.contains(file)) && line.before.contains("):  ");
    let has_option = line.after.contains(" [-W") || line.before.contains(r#""-W"#) || line.after.contains(r#""-W"#);
    is_excerpt || is_probe || is_trace || has_option
}

fn is_test(line: &Line) -> bool {
    #[rustfmt::skip]
    const RESULTS: [&str; 14] = [
        "PASSED", "SKIPPED ", "XFAIL", "XPASS", "PASS:", "[ RUN ", " OK ]", "=== RUN", "... ok", "... skipped",
        "... ignored", "   Passed ", "✓", "✔",
    ];
    let has_result = RESULTS.iter().any(|result| line.before.contains(result) || line.after.contains(result));
    // A message may be a test's parameter, with its spaces.
    let is_parameter =
        line.before.rsplit_once("::test").is_some_and(|(_, rest)| rest.contains('[') && !rest.contains(']'));
    let is_tap = line.before.strip_prefix("ok ").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    has_result || is_parameter || is_tap || has_word(line.before, &["expected", "expecting"]) && line.after.is_empty()
}

fn is_code(line: &Line) -> bool {
    #[rustfmt::skip]
    const STATEMENTS: [&str; 13] = [
        "case ", "return ", "#define ", "#if", "#error", "raise ", "throw ", "assert ", "except ", "import ", "* ::",
        "\\return", "@retval",
    ];
    let before = line.before;
    let after = line.after.trim_end();
    let is_name = !line.words.contains(' ');
    // "In case of" is prose, and so is an error's "return code".
    let last_words = before.rsplit([':', ']', '>']).next().unwrap_or_default().trim_start();
    let is_statement = STATEMENTS.iter().any(|it| last_words.starts_with(it) || before.trim_start().starts_with(it));
    let is_comment = ["// ", "/* ", "/** ", "///", "//!", "  * ", " # "].iter().any(|mark| before.contains(mark))
        || before.starts_with(" * ")
        || before.starts_with('#') && before.trim_start_matches('#').starts_with(' ') && !before.contains(':');
    let ends_as_code = after.ends_with(");") || after.ends_with(") {") || is_name && after.ends_with([';', ',', '{']);
    let is_compared = [" ==", " !="].iter().any(|it| before.trim_end().ends_with(it) || after.starts_with(it));
    let is_declared = is_name && after.trim_start().starts_with('=') && !after.contains(':');
    let is_in_longer_name = is_name && (before.ends_with('_') || before.ends_with(" ::"));
    let is_in_list = ["CUDA_SUCCESS,", "cudaSuccess,", "hipSuccess,"].iter().any(|first| before.contains(first));
    let is_searched_for = before.rsplit_once("grep ").is_some_and(|(_, arguments)| !arguments.contains(": "));
    is_statement && !last_words.starts_with("return code")
        || is_comment
        || ends_as_code
        || is_compared
        || is_declared
        || is_in_longer_name
        || is_in_list
        || is_searched_for
        || is_in_literal(line)
}

/// Logs quote their messages too, but after `=`, `:` or an exception's name.
fn is_in_literal(line: &Line) -> bool {
    let opening = ['"', '\''].into_iter().find_map(|quote| {
        let is_open = line.before.matches(quote).count() % 2 == 1 && !line.words.contains(quote);
        line.before
            .rfind(quote)
            .filter(|at| is_open && !line.before[..*at].ends_with(|c: char| is_in_name(c) && c != 'f'))
    });
    let Some(opening) = opening else { return false };
    let code = line.before[..opening].trim_end_matches('f');
    let callee =
        code.strip_suffix('(').map(|rest| rest.rsplit(|c| !is_in_name(c) && c != '!').next().unwrap_or_default());
    let is_exception =
        |name: &str| ["", "Err"].contains(&name) || name.ends_with("Error") || name.ends_with("Exception");
    let is_format = ["%s", "%d", "%x", "{}"].iter().any(|it| line.words.contains(it) || line.after.contains(it));
    let is_argument = is_format || callee.is_some_and(|name| !is_exception(name) || code.contains("raise "));
    let is_operand =
        [" = ", "<< ", "stderr, ", "match=", "Error, ", "echo ", "if "].iter().any(|it| code.ends_with(it));
    let is_continued = code.ends_with("        ") || line.after.ends_with("\",") && code.trim().is_empty();
    is_argument || is_operand || is_continued || line.after.contains("\" in ") || line.after.contains("' in str(")
}

/// A link, a manual's sentence or table, an option's help, or a name that is set as code in running text.
fn is_manual(line: &Line) -> bool {
    let before = line.before;
    let after = line.after.trim_start_matches(is_in_name);
    let is_in_link = before.rsplit([' ', '"', '\t']).next().is_some_and(|word| word.contains("://"));
    let rest = after.trim_start_matches(['`', '"', '\'', '*', ' ']);
    const DEFINITIONS: [&str; 6] =
        ["means ", "indicates ", "is returned", "will be returned", "being returned", "occurs when "];
    let is_defined = DEFINITIONS.iter().any(|it| rest.starts_with(it));
    // Sphinx's cross-references, and an example in a docstring.
    let is_markup = [":py:", ":c:", ":ref:`", ":class:`", "\\n>>> "].iter().any(|mark| before.contains(mark));
    let option = before.split_once(" --").and_then(|(_, rest)| rest.split_once("  "));
    let is_help = option.is_some_and(|(name, _)| name.starts_with(char::is_alphabetic) && name.split(' ').count() <= 3);
    let is_set_as_code = before.ends_with('`') && after.starts_with(['`', '\'']) && before.len() > 3;
    let is_reported = has_word(before, &["get", "got", "see", "getting", "failed", "fails", "returned", "gives"])
        || before.to_ascii_lowercase().contains("error:");
    is_in_link || is_defined || is_markup || is_help || before.ends_with("| `") || is_set_as_code && !is_reported
}

/// A row of `git log --oneline`, or a subject or a changelog's entry by its first word.
fn is_commit(line: &Line) -> bool {
    #[rustfmt::skip]
    const VERBS: [&str; 45] = [
        "fix", "fixes", "fixed", "bugfix", "add", "adds", "added", "handle", "handles", "avoid", "prevent", "improve",
        "remove", "revert", "update", "merge", "allow", "support", "don't", "feat", "chore", "docs", "catch", "report",
        "workaround", "refactor", "skip", "ignore", "change", "retry", "raise", "return", "detect", "document", "use",
        "replace", "disable", "enable", "mention", "wip", "suppress", "show", "correct", "adding", "fixing",
    ];
    let start = line.before.trim_start_matches(['*', '|', '-', '>', '/', '\\', ' ']);
    let first = start.split([' ', ':', ',']).next().unwrap_or_default();
    let is_hex = first.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let is_hash =
        is_hex && (7..=40).contains(&first.len()) && (first.len() < 10 || first.contains(char::is_alphabetic));
    let is_oneline = is_hash && start[first.len()..].starts_with(' ') && !start[first.len()..].starts_with(" |");
    let is_ticket = first.split_once('-').is_some_and(|(project, number)| {
        project.len() > 2
            && project.bytes().all(|it| it.is_ascii_uppercase())
            && number.split('-').next().unwrap_or_default().parse::<u32>().is_ok_and(|it| it > 99)
    });
    // A subject may begin with its area, as `[cuda]` or `init:`.
    let after_area =
        start.split_once([']', ':']).filter(|(area, _)| !area.contains(' ') && tone_of(area) == Tone::Plain);
    let begins_with_verb = |text: &str| {
        let verb = words(text).next().unwrap_or_default().to_ascii_lowercase();
        VERBS.contains(&verb.as_str()) && !text.contains("failed") && !text.starts_with("return code")
    };
    let is_subject = begins_with_verb(start) || after_area.is_some_and(|(_, rest)| begins_with_verb(rest));
    is_oneline || is_ticket || is_subject || line.after.ends_with(')') && line.after.contains("(#")
}

/// Only the message's own clause counts: in "checking if the GPU works: cuInit failed", the "if" is another's.
fn of_prose(line: &Line, is_by_parts: bool) -> Wording {
    const CONDITIONS: [&str; 11] =
        ["if", "when", "whether", "unless", "may", "might", "can", "will", "should", "would", "mentioning"];
    const FILLERS: [&str; 14] =
        ["the", "a", "an", "is", "are", "this", "that", "be", "of", "which", "it", "and", "or", "for"];
    const VERBS: [&str; 6] = ["could", "does", "did", "was", "were", "has"];
    let after_last = |text: &'_ str, marks: &[&str]| marks.iter().filter_map(|it| text.rfind(it)).max().unwrap_or(0);
    let before = line.before.replace("e.g.", "such as");
    let sentence = &before[after_last(&before, &[". ", "? ", "! "])..];
    if has_word(sentence, &["i", "we", "i'm", "my"]) && tone_of(sentence) != Tone::Aside {
        return Wording::Report;
    }
    let lower = sentence.to_ascii_lowercase();
    #[rustfmt::skip]
    const EXAMPLES: [&str; 8] = [
        "such as ", "for example", "for instance", "errors like ", "in case ", "indicates ", "will result in ",
        "will return ",
    ];
    let is_example = EXAMPLES.iter().any(|it| lower.contains(it));
    if is_example || has_word(sentence, &["you"]) && has_word(sentence, &CONDITIONS) && !lower.contains("did you") {
        return Wording::Mention;
    }
    if tone_of(&before) != Tone::Plain {
        return Wording::Report;
    }
    let clause = &before[after_last(&before, &[": ", "] ", "| ", "=\"", ". ", ", but "])..];
    // A tool's own sentence may go on as prose, but one that was put together from its parts has to stand alone.
    let tail = if is_by_parts { line.after.split([':', '.', ',', ';']).next().unwrap_or_default() } else { "" };
    let fillers = words(clause).chain(words(tail)).filter(|word| FILLERS.contains(&word.to_ascii_lowercase().as_str()));
    let is_supposed = has_word(clause, &CONDITIONS) || has_word(tail, &CONDITIONS[..4]);
    // Such a message begins with its subject, as in "NVIDIA-SMI couldn't find libnvidia-ml.so".
    let is_content =
        |word: &&str| word.starts_with(char::is_alphabetic) && !has_word(word, &FILLERS) && !has_word(word, &VERBS);
    let is_inside = is_by_parts
        && words(clause).filter(is_content).count() > 1
        && !has_word(clause, &["failed", "unable", "cannot", "couldn't", "not"]);
    if is_supposed || is_inside || fillers.count() >= 3 { Wording::Unclear } else { Wording::Report }
}

/// Follows the output of `git log`, `git diff`, `man` and Python's `help`, in which nothing is an event.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Listing {
    #[default]
    Outside,
    InCommit,
    InDiff,
    InHelp,
}

impl Listing {
    /// Takes each line in turn.
    pub fn holds(&mut self, line: &[u8]) -> bool {
        let hash = line.strip_prefix(b"commit ").and_then(|rest| rest.get(..7));
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start.as_bytes()));
        *self = match *self {
            _ if hash.is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit)) => Self::InCommit,
            _ if line.starts_with(b"diff --git ") => Self::InDiff,
            _ if line.starts_with(b"Help on ") && line.ends_with(b":") => Self::InHelp,
            _ if line == b"SYNOPSIS" => Self::InHelp,
            Self::Outside => Self::Outside,
            inside if line.is_empty() => inside,
            Self::InCommit if starts_with_any(&[" ", "Author", "Date:", "Merge:", "Commit", "Notes"]) => Self::InCommit,
            Self::InDiff if starts_with_any(&[" ", "+", "-", "@@", "\\", "index ", "new ", "old ", "deleted "]) => {
                Self::InDiff
            }
            Self::InDiff if starts_with_any(&["similarity ", "rename ", "Binary "]) => Self::InDiff,
            // Its headings are in capitals, and its text is indented.
            Self::InHelp if line[0] == b' ' || line.iter().all(|it| it.is_ascii_uppercase() || *it == b' ') => {
                Self::InHelp
            }
            _ => Self::Outside,
        };
        *self != Self::Outside
    }
}
