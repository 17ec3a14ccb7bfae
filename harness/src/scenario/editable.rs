//! A scenario's file as a value that can be edited and written back.

use serde_json::Value;

use super::{
    Scenario, include,
    manifest::Files,
    source::{Problem, Span},
    yaml::{self, Kind, Node, Spellings},
};

/// Anchors are expanded, and comments are gone.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Editable {
    pub root: Value,
    spellings: Spellings,
}

/// The step in the scenario's own file that a step of an [`Editable`] comes from.
#[derive(Clone, Copy)]
pub(crate) struct Provenance {
    /// Counted from 1.
    pub number: usize,
    pub span: Span,
}

impl Editable {
    pub fn text(&self) -> String {
        self.spellings.put_back(yaml::write_compact(&self.root))
    }
}

impl Scenario {
    /// An `include` is replaced by its steps, unless their paths start in another folder.
    pub(crate) fn editable(&self) -> Result<(Editable, Vec<Provenance>), Problem> {
        let mut document = yaml::parse_one(&self.source)?;
        let files = Files::new(self.files.folder.clone());
        let mut steps = Vec::new();
        let mut provenances = Vec::new();
        for (index, step) in document.require("steps")?.items()?.iter().enumerate() {
            let mut expanded = include::expand(&list_of(vec![step.clone()]), &files)?;
            let is_elsewhere = |it: &Node| !files.folder_at(it.span).as_os_str().is_empty();
            if expanded.iter().any(is_elsewhere) {
                expanded = vec![step.clone()];
            }
            let provenance = Provenance {
                number: index + 1,
                span: step.span,
            };
            provenances.extend(vec![provenance; expanded.len()]);
            steps.extend(expanded);
        }
        document.replace("steps", list_of(steps));
        let mut spellings = Spellings::default();
        let root = spellings.value_of(&document);
        Ok((Editable { root, spellings }, provenances))
    }
}

fn list_of(items: Vec<Node>) -> Node {
    Node {
        kind: Kind::List(items),
        span: Span::default(),
    }
}
