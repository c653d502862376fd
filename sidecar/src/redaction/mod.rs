//! Hides who ran a program, where, with what arguments and with what secrets. `docs/clusters.md` says exactly what goes.
//!
//! It works on a snapshot, before the rules make any sentence. So it never meets gpuwhy's own words, and a report that
//! is made from its result cannot hold anything that a redacted recording would not.

mod names;
mod secrets;
mod walk;

use std::cell::RefCell;

use self::names::Names;
pub use self::secrets::without_secrets;
use self::walk::Walk;
use crate::recorded;
use crate::snapshot::{Env, Origin, Process, Snapshot};

const ARGUMENTS: &str = "ARGS";
/// A shorter value, such as `1` or `false`, is a setting, and would be found in many texts by chance.
const SHORTEST_SECRET: usize = 8;

/// It remembers its placeholders, so one name is the same in every snapshot that it is given.
#[derive(Default)]
pub struct Redactor {
    names: Names,
    secret_values: Vec<String>,
}

impl Redactor {
    pub fn learn(&mut self, origin: &Origin) {
        self.names.learn(origin);
    }

    /// If the variable holds a secret, that is hidden wherever it turns up, in whatever form.
    pub fn learn_variable(&mut self, name: &str, value: String) {
        if secrets::is_secret_name(name) && value.len() >= SHORTEST_SECRET && !value.starts_with('/') {
            self.secret_values.push(value);
        }
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> serde_json::Result<Snapshot> {
        for origin in snapshot.origins() {
            self.learn(&origin);
        }
        let mut hidden = snapshot.clone();
        drop_arguments_and_secrets(&mut hidden);
        let json = {
            let redactor = RefCell::new(&mut *self);
            serde_json::to_string(&Walk(&hidden, &|text| redactor.borrow_mut().text(text)))?
        };
        let mut hidden: Snapshot = serde_json::from_str(&json)?;

        // These go even when they are common words, which stay inside paths.
        hidden.origin.user = self.names.user(&snapshot.origin.user);
        hidden.origin.host = self.host(&snapshot.origin.host);
        for (process, original) in hidden.processes.iter_mut().zip(&snapshot.processes) {
            process.host = self.host(&original.host);
            // JSON does not carry these.
            for (load, original) in process.loads.iter_mut().zip(&original.loads) {
                load.seq = original.seq;
            }
        }
        Ok(hidden)
    }

    pub fn host(&mut self, name: &str) -> String {
        self.names.host(name)
    }

    /// One piece of data, such as a path, a variable's value or a line of a log.
    pub fn text(&mut self, text: &str) -> String {
        let mut text = secrets::hide_in(text);
        for value in &self.secret_values {
            text = text.replace(value, secrets::HIDDEN);
        }
        self.names.hide_in(&text)
    }
}

fn drop_arguments_and_secrets(snapshot: &mut Snapshot) {
    let drop_secrets = |env: &mut Env| env.retain(|name, _| !recorded::is_secret(name.as_bytes()));
    for process in &mut snapshot.processes {
        process.argv = without_arguments(program_of(process), process.argv.len());
        drop_secrets(&mut process.env);
        for (_, env) in &mut process.env_changes {
            drop_secrets(env);
        }
    }
    if let Some(keep) = &mut snapshot.keep {
        keep.argv = without_arguments(keep.argv.first().map_or("", String::as_str), keep.argv.len());
    }
    for setup in &mut snapshot.setups {
        drop_secrets(&mut setup.env);
    }
}

/// A program that sets its own title puts its arguments into the first word. That cannot be told from a path with a
/// space in it, so both give way to the path of the executable.
fn program_of(process: &Process) -> &str {
    let first = process.argv.first().map_or("", String::as_str);
    match first.split_once(' ') {
        None => first,
        Some((title, _)) if process.exe.is_empty() => title,
        Some(_) => &process.exe,
    }
}

fn without_arguments(program: &str, words: usize) -> Vec<String> {
    [program, ARGUMENTS].into_iter().take(words).map(str::to_owned).collect()
}
