//! JSON Schemas and JSON documents as sets of lines, so that "only ever added to" means "is a subset of".

use std::collections::BTreeSet;

use serde_json::Value;

/// One thing that a schema allows at one place.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// As in `.processes[].pid: integer uint32`, or `.processes[].role = child`. Rust's names for types are not in it.
    pub line: String,
    /// For a variant: its enum and its name, as in `Role::child`.
    pub variant: Option<String>,
}

pub fn shapes(schema: &Value) -> Vec<Shape> {
    let mut walk = Walk { definitions: &schema["$defs"], entered: Vec::new(), shapes: Vec::new() };
    walk.visit(schema, "");
    walk.shapes
}

struct Walk<'a> {
    definitions: &'a Value,
    /// The definitions that lead to the present place. A type that holds itself is followed once.
    entered: Vec<&'a str>,
    shapes: Vec<Shape>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, path: &str) {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.enter(reference.trim_start_matches("#/$defs/"), path);
        }
        for choice in list(&schema["anyOf"]) {
            self.visit(choice, path);
        }
        for variant in list(&schema["oneOf"]) {
            for name in variant["properties"].as_object().into_iter().flat_map(|fields| fields.keys()) {
                self.add_variant(path, name);
            }
            self.visit(variant, path);
        }
        for name in list(&schema["enum"]).iter().chain([&schema["const"]]).filter_map(Value::as_str) {
            self.add_variant(path, name);
        }
        for kind in list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str) {
            let width = schema["format"].as_str().unwrap_or_default();
            self.shapes.push(Shape { line: format!("{path}: {kind} {width}"), variant: None });
        }
        self.visit_parts(schema, path);
    }

    fn visit_parts(&mut self, schema: &'a Value, path: &str) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            self.visit(field, &format!("{path}.{name}"));
        }
        for (index, member) in list(&schema["prefixItems"]).iter().enumerate() {
            self.visit(member, &format!("{path}[{index}]"));
        }
        for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[keyword].is_object() {
                self.visit(&schema[keyword], &format!("{path}{step}"));
            }
        }
    }

    fn enter(&mut self, name: &'a str, path: &str) {
        if self.entered.contains(&name) {
            return;
        }
        self.entered.push(name);
        self.visit(&self.definitions[name], path);
        self.entered.pop();
    }

    fn add_variant(&mut self, path: &str, name: &str) {
        // Each use of a generic enum is a definition of its own: Fact, Fact2 and so on.
        let owner = self.entered.last().map_or("", |owner| owner.trim_end_matches(char::is_numeric));
        self.shapes.push(Shape { line: format!("{path} = {name}"), variant: Some(format!("{owner}::{name}")) });
    }
}

/// Adds a line for each text and each field's name in `value`. Those that are variants equal a shape's.
pub fn add_values(value: &Value, path: &str, lines: &mut BTreeSet<String>) {
    match value {
        Value::String(name) => _ = lines.insert(format!("{path} = {name}")),
        Value::Array(items) => items.iter().for_each(|item| add_values(item, &format!("{path}[]"), lines)),
        Value::Object(fields) => {
            for (name, field) in fields {
                lines.insert(format!("{path} = {name}"));
                add_values(field, &format!("{path}.{name}"), lines);
            }
        }
        _ => {}
    }
}
