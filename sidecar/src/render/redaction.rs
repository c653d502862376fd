//! Hides who ran a program, where, and with what arguments. `docs/clusters.md` says exactly what goes.
//!
//! Two names never get one placeholder, so files that differ still do.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::Block;
use crate::snapshot::{Origin, Snapshot};
use crate::text::{base_name, dir_name};

const HOME_PARENTS: [&str; 3] = ["/home/", "/Users/", "/users/"];
const ARGUMENTS: &str = "ARGS";
/// Longer than any host name, and than any likely home folder.
const LONGEST_SECRET: usize = 512;
const COLUMN_GAP: &str = "   ";
/// Names that give nobody away, and that paths and reports use in another sense.
const COMMON_WORDS: &str = "admin amd app bin child code cuda debug debugger dev device docker driver error etc gpu \
    gpuwhy helper hip home host hsa julia kernel lib loader local localhost nobody note nvidia ok opt package path \
    proc program python real render rocm root run runtime stub sys tmp ubuntu unknown user usr var video warning";

#[derive(Default)]
pub struct Redactor {
    /// What is replaced wherever it stands as a whole word.
    secrets: HashMap<String, String>,
    longest: usize,
    users: Numbered,
    homes: Numbered,
    hosts: Numbered,
}

#[derive(Default)]
struct Numbered(HashMap<String, usize>);

impl Numbered {
    /// `HOST` for the first name, `HOST2` for the second.
    fn placeholder(&mut self, kind: &str, name: &str) -> String {
        let next = self.0.len() + 1;
        match *self.0.entry(name.to_owned()).or_insert(next) {
            1 => kind.to_owned(),
            number => format!("{kind}{number}"),
        }
    }
}

