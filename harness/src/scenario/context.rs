//! What reading a step needs to know about the scenario around it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde_json::Value;

use super::{
    manifest::Files,
    source::{Problem, Span},
    template::Variables,
    yaml::{Kind, Node},
};

/// A step is read once when the scenario loads. One with references is read again, with their
/// values, just before it runs.
#[derive(Clone)]
pub(crate) struct Context<'a> {
    pub files: &'a Files,
    clusters: Vec<&'a str>,
    variables: Option<&'a Variables>,
    /// The names that earlier steps gave to things, by what they name.
    defined: BTreeSet<(&'static str, String)>,
    /// Each fixture's verb and keys so far, by name.
    fixtures: BTreeMap<String, FixtureKeys>,
    /// Whether the step being read, or a file it names, has a reference.
    pub(super) saw_template: bool,
}

#[derive(Clone)]
struct FixtureKeys {
    verb: String,
    entries: Vec<(Node, Node)>,
}

const VALUE: &str = "reference";
pub(super) const PROGRAM: &str = "program";

impl<'a> Context<'a> {
    pub fn new(files: &'a Files, clusters: Vec<&'a str>, variables: Option<&'a Variables>) -> Self {
        Self {
            files,
            clusters,
            variables,
            defined: BTreeSet::new(),
            fixtures: BTreeMap::new(),
            saw_template: false,
        }
    }

    pub fn define(&mut self, what: &'static str, name: &str) {
        self.defined.insert((what, name.to_owned()));
    }

    pub fn define_value(&mut self, name: &str) {
        self.define(VALUE, name);
    }

    /// Refuses a name that no earlier step defined.
    pub fn require(&self, what: &'static str, name: &str) -> Result<(), Problem> {
        if self.variables.is_some() || self.defined.contains(&(what, name.to_owned())) {
            return Ok(());
        }
        let known = self
            .defined
            .iter()
            .filter(|(kind, _)| *kind == what)
            .map(|(_, name)| name);
        Err(Problem::unknown(what, name, known))
    }

    /// The name in `node`, which an earlier `start` must have given.
    pub fn started_program(&self, node: &Node) -> Result<String, Problem> {
        let name: String = node.decode()?;
        self.require(PROGRAM, &name)
            .map_err(|problem| problem.or_at(node.span))?;
        Ok(name)
    }

    pub fn cluster(&self, node: &Node) -> Result<usize, Problem> {
        let name: String = node.decode()?;
        let index = self.clusters.iter().position(|known| *known == name);
        index.ok_or_else(|| Problem::unknown("cluster", &name, &self.clusters).or_at(node.span))
    }

    /// The names of the keys that the fixture named in `keys` has so far.
    pub(super) fn earlier_keys(&self, keys: &Node) -> Vec<String> {
        let name = keys.at("name").text().unwrap_or_default();
        let Some(earlier) = self.fixtures.get(name) else {
            return Vec::new();
        };
        earlier
            .entries
            .iter()
            .map(|(key, _)| key.json_key())
            .collect()
    }

    /// A fixture's keys, with those of its earlier steps filled in. `null` takes a key back.
    pub(super) fn with_earlier_keys(&mut self, verb: &str, keys: &Node) -> Result<Node, Problem> {
        let name: String = keys.require("name")?.decode()?;
        let mut entries = keys.entries()?.to_vec();
        if let Some(earlier) = self.fixtures.get(&name) {
            if earlier.verb != verb {
                let message = format!("`{name}` already names this scenario's {}", earlier.verb);
                return Err(keys.at("name").problem(message));
            }
            for (key, value) in &earlier.entries {
                if keys.get(key.text().unwrap_or_default()).is_none() {
                    entries.push((key.clone(), value.clone()));
                }
            }
        }
        entries.retain(|(_, value)| !matches!(value.kind, Kind::Null));
        let fixture = FixtureKeys {
            verb: verb.to_owned(),
            entries: entries.clone(),
        };
        self.fixtures.insert(name, fixture);
        Ok(Node {
            kind: Kind::Map(entries),
            span: keys.span,
        })
    }

    pub(super) fn check_references(&mut self, node: &Node) -> Result<(), Problem> {
        if self.variables.is_some() || !node.is_template() {
            return Ok(());
        }
        self.saw_template = true;
        for (name, span) in node.references()? {
            self.require(VALUE, name)
                .map_err(|problem| problem.or_at(span))?;
        }
        Ok(())
    }

    /// Where the path that is written at `span` leads. It must exist.
    pub fn locate(&self, written: &str, span: Span) -> Result<PathBuf, Problem> {
        self.files.locate(&self.files.folder_at(span).join(written))
    }

    /// The objects in the file or folder that `node` names.
    pub fn objects_in(&mut self, node: &Node) -> Result<Vec<Value>, Problem> {
        let path: String = node.decode()?;
        let mut objects = Vec::new();
        let files = self.files.load(&self.files.folder_at(node.span).join(path));
        for file in files.map_err(|problem| problem.or_at(node.span))? {
            for document in &file.documents {
                self.check_references(document)
                    .map_err(|problem| problem.within(&file.source))?;
            }
            objects.extend(file.objects(self.variables)?);
        }
        Ok(objects)
    }
}
