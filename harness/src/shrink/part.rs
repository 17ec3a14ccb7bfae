//! What can be taken out of a draft: steps, files and fields. No I/O.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::Draft;
use crate::{
    model::Json,
    scenario::{has_yaml_name, yaml},
    support::normalised,
};

/// The keys of a verb whose values are sent to the server.
const BODIES: [&str; 5] = ["manifest", "merge", "strategic", "json", "body"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Index(usize),
    Name(String),
}

/// Where a tree of values is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Scenario,
    /// The documents in a text of the scenario, such as a step's `stdin`.
    Text(Vec<Key>),
    /// The documents in a file.
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    place: Place,
    /// Empty for a whole file.
    path: Vec<Key>,
    /// For a field, how far down in its manifest it is.
    pub depth: usize,
}

fn children(value: &Value) -> Vec<(Key, &Value)> {
    match value {
        Value::Array(items) => {
            let items = items.iter().enumerate();
            items.map(|(index, it)| (Key::Index(index), it)).collect()
        }
        Value::Object(map) => {
            let entries = map.iter();
            entries.map(|(k, it)| (Key::Name(k.clone()), it)).collect()
        }
        _ => Vec::new(),
    }
}

fn child_path(path: &[Key], key: Key) -> Vec<Key> {
    [path, &[key]].concat()
}

fn is_named(key: Option<&Key>, names: &[&str]) -> bool {
    matches!(key, Some(Key::Name(name)) if names.contains(&name.as_str()))
}

fn value_at<'a>(root: &'a mut Value, path: &[Key]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, key| match key {
        Key::Index(index) => value.get_mut(index),
        Key::Name(name) => value.get_mut(name),
    })
}

/// The steps in the list at `path`, and those in the blocks among them.
fn steps_in<'a>(list: &'a Value, path: &[Key], found: &mut Vec<(Vec<Key>, &'a Value)>) {
    for (index, step) in children(list) {
        let path = child_path(path, index);
        found.push((path.clone(), step));
        for verb in ["repeat", "branch", "race", "sweep"] {
            let path = child_path(&path, Key::Name(verb.to_owned()));
            for (key, value) in children(&step[verb]) {
                if is_named(Some(&key), &["steps", "then"]) {
                    steps_in(value, &child_path(&path, key), found);
                } else if is_named(Some(&key), &["arms", "actors"]) {
                    let path = child_path(&path, key);
                    for (name, list) in children(value) {
                        steps_in(list, &child_path(&path, name), found);
                    }
                }
            }
        }
    }
}

/// Whether a step, or one in it, says what must come of it. An `include` may.
pub(super) fn has_expectation(step: &Value) -> bool {
    let list = Value::from([step.clone()]);
    let mut steps = Vec::new();
    steps_in(&list, &[], &mut steps);
    steps.iter().any(|(_, step)| {
        let expects = step.get("expect").is_some_and(|it| it != "any");
        expects || step.get("sweep").is_some() || step.get("include").is_some()
    })
}

/// Adds all that is in `value`, except what says which object it is.
fn fields_in(value: &Value, parent: &Part, found: &mut Vec<Part>) {
    let is_object = value.get("apiVersion").is_some() && value.get("kind").is_some();
    let is_metadata = is_named(parent.path.last(), &["metadata"]);
    let is_lone_document = parent.path.is_empty() && value.items().len() == 1;
    for (key, child) in children(value) {
        let stays = is_lone_document
            || (is_object && is_named(Some(&key), &["apiVersion", "kind", "metadata"]))
            || (is_metadata && is_named(Some(&key), &["name", "generateName", "namespace"]));
        let part = Part {
            place: parent.place.clone(),
            path: child_path(&parent.path, key),
            depth: parent.depth + 1,
        };
        fields_in(child, &part, found);
        if !stays {
            found.push(part);
        }
    }
}

/// A Helm template may read as YAML, but would not be written back as it was.
fn documents_in(text: &str) -> Option<Value> {
    if text.contains("{{") {
        return None;
    }
    yaml::maps_in(text).map(Value::from)
}