impl Redactor {
    pub fn learn(&mut self, Origin { host, user, home, .. }: &Origin) {
        let home = home.trim_end_matches('/');
        // Services often have `/` or `/tmp` for a home.
        if home == "/root" || (home.starts_with('/') && (dir_name(home) != "/" || is_telling(base_name(home)))) {
            let placeholder = self.home(home);
            self.hide(home, placeholder);
        }
        if is_telling(user) {
            let placeholder = self.users.placeholder("USER", user);
            self.hide(user, placeholder);
        }
        let short = host.split('.').next().unwrap_or(host);
        for name in [host, short].into_iter().filter(|name| is_telling(name)) {
            let placeholder = self.hosts.placeholder("HOST", host);
            self.hide(name, placeholder);
        }
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> serde_json::Result<Snapshot> {
        snapshot.origins().iter().for_each(|origin| self.learn(origin));
        serde_json::from_value(self.data(snapshot)?)
    }

    pub fn data(&mut self, data: &impl Serialize) -> serde_json::Result<Value> {
        let mut value = serde_json::to_value(data)?;
        self.json(&mut value);
        Ok(value)
    }

    fn json(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    self.member(&key, &mut member);
                    members.insert(if key.contains('/') { self.text(&key) } else { key }, member);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    pub fn block(&mut self, block: &mut Block) {
        match block {
            Block::Heading { summary: text, .. } | Block::Sentence(text) => *text = self.text(text),
            Block::Detail(lines) | Block::Lines(lines) => lines.iter_mut().for_each(|line| *line = self.row(line)),
        }
    }

    fn member(&mut self, key: &str, value: &mut Value) {
        match (key, &mut *value) {
            ("host", Value::String(name)) if !name.is_empty() => *name = self.hosts.placeholder("HOST", name),
            ("user", Value::String(name)) if !name.is_empty() => *name = self.users.placeholder("USER", name),
            ("argv", Value::Array(words)) => {
                // A program that sets its own title puts its arguments into the first word.
                let title = words.first().and_then(Value::as_str).unwrap_or_default();
                let name = self.text(title.split(' ').next().unwrap_or(title));
                *words = [name.as_str(), ARGUMENTS].into_iter().take(words.len()).map(Value::from).collect();
            }
            _ => self.json(value),
        }
    }

    /// Keeps the columns of a table where they were, as far as there is room.
    fn row(&mut self, line: &str) -> String {
        let (mut row, mut column) = (String::new(), 0usize);
        for cell in without_arguments(line).split_inclusive(COLUMN_GAP) {
            let text = cell.trim_matches(' ');
            if !text.is_empty() {
                let start = column + cell.len() - cell.trim_start_matches(' ').len();
                let padding = start.saturating_sub(row.chars().count()).max(if row.is_empty() { 0 } else { 2 });
                row += &(" ".repeat(padding) + &self.text(text));
            }
            column += cell.chars().count();
        }
        row
    }

    fn text(&mut self, text: &str) -> String {
        let text = without_arguments(text);
        let (mut redacted, mut at) = (String::with_capacity(text.len()), 0);
        while let Some(c) = text[at..].chars().next() {
            let (rest, in_word) = (&text[at..], text[..at].ends_with(char::is_alphanumeric));
            match self.secret(rest, in_word).or_else(|| self.any_home(rest)) {
                Some((length, placeholder)) => (redacted, at) = (redacted + &placeholder, at + length),
                None => {
                    redacted.push(c);
                    at += c.len_utf8();
                }
            }
        }
        redacted
    }

    /// The longest secret that `text` begins with. A home folder may be mounted below another path.
    fn secret(&self, text: &str, in_word: bool) -> Option<(usize, String)> {
        if in_word && !text.starts_with('/') {
            return None;
        }
        let ends_word = |end: &usize| text.get(*end..).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        let words = (1..=self.longest.min(text.len())).rev().filter(ends_word).map(|end| &text[..end]);
        let mut words = words.filter(|word| !in_word || dir_name(word) != "/");
        words.find_map(|word| Some((word.len(), self.secrets.get(word)?.clone())))
    }

    /// Anybody's home folder at the start of `text`.
    fn any_home(&mut self, text: &str) -> Option<(usize, String)> {
        let parent = HOME_PARENTS.iter().find(|parent| text.starts_with(**parent))?;
        let name = text[parent.len()..].split(|c: char| !c.is_alphanumeric() && !"._-@".contains(c)).next()?;
        let name = Some(name.trim_end_matches('.')).filter(|name| !name.is_empty() && !is_library(name))?;
        let home = &text[..parent.len() + name.len()];
        Some((home.len(), self.home(home)))
    }

    fn home(&mut self, home: &str) -> String {
        self.homes.placeholder("/home/USER", home)
    }

    fn hide(&mut self, secret: &str, placeholder: String) {
        self.longest = self.longest.max(secret.len().min(LONGEST_SECRET));
        self.secrets.entry(secret.to_owned()).or_insert(placeholder);
    }
}

fn is_library(name: &str) -> bool {
    name.ends_with(".so") || name.contains(".so.")
}

/// A number could be part of any version, and an address is more than a number.
fn is_telling(name: &str) -> bool {
    let is_common = COMMON_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(name));
    name.len() > 1 && !is_common && !name.bytes().all(|byte| byte.is_ascii_digit())
}

/// Cuts a suggested `gpuwhy … -- PROGRAM ARGUMENTS` after the program.
fn without_arguments(text: &str) -> String {
    let command = text.split_once("gpuwhy ").and_then(|(_, rest)| rest.split_once(" -- "));
    match command.and_then(|(_, command)| command.split_once(' ')) {
        Some((_, arguments)) => format!("{}{ARGUMENTS}", &text[..text.len() - arguments.len()]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn redactor(user: &str, home: &str, host: &str) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn(&Origin { user: user.into(), home: home.into(), host: host.into(), rank: None });
        redactor
    }

    #[test]
    fn whole_names_go_and_different_homes_stay_different() {
        let mut redactor = redactor("ada", "/gpfs/u/ada", "node1.example.org");
        for (text, redacted) in [
            ("/gpfs/u/ada/lib:/home/bob/lib:/home/eve.", "/home/USER/lib:/home/USER2/lib:/home/USER3."),
            ("/mnt/gpfs/u/ada /tmp/ada_env/adapter.so", "/mnt/home/USER /tmp/USER_env/adapter.so"),
            ("node1.example.org, node1 and node17", "HOST, HOST and node17"),
            ("try: gpuwhy run --fix -- app --token x", "try: gpuwhy run --fix -- app ARGS"),
        ] {
            assert_eq!(redactor.text(text), redacted);
        }
    }

    #[test]
    fn names_that_give_nobody_away_stay_outside_home_folders() {
        let text = "/proc/driver/nvidia/version, /tmp/x, /srv/root, /home/libcuda.so.1";
        assert_eq!(redactor("nvidia", "/tmp", "1").text(text), text);
        assert_eq!(redactor("root", "/root", "").text("/root/lib /srv/root --root"), "/home/USER/lib /srv/root --root");
    }

    #[test]
    fn columns_stay_aligned() {
        let mut redactor = redactor("", "/home/alexandra", "");
        assert_eq!(redactor.row("  a   /home/alexandra/x    b"), "  a   /home/USER/x         b");
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_user_name_is_gone_from_any_text(before in ".{0,20}[/ :é]?-", user in "zq[a-zé._]{1,8}", after in "/.{0,20}") {
            let redacted = redactor(&user, "", "").row(&format!("{before}{user}{after}"));
            prop_assert!(!redacted.contains(&user), "{redacted}");
        }
    }
}
