//! CRDs and samples from files, folders, charts and standard input.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{crd::Crd, specimen::Sample};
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
        let extension = |path: &Path| {
            path.extension()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase()
        };
        if path == Path::new("-") {
            self.sources.push(Source::read_from(
                Path::new("(standard input)"),
                Ok(std::io::stdin()),
            )?);
        } else if path
            .canonicalize()
            .is_ok_and(|real| !self.visited.insert(real))
        {
            // A link leads back to it.
        } else if path.join("Chart.yaml").is_file() || (path.is_file() && extension(path) == "tgz")
        {
            self.charts.push(path.to_owned());
        } else if path.is_dir() {
            let is_hidden = |path: &Path| {
                path.file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            };
            let is_wanted = |path: &PathBuf| {
                path.is_dir() || ["yaml", "yml", "json"].contains(&extension(path).as_str())
            };
            entries_of(path)?
                .into_iter()
                .filter(|path| !is_hidden(path) && is_wanted(path))
                .try_for_each(|path| self.add(&path))?;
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
                let list = if kind.is_some_and(|kind| kind.ends_with("List")) {
                    node.at("items")
                } else {
                    node
                };
                match list.items() {
                    Ok(items) => pending.extend(items.iter().rev()),
                    Err(_) if kind.is_some() => {
                        visit(node, source).map_err(|problem| problem.within(source))?
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    /// By name.
    pub fn crds(&self) -> Result<Vec<Arc<Crd>>, Problem> {
        let mut crds = BTreeMap::<String, (Crd, Problem)>::new();
        self.each(|node, source| {
            if node.at("kind").text() != Some("CustomResourceDefinition") {
                return Ok(());
            }
            // A Kustomize patch has the kind too. One that only annotates makes no difference.
            let Some(spec) = node.get("spec") else {
                return Ok(());
            };
            if ["names", "group"].iter().all(|key| spec.get(key).is_none()) {
                let problem = spec.problem("this patches a CRD, which would be checked without it");
                return Err(
                    problem.help("check what users get: `kustomize build DIR | skewer check -`")
                );
            }
            let api_version = node.require("apiVersion")?;
            if api_version.text() != Some("apiextensions.k8s.io/v1") {
                return Err(api_version
                    .mismatch("`apiextensions.k8s.io/v1`")
                    .help("no other has been served since 1.22"));
            }
            let name = node.require("metadata")?.require("name")?;
            name.decode::<String>()?;
            let crd = Crd(as_written(node.to_json()));
            match crds.get(crd.name()) {
                Some((other, first)) if *other != crd => {
                    let (file, line) = first.position().unwrap_or((Path::new(""), 0));
                    let problem = name.problem(format!(
                        "this CRD differs from the one at {}:{line}",
                        file.display()
                    ));
                    return Err(problem
                        .help("give each release its own files: the old one goes after --from"));
                }
                Some(_) => {}
                None => drop(crds.insert(
                    crd.name().to_owned(),
                    (crd, name.problem("").within(source)),
                )),
            }
            Ok(())
        })?;
        Ok(crds.into_values().map(|(crd, _)| Arc::new(crd)).collect())
    }

    /// The objects of these CRDs.
    pub fn samples(&self, crds: &[Arc<Crd>]) -> Result<Vec<Sample>, Problem> {
        let mut samples = Vec::new();
        self.each(|node, source| {
            let manifest = node.to_json();
            let group = crate::model::split_api_version(manifest["apiVersion"].text()).0;
            if crds
                .iter()
                .any(|crd| crd.group() == group && manifest["kind"] == crd.kind())
            {
                let label = format!(
                    "sample {} in {}",
                    manifest["metadata"]["name"].text(),
                    source.path.display()
                );
                samples.push(Sample { label, manifest });
            }
            Ok(())
        })?;
        Ok(samples)
    }
}

/// A CRD without what a server added, in case it comes from `kubectl get`.
fn as_written(mut crd: Value) -> Value {
    if let Some(metadata) = crd.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    }
    if let Some(annotations) = crd
        .pointer_mut("/metadata/annotations")
        .and_then(Value::as_object_mut)
    {
        annotations.retain(|key, _| {
            key != "kubectl.kubernetes.io/last-applied-configuration"
                && !key.starts_with("helm.sh/hook")
        });
    }
    crd.as_object_mut().map(|crd| crd.shift_remove("status"));
    crd
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a, uid: x}, spec: {group: g}}";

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
