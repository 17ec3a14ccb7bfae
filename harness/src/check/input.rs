//! CRDs and samples from files, folders, charts and standard input.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{crd::Crd, manifest::Sample};
use crate::{
    model::Json,
    scenario::{
        Problem, Source, entries_of,
        yaml::{self, Duplicates, Node},
    },
};

/// The texts that some paths stand for.
#[derive(Default)]
pub(crate) struct Input {
    pub sources: Vec<Arc<Source>>,
    /// For the caller to render and add to the sources.
    pub charts: Vec<PathBuf>,
    visited: HashSet<PathBuf>,
}

impl Input {
    pub fn gather(paths: &[PathBuf]) -> Result<Self, Problem> {
        let mut input = Self::default();
        paths.iter().try_for_each(|path| input.add(path))?;
        Ok(input)
    }

    fn add(&mut self, path: &Path) -> Result<(), Problem> {
        if path == Path::new("-") {
            let name = Path::new("(standard input)");
            self.sources
                .push(Source::read_from(name, Ok(std::io::stdin()))?);
            return Ok(());
        }
        // A link may lead back to where it is.
        if let Ok(real) = path.canonicalize()
            && !self.visited.insert(real)
        {
            return Ok(());
        }
        if path.join("Chart.yaml").is_file() || (path.is_file() && extension(path) == "tgz") {
            self.charts.push(path.to_owned());
        } else if path.is_dir() {
            for entry in entries_of(path)?.iter().filter(|it| may_hold_objects(it)) {
                self.add(entry)?;
            }
        } else {
            self.sources.push(Source::read(path)?);
        }
        Ok(())
    }

    /// Every Kubernetes object. Other documents, such as a chart's values, are passed over.
    fn each(
        &self,
        mut visit: impl FnMut(&Node, &Arc<Source>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        for source in &self.sources {
            let documents = yaml::parse(source, Duplicates::LastWins)?;
            let mut pending: Vec<&Node> = documents.iter().rev().collect();
            while let Some(node) = pending.pop() {
                let kind = node.get("kind").and_then(Node::text);
                let is_list = kind.is_some_and(|kind| kind.ends_with("List"));
                let list = if is_list { node.at("items") } else { node };
                if let Ok(items) = list.items() {
                    pending.extend(items.iter().rev());
                } else if kind.is_some() {
                    visit(node, source).map_err(|problem| problem.within(source))?;
                }
            }
        }
        Ok(())
    }

    /// By name.
    pub fn crds(&self) -> Result<Vec<Arc<Crd>>, Problem> {
        // Each with the file and line where it first stood.
        let mut crds = BTreeMap::<String, (Crd, String)>::new();
        self.each(|node, source| {
            let Some(crd) = crd_in(node)? else {
                return Ok(());
            };
            let name = node.at("metadata").at("name");
            if let Some((first, place)) = crds.get(crd.name())
                && *first != crd
            {
                let problem = name.problem(format!("this CRD differs from the one at {place}"));
                let help = "give each release its own files: the old one goes after --from";
                return Err(problem.help(help));
            }
            let place = format!("{}:{}", source.path.display(), source.line(name.span));
            crds.entry(crd.name().to_owned()).or_insert((crd, place));
            Ok(())
        })?;
        Ok(crds.into_values().map(|(crd, _)| Arc::new(crd)).collect())
    }

    /// The objects of these CRDs.
    pub fn samples(&self, crds: &[Arc<Crd>]) -> Result<Vec<Sample>, Problem> {
        let mut samples = Vec::new();
        self.each(|node, source| {
            let manifest = node.to_json();
            if crds.iter().any(|crd| crd.defines(&manifest)) {
                let label = format!("sample {} in {}", manifest.name(), source.path.display());
                samples.push(Sample { label, manifest });
            }
            Ok(())
        })?;
        Ok(samples)
    }
}

fn extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}

fn may_hold_objects(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_hidden = name.as_encoded_bytes().starts_with(b".");
    !is_hidden && (path.is_dir() || ["yaml", "yml", "json"].contains(&extension(path).as_str()))
}

fn crd_in(node: &Node) -> Result<Option<Crd>, Problem> {
    if node.at("kind").text() != Some("CustomResourceDefinition") {
        return Ok(None);
    }
    // A Kustomize patch has the kind too. One that only annotates makes no difference.
    let Some(spec) = node.get("spec") else {
        return Ok(None);
    };
    if spec.get("names").is_none() && spec.get("group").is_none() {
        let problem = spec.problem("this patches a CRD, which would be checked without it");
        return Err(problem.help("check what users get: `kustomize build DIR | skewer check -`"));
    }
    let api_version = node.require("apiVersion")?;
    if api_version.text() != Some("apiextensions.k8s.io/v1") {
        let problem = api_version.mismatch("`apiextensions.k8s.io/v1`");
        return Err(problem.help("no other has been served since 1.22"));
    }
    let name = node.require("metadata")?.require("name")?;
    name.decode::<String>()?;
    Ok(Some(Crd(as_written(node.to_json()))))
}

/// A CRD without what a server added, in case it comes from `kubectl get`.
fn as_written(mut crd: Value) -> Value {
    if let Some(Value::Object(metadata)) = crd.get_mut("metadata") {
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    }
    if let Some(Value::Object(annotations)) = crd.pointer_mut("/metadata/annotations") {
        annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
        annotations.retain(|key, _| !key.starts_with("helm.sh/hook"));
    }
    if let Value::Object(keys) = &mut crd {
        keys.shift_remove("status");
    }
    crd
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
        metadata: {name: a, uid: x}, spec: {group: g}}";

    fn crds(texts: &[&str]) -> Result<Vec<Arc<Crd>>, Problem> {
        let sources = texts
            .iter()
            .enumerate()
            .map(|(index, text)| Source::new(format!("{index}.yaml"), *text));
        Input {
            sources: sources.collect(),
            ..Input::default()
        }
        .crds()
    }

    #[test]
    fn crds_are_found_in_lists_and_all_else_is_passed_over() {
        let patch = "{kind: CustomResourceDefinition, metadata: {name: a}}";
        let found = crds(&[
            "replicas: 1\n---\n- op: add\n---\nkind: Pod",
            &format!("kind: List\nitems: [{CRD}]"),
            CRD,
            patch,
        ])
        .unwrap();
        assert_eq!(
            found
                .iter()
                .map(|crd| crd.0["metadata"].to_string())
                .collect::<Vec<_>>(),
            [r#"{"name":"a"}"#]
        );
    }

    #[test]
    fn a_patch_to_a_crds_spec_is_refused() {
        let problem = crds(&[
            CRD,
            "kind: CustomResourceDefinition\nspec: {conversion: {}}",
        ])
        .unwrap_err();
        assert_eq!(problem.position(), Some((Path::new("1.yaml"), 2)));
    }

    #[test]
    fn two_different_crds_with_one_name_are_refused_at_both_places() {
        let problem =
            crds(&[CRD, &format!("\n{}", CRD.replace("group: g", "group: h"))]).unwrap_err();
        assert_eq!(problem.position(), Some((Path::new("1.yaml"), 2)));
        assert!(problem.message().ends_with("0.yaml:1"), "{problem}");
    }
}
