//! Hides who ran a program, where, with what arguments and with what secrets. `docs/clusters.md` says exactly what goes.
//!
//! It works on a snapshot, before the rules make any sentence. So it never meets gpuwhy's own words, and a report that
//! is made from its result cannot hold anything that a redacted recording would not.

mod names;
mod secrets;
mod walk;

use std::cell::RefCell;

use serde::Deserialize;

use self::names::Names;
use self::walk::Walk;
use crate::snapshot::{Env, Origin, Snapshot};

const ARGUMENTS: &str = "ARGS";

/// It remembers its placeholders, so one name is the same in every snapshot that it is given.
#[derive(Default)]
pub struct Redactor {
    names: Names,
}

impl Redactor {
    pub fn learn(&mut self, origin: &Origin) {
        self.names.learn(origin);
    }

    pub fn snapshot(&mut self, snapshot: &Snapshot) -> serde_json::Result<Snapshot> {
        for origin in snapshot.origins() {
            self.learn(&origin);
        }
        let mut hidden = snapshot.clone();
        drop_arguments_and_secrets(&mut hidden);
        let mut hidden = {
            let hide = RefCell::new(|text: &str| self.text(text));
            Snapshot::deserialize(Walk::new(serde_json::to_value(hidden)?, &hide))?
        };

        // These go even when they are common words, which stay inside paths.
        hidden.origin.user = self.names.user(&snapshot.origin.user);
        hidden.origin.host = self.host(&snapshot.origin.host);
        for (process, original) in hidden.processes.iter_mut().zip(&snapshot.processes) {
            process.host = self.host(&original.host);
        }
        Ok(hidden)
    }

    pub fn host(&mut self, name: &str) -> String {
        self.names.host(name)
    }

    /// One piece of data, such as a path, a variable's value or a line of a log.
    pub fn text(&mut self, text: &str) -> String {
        self.names.hide_in(&secrets::hide_in(text))
    }
}

fn drop_arguments_and_secrets(snapshot: &mut Snapshot) {
    let drop_secrets = |env: &mut Env| env.retain(|name, _| !secrets::is_secret_name(name));
    for process in &mut snapshot.processes {
        process.argv = without_arguments(&process.argv);
        drop_secrets(&mut process.env);
        for (_, env) in &mut process.env_changes {
            drop_secrets(env);
        }
    }
    if let Some(keep) = &mut snapshot.keep {
        keep.argv = without_arguments(&keep.argv);
    }
    for setup in &mut snapshot.setups {
        drop_secrets(&mut setup.env);
    }
}

fn without_arguments(argv: &[String]) -> Vec<String> {
    // A program that sets its own title puts its arguments into the first word.
    let name = argv.first().and_then(|title| title.split(' ').next()).unwrap_or_default();
    [name, ARGUMENTS].into_iter().take(argv.len()).map(str::to_owned).collect()
}
