//! Where in the user's files a part of a CRD is written.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    check::crd::Crd,
    model::{FieldPath, Segment},
    scenario::{Source, yaml::Node},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub file: PathBuf,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// A release's CRDs, by name.
#[derive(Default)]
pub(crate) struct Release {
    pub crds: Vec<Arc<Crd>>,
    /// The names of those that lie beside a kustomization which does not take them.
    pub(in crate::check) left_out: BTreeSet<String>,
    /// A CRD that was built from a base and patches has several.
    pub(super) origins: BTreeMap<String, Vec<Origin>>,
}

impl Release {
    pub(in crate::check) fn crd(&self, name: &str) -> Option<&Arc<Crd>> {
        self.crds.iter().find(|crd| crd.name() == name)
    }

    /// Whether any of its CRDs is a chart's template, rendered or not.
    pub(in crate::check) fn has_templates(&self) -> bool {
        self.origins.values().flatten().any(Origin::is_a_template)
    }

    /// The line that comes nearest to `at` in the CRD's manifest.
    pub(in crate::check) fn place(&self, crd: &str, at: &FieldPath) -> Option<Place> {
        let origins = self.origins.get(crd)?.iter().rev();
        let (_, node, origin) = origins
            .map(|origin| {
                let (depth, node) = nearest(&origin.node, at);
                (depth, node, origin)
            })
            .max_by_key(|(depth, ..)| *depth)?;
        Some(origin.place_of(node))
    }
}

/// One document with a CRD, or a part of one.
pub(super) struct Origin {
    pub source: Arc<Source>,
    pub node: Node,
    /// The folder of the chart that `source` was rendered from.
    pub chart: Option<PathBuf>,
}

impl Origin {
    fn place_of(&self, node: &Node) -> Place {
        let in_chart = self
            .chart
            .as_ref()
            .and_then(|chart| self.place_in_chart(chart, node));
        in_chart.unwrap_or_else(|| Place {
            file: self.source.path.clone(),
            line: self.source.line(node.span),
        })
    }

    fn is_a_template(&self) -> bool {
        let before = self.source.text.get(..self.node.span.start as usize);
        let rendered_from = before.and_then(last_source).map(|(name, _)| name);
        let file = rendered_from.map_or(self.source.path.as_path(), Path::new);
        file.iter().any(|part| part == "templates")
    }

    /// Most of a CRD's lines come from its template as they are.
    fn place_in_chart(&self, chart: &Path, node: &Node) -> Option<Place> {
        let (before, after) = self
            .source
            .text
            .split_at_checked(node.span.start as usize)?;
        let (name, earlier) = last_source(before)?;
        let file = chart.join(name.trim().split_once('/')?.1);
        let template = Source::read(&file).ok()?;

        let (earlier, start) = earlier.rsplit_once('\n').unwrap_or(("", earlier));
        let wanted = format!("{start}{}", after.lines().next()?);
        let is_alike = |line: &&str| line.trim() == wanted.trim();
        let repeats = earlier.lines().filter(is_alike).count();
        let mut alike = template
            .text
            .lines()
            .zip(1..)
            .filter(|(line, _)| is_alike(line));
        let line = alike.nth(repeats).map_or(1, |(_, number)| number);
        Some(Place { file, line })
    }
}

/// Helm names the file that each document comes from. This is the last name, and the text after it.
fn last_source(rendered: &str) -> Option<(&str, &str)> {
    let (_, document) = rendered.rsplit_once("\n# Source: ")?;
    document.split_once('\n')
}

/// How many segments of `path` there are in `root`, and the key or the item that the last one names.
fn nearest<'a>(root: &'a Node, path: &FieldPath) -> (usize, &'a Node) {
    let (mut shown, mut node) = (root, root);
    for (depth, segment) in path.segments().iter().enumerate() {
        let next = match segment {
            Segment::Field(name) => {
                let mut entries = node.entries().unwrap_or_default().iter();
                let entry = entries.rfind(|(key, _)| key.json_key() == *name);
                entry.map(|(key, value)| (key, value))
            }
            Segment::Keys(keys) => {
                let has_keys = |it: &&Node| {
                    keys.iter()
                        .all(|(key, value)| it.at(key).to_json() == *value)
                };
                node.items()
                    .unwrap_or_default()
                    .iter()
                    .find(has_keys)
                    .map(|it| (it, it))
            }
            Segment::Member(value) => {
                let mut items = node.items().unwrap_or_default().iter();
                items.find(|it| it.to_json() == *value).map(|it| (it, it))
            }
            Segment::Index(index) => node
                .items()
                .unwrap_or_default()
                .get(*index)
                .map(|it| (it, it)),
        };
        match next {
            Some(next) => (shown, node) = next,
            None => return (depth, shown),
        }
    }
    (path.segments().len(), shown)
}
