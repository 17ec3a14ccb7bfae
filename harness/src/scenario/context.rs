//! What reading a step needs to know about the scenario around it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    manifest::Files,
    source::Problem,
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
    fixtures: BTreeMap<String, (String, Node)>,
    /// Whether the step being read, or a file it names, has a reference.
    pub(super) saw_template: bool,
}

const VALUE: &str = "reference";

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

    pub fn cluster(&self, node: &Node) -> Result<usize, Problem> {
        let name: String = node.decode()?;
        let index = self.clusters.iter().position(|known| *known == name);
        index.ok_or_else(|| Problem::unknown("cluster", &name, &self.clusters).or_at(node.span))
    }

    /// A fixture's keys, with those of its earlier steps filled in. `null` takes a key back.
    pub(super) fn with_earlier_keys(&mut self, verb: &str, keys: &Node) -> Result<Node, Problem> {
        let name: String = keys.require("name")?.decode()?;
        let mut entries = keys.entries()?.to_vec();
        match self.fixtures.get(&name) {
            Some((other, _)) if other != verb => {
                return Err(keys
                    .at("name")
                    .problem(format!("`{name}` already names this scenario's {other}")));
            }
            Some((_, earlier)) => entries.extend(
                earlier
                    .entries()?
                    .iter()
                    .filter(|(key, _)| keys.get(key.text().unwrap_or_default()).is_none())
                    .cloned(),
            ),
            None => {}
        }
        entries.retain(|(_, value)| !matches!(value.kind, Kind::Null));
        let merged = Node {
            kind: Kind::Map(entries),
            span: keys.span,
        };
        self.fixtures
            .insert(name, (verb.to_owned(), merged.clone()));
        Ok(merged)
    }

    pub(super) fn check_references(&mut self, node: &Node) -> Result<(), Problem> {
        if self.variables.is_some() || !node.is_template() {
            return Ok(());
        }
        self.saw_template = true;
        (node.references()?.into_iter()).try_for_each(|(name, span)| {
            self.require(VALUE, name)
                .map_err(|problem| problem.or_at(span))
        })
    }

    /// The objects in the file or folder that `node` names.
    pub fn objects_in(&mut self, node: &Node) -> Result<Vec<Value>, Problem> {
        let path: String = node.decode()?;
        let mut objects = Vec::new();
        for file in self
            .files
            .load(&path)
            .map_err(|problem| problem.or_at(node.span))?
        {
            for document in &file.documents {
                self.check_references(document)
                    .map_err(|problem| problem.within(&file.source))?;
            }
            objects.extend(file.objects(self.variables)?);
        }
        Ok(objects)
    }
}