/// Later parts go first, so that the indices of the others stay right.
fn remove(root: &mut Value, mut paths: Vec<&[Key]>) {
    paths.sort();
    for (last, parent) in paths.iter().rev().filter_map(|path| path.split_last()) {
        match (value_at(root, parent), last) {
            (Some(Value::Array(items)), Key::Index(index)) if *index < items.len() => {
                items.remove(*index);
            }
            (Some(Value::Object(map)), Key::Name(name)) => {
                map.shift_remove(name);
            }
            _ => {}
        }
    }
}

fn text_without(text: &str, paths: Vec<&[Key]>) -> String {
    let mut documents = documents_in(text).unwrap_or_default();
    remove(&mut documents, paths);
    yaml::write_like(text, documents.items())
}

impl Part {
    fn whole(place: Place, path: Vec<Key>) -> Self {
        Self {
            place,
            path,
            depth: 0,
        }
    }

    /// Its index, if it is one of the scenario's own steps.
    pub fn step_index(&self) -> Option<usize> {
        match (&self.place, &self.path[..]) {
            (Place::Scenario, [_, Key::Index(index)]) => Some(*index),
            _ => None,
        }
    }
}

impl Draft {
    fn all_steps(&self) -> Vec<(Vec<Key>, &Value)> {
        let mut found = Vec::new();
        let path = [Key::Name("steps".to_owned())];
        steps_in(&self.scenario.root["steps"], &path, &mut found);
        found
    }

    pub fn step_count(&self) -> usize {
        self.all_steps().len()
    }

    /// Every step but the last, and those in the last that expect nothing.
    pub(super) fn removable_steps(&self) -> Vec<Part> {
        let last = Key::Index(self.steps().len().saturating_sub(1));
        let mut steps = self.all_steps();
        steps.retain(|(path, step)| path[1] != last || (path.len() > 2 && !has_expectation(step)));
        let paths = steps.into_iter().map(|(path, _)| path);
        paths.map(|it| Part::whole(Place::Scenario, it)).collect()
    }

    /// Those of the steps before the last. A `wait` needs its own, to know when to end.
    pub(super) fn removable_expectations(&self) -> Vec<Part> {
        let earlier = self.steps().split_last().map_or(&[][..], |(_, it)| it);
        let expects = |step: &Value| step.get("expect").is_some() && step.get("wait").is_none();
        let steps = earlier.iter().enumerate().filter(|(_, step)| expects(step));
        let name = |name: &str| Key::Name(name.to_owned());
        let paths = steps.map(|(index, _)| vec![name("steps"), Key::Index(index), name("expect")]);
        paths.map(|it| Part::whole(Place::Scenario, it)).collect()
    }

    pub(super) fn removable_files(&self) -> Vec<Part> {
        let places = self.files.names().map(|name| Place::File(name.to_owned()));
        places.map(|it| Part::whole(it, Vec::new())).collect()
    }

    /// Those of manifests, patches and values, whether in a step, in its input or in a file.
    pub(super) fn removable_fields(&self) -> Vec<Part> {
        let mut found = Vec::new();
        let mut texts = Vec::new();
        for (path, step) in self.all_steps() {
            for (verb, keys) in children(step) {
                if is_named(Some(&verb), &["expect", "capture"]) {
                    continue;
                }
                let path = child_path(&path, verb);
                for (key, value) in children(keys) {
                    let path = child_path(&path, key);
                    if is_named(path.last(), &BODIES) {
                        fields_in(value, &Part::whole(Place::Scenario, path), &mut found);
                    } else if is_named(path.last(), &["stdin"]) {
                        texts.push((Place::Text(path), value.text()));
                    } else if is_named(path.last(), &["args"]) {
                        let mut patches = children(value);
                        patches.retain(|(_, it)| it.text().starts_with("{\""));
                        for (index, patch) in patches {
                            texts.push((Place::Text(child_path(&path, index)), patch.text()));
                        }
                    }
                }
            }
        }
        for name in self.files.names().filter(|name| self.is_manifest(name)) {
            let text = self.files.text(name).unwrap_or_default();
            texts.push((Place::File(name.to_owned()), text));
        }
        for (place, text) in texts {
            let documents = documents_in(text).unwrap_or_default();
            fields_in(&documents, &Part::whole(place, Vec::new()), &mut found);
        }
        found
    }

