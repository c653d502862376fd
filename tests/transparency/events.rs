//! Reads a log, holds it to the rules of the format, and matches its events against patterns.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// An event's members as text, with references spelled out: an object's id becomes its role or path, and `returned`
/// and `repeat` get their request's `name`. Variables are called `env.NAME`.
pub type Event = BTreeMap<String, String>;

pub struct Log {
    pub events: Vec<Event>,
    /// The inodes of the objects that have not been unloaded.
    pub loaded_inodes: BTreeSet<u64>,
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.escape_default().collect(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn flatten(line: &str) -> Result<Event> {
    ensure!(line.starts_with("{\"e\":"), "`e` is not the first member");
    let mut event = Event::new();
    for (key, value) in serde_json::from_str::<serde_json::Map<_, _>>(line)? {
        match value.as_object() {
            Some(inner) => event.extend(inner.iter().map(|(name, value)| (format!("{key}.{name}"), text_of(value)))),
            None => _ = event.insert(key, text_of(&value)),
        }
    }
    Ok(event)
}

/// What earlier lines have established.
#[derive(Default)]
struct History {
    object_names: HashMap<String, String>,
    loaded: HashMap<String, Option<u64>>,
    request_names: HashMap<String, Option<String>>,
    returned: BTreeSet<String>,
    last_seq: u64,
}

impl History {
    fn admit(&mut self, mut event: Event) -> Result<Event> {
        let member = |key: &str| event.get(key).cloned().with_context(|| format!("no {key}"));
        let kind = member("e")?;
        if kind == "request" || kind == "close" {
            self.last_seq += 1;
            ensure!(member("seq")? == self.last_seq.to_string(), "a sequence number was skipped");
        }
        match kind.as_str() {
            "object" => {
                let name = member("role").or(member("path"))?;
                ensure!(self.object_names.insert(member("id")?, name).is_none(), "the id was used before");
                self.loaded.insert(member("id")?, event.get("ino").map(|inode| inode.parse()).transpose()?);
                return Ok(event);
            }
            "unload" => _ = self.loaded.remove(&member("id")?).context("the object is not loaded")?,
            "request" => _ = self.request_names.insert(member("seq")?, member("name").ok()),
            "returned" | "repeat" => {
                ensure!(kind == "repeat" || self.returned.insert(member("seq")?), "it returned before");
                let name = self.request_names.get(&member("seq")?).context("no such request")?;
                event.extend(name.clone().map(|name| ("name".into(), name)));
            }
            _ => {}
        }
        for (_, id) in event.iter_mut().filter(|(key, _)| matches!(key.as_str(), "caller" | "id")) {
            *id = self.object_names.get(id).context("no such object")?.clone();
        }
        Ok(event)
    }
}

impl Log {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut history = History::default();
        let admit = |line: &str| flatten(line).and_then(|event| history.admit(event)).context(line.to_owned());
        let events = text.lines().map(admit).collect::<Result<Vec<_>>>()?;
        let log = Self { events, loaded_inodes: history.loaded.into_values().flatten().collect() };

        let start = log.events.first().context("the log is empty")?;
        // A forked child may have inherited a seccomp filter, which forbids asking for paths.
        let paths = if start.contains_key("forked_from") { "exe=* cwd=*" } else { "exe=/* cwd=/*" };
        let complete_start: Pattern = format!("start v=1 pid=* ppid=* uid=* time=* host=* argv=* {paths}").parse()?;
        ensure!(complete_start.matches(start), "the log begins with {start:?}");
        ensure!(name.starts_with(&format!("{}-", start["pid"])) && name.ends_with(".jsonl"), "the log is named {name}");
        for once in ["start", "ready", "object role=program", "object role=loader", "object role=shim ino=*"] {
            ensure!(log.matching(&once.parse()?).count() == 1, "not exactly one `{once}` in\n{text}");
        }
        Ok(log)
    }

    pub fn matching(&self, pattern: &Pattern) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| pattern.matches(event))
    }

    /// How often the requests that match were made.
    pub fn calls(&self, pattern: &Pattern) -> Result<u64> {
        let mut counts: HashMap<_, _> = self.matching(pattern).map(|request| (&request["seq"], 1)).collect();
        for repeat in self.matching(&"repeat".parse()?) {
            if let Some(count) = counts.get_mut(&repeat["seq"]) {
                *count = repeat["count"].parse()?;
            }
        }
        Ok(counts.values().sum())
    }
}

/// `EVENT KEY=GLOB...`, where a glob of `-` means that the member is absent.
pub struct Pattern(Vec<(String, Option<glob::Pattern>)>);

impl FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let member = |word: &str| {
            let (key, glob) = word.split_once('=').context("expected KEY=GLOB")?;
            Ok((key.to_owned(), (glob != "-").then(|| glob.parse()).transpose()?))
        };
        format!("e={text}").split(' ').map(member).collect::<Result<_>>().map(Self)
    }
}

impl Pattern {
    pub fn matches(&self, event: &Event) -> bool {
        self.0.iter().all(|(key, glob)| match (glob, event.get(key)) {
            (Some(glob), Some(value)) => glob.matches(value),
            (glob, value) => glob.is_none() && value.is_none(),
        })
    }
}