    /// An included file has expectations, and the API server's own files would each take a boot.
    fn is_manifest(&self, name: &Path) -> bool {
        let clusters = children(&self.scenario.root["clusters"]);
        let mut holders: Vec<&Value> = clusters.into_iter().map(|(_, it)| it).collect();
        let mut others = Vec::new();
        for (_, step) in self.all_steps() {
            holders.extend([&step["upgrade"], &step["restart"]]);
            others.extend(step.get("include"));
        }
        let flags = holders
            .iter()
            .flat_map(|it| children(&it["apiServerFlags"]));
        others.extend(flags.filter_map(|(_, flag)| flag.get("file")));
        let is_this = |path: &&Value| normalised(&self.folder.join(path.text())) == name;
        has_yaml_name(name) && !name.ends_with("Chart.yaml") && !others.iter().any(is_this)
    }

    pub(super) fn without<'a>(&self, parts: impl IntoIterator<Item = &'a Part>) -> Self {
        let mut by_place: BTreeMap<&Place, Vec<&[Key]>> = BTreeMap::new();
        for part in parts {
            by_place.entry(&part.place).or_default().push(&part.path);
        }
        let mut smaller = self.clone();
        for (place, paths) in by_place {
            match place {
                Place::Scenario => remove(&mut smaller.scenario.root, paths),
                Place::Text(path) => {
                    if let Some(Value::String(text)) = value_at(&mut smaller.scenario.root, path) {
                        *text = text_without(text, paths);
                    }
                }
                Place::File(name) if paths.iter().any(|path| path.is_empty()) => {
                    smaller.files.remove(name);
                }
                Place::File(name) => {
                    let text = text_without(self.files.text(name).unwrap_or_default(), paths);
                    smaller.files.set_text(name, &text);
                }
            }
        }
        smaller
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::scenario;

    fn draft(body: &str) -> Draft {
        let (editable, _) = scenario(body).unwrap().editable().unwrap();
        Draft::in_place(editable, PathBuf::new())
    }

    #[test]
    fn the_last_step_keeps_all_that_expects_something() {
        let whole = draft(
            "steps:
- {exec: {command: [a]}, expect: {exit: 1}}
- branch:
    arms:
      one:
      - exec: {command: [b]}
      - repeat: {times: 2, steps: [exec: {command: [c]}, {exec: {command: [d]}, expect: {exit: 1}}]}",
        );
        let last = json!({"exec": {"command": ["d"]}, "expect": {"exit": 1}});
        let arm = json!([{"repeat": {"times": 2, "steps": [last]}}]);
        assert_eq!(
            whole.without(&whole.removable_steps()).steps(),
            [json!({"branch": {"arms": {"one": arm}}})]
        );
    }

    #[test]
    fn an_object_keeps_what_names_it_and_an_expectation_stays_whole() {
        let mut whole = draft(
            r#"steps:
- apply: {manifest: {apiVersion: v1, kind: A, metadata: {name: a, labels: {b: c}}, spec: [1, 2]}}
  expect: {object: {spec: [1, 2]}}
- kubectl: {args: [patch, -p, '{"a":1}'], stdin: "a: 1\n"}"#,
        );
        let object = "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n";
        whole.files.set_text("a.yaml", &format!("{object}b: 1\n"));
        whole.files.set_text("b.yaml", "a: '{{ .Values.a }}'");

        let bare = whole.without(&whole.removable_fields());
        let manifest = json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}});
        let expected = [
            json!({"apply": {"manifest": manifest}, "expect": {"object": {"spec": [1, 2]}}}),
            json!({"kubectl": {"args": ["patch", "-p", "{}"], "stdin": "{}\n"}}),
        ];
        assert_eq!(bare.steps(), expected);
        assert_eq!(bare.files.text(Path::new("a.yaml")), Some(object));
        assert!(bare.files.agrees_with(&whole.files, Path::new("b.yaml")));
    }
}
