//! CRDs and samples from files, folders, charts and standard input.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{crd::Crd, manifest::Sample};
use crate::{
    model::{Json, split_api_version},
    scenario::{
        Problem, Source, entries_of, has_yaml_name, is_hidden, items_of_list,
        yaml::{self, Duplicates, Kind, Node},
    },
};

const CRD_KIND: &str = "CustomResourceDefinition";

/// The texts that some paths stand for.
#[derive(Default)]
pub(crate) struct Input {
    pub sources: Vec<Arc<Source>>,
    /// For the caller to render and add to the sources.
    pub charts: Vec<PathBuf>,
    /// A line for each thing that was passed over, and may have been meant to be read.
    pub passed_over: Vec<String>,
    visited: HashSet<PathBuf>,
}

impl Input {
    pub fn gather(paths: &[PathBuf]) -> Result<Self, Problem> {
        let mut input = Self::default();
        for path in paths {
            let is_new = !path
                .canonicalize()
                .is_ok_and(|it| input.visited.contains(&it));
            let before = input.sources.len() + input.charts.len();
            input.add(path)?;
            if is_new && paths.len() > 1 && input.sources.len() + input.charts.len() == before {
                input.passed_over.push(format!(
                    "there is nothing more to read in {}",
                    path.display()
                ));
            }
        }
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
        if path.join("Chart.yaml").is_file() || is_packed_chart(path) {
            self.charts.push(path.to_owned());
        } else if path.is_dir() {
            for entry in entries_of(path)?.iter().filter(|it| !is_hidden(it)) {
                self.add_entry(entry)?;
            }
        } else {
            self.sources.push(Source::read(path)?);
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &Path) -> Result<(), Problem> {
        if entry.is_dir() || has_yaml_name(entry) {
            return self.add(entry);
        }
        let name = entry.display();
        if let Err(error) = entry.metadata() {
            self.passed_over
                .push(format!("{name} is not searched: {error}"));
        } else if is_packed_chart(entry) {
            self.passed_over.push(format!(
                "{name} is not read: a packed chart is, if you name it"
            ));
        }
        Ok(())
    }

    /// Every map that is a document or an item of a list. Not all are Kubernetes objects.
    fn each(
        &self,
        mut visit: impl FnMut(&Node, &Arc<Source>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        for source in &self.sources {
            for document in yaml::parse(source, Duplicates::LastWins)? {
                each_in(&document, &mut |node| visit(node, source))
                    .map_err(|problem| problem.within(source))?;
            }
        }
        Ok(())
    }

    /// By name.
    pub fn crds(&mut self) -> Result<Vec<Arc<Crd>>, Problem> {
        // Each with the file and line where it first stood.
        let mut crds = BTreeMap::<String, (Crd, String)>::new();
        // The name and the place of each document that has a CRD's kind and no spec.
        let mut without_spec = Vec::new();
        self.each(|node, source| {
            let Some(crd) = crd_in(node)? else {
                if node.at("kind").text() == Some(CRD_KIND) {
                    let name = node.at("metadata").at("name").text().unwrap_or_default();
                    without_spec.push((name.to_owned(), place_of(node, source)));
                }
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
            let place = place_of(name, source);
            crds.entry(crd.name().to_owned()).or_insert((crd, place));
            Ok(())
        })?;
        for (name, place) in without_spec {
            if !crds.contains_key(&name) {
                self.passed_over.push(format!(
                    "{place}: this CRD is not checked: it has no `spec`"
                ));
            }
        }
        Ok(crds.into_values().map(|(crd, _)| Arc::new(crd)).collect())
    }

    /// The objects of the `new` CRDs. `old` are the CRDs of the release before.
    pub fn samples(&mut self, new: &[Arc<Crd>], old: &[Arc<Crd>]) -> Result<Vec<Sample>, Problem> {
        let mut samples = Vec::new();
        let mut unused = Vec::new();
        self.each(|node, source| {
            let manifest = node.to_json();
            let (group, version) = split_api_version(manifest.api_version());
            let mut all = new.iter().chain(old);
            let is_served = all.any(|crd| crd.defines(&manifest) && crd.serves(version));
            // Other objects are a sample's companions, or the samples of CRDs that are not given.
            let is_meant_for = |crd: &Arc<Crd>| {
                crd.group() == group
                    && strsim::damerau_levenshtein(crd.kind(), manifest.kind()) <= 1
            };
            if !is_served && new.iter().any(is_meant_for) {
                unused.push(format!(
                    "{}: this sample is not tried: no CRD serves `{}` at {version}",
                    place_of(node, source),
                    manifest.kind()
                ));
            }
            if new.iter().any(|crd| crd.defines(&manifest)) {
                let label = format!("sample {} in {}", manifest.name(), source.path.display());
                samples.push(Sample { label, manifest });
            }
            Ok(())
        })?;
        self.passed_over.extend(unused);
        Ok(samples)
    }
}

fn each_in(
    node: &Node,
    visit: &mut impl FnMut(&Node) -> Result<(), Problem>,
) -> Result<(), Problem> {
    match (&node.kind, items_of_list(node)) {
        (_, Some(items)) => items.iter().try_for_each(|item| each_in(item, visit)),
        (Kind::List(items), None) => items.iter().try_for_each(|item| each_in(item, visit)),
        (Kind::Map(_), None) => visit(node),
        _ => Ok(()),
    }
}

fn place_of(node: &Node, source: &Source) -> String {
    format!("{}:{}", source.path.display(), source.line(node.span))
}

fn is_packed_chart(path: &Path) -> bool {
    path.is_file()
        && path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("tgz"))
}

fn crd_in(node: &Node) -> Result<Option<Crd>, Problem> {
    if node.at("kind").text() != Some(CRD_KIND) {
        let api_version = node.at("apiVersion").text().unwrap_or_default();
        // Nothing else in this group has names.
        if api_version.starts_with("apiextensions.k8s.io/")
            && node.at("spec").get("names").is_some()
        {
            return Err(node.require("kind")?.mismatch(&format!("`{CRD_KIND}`")));
        }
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
    fn the_items_of_the_servers_own_list_have_its_kind() {
        let list = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinitionList, \
            items: [{metadata: {name: b}, spec: {group: g}}]}";
        let found = crds(&[CRD, list]).unwrap();
        assert_eq!(
            found.iter().map(|it| it.name()).collect::<Vec<_>>(),
            ["a", "b"]
        );
    }

    #[test]
    fn a_crd_with_a_misspelt_kind_is_refused() {
        for kind in [
            "kind: CustomResourceDefinitions",
            "Kind: CustomResourceDefinition",
        ] {
            let text =
                format!("{{apiVersion: apiextensions.k8s.io/v1, {kind}, spec: {{names: {{}}}}}}");
            let problem = crds(&[CRD, &text]).unwrap_err();
            assert_eq!(problem.position(), Some((Path::new("1.yaml"), 1)));
        }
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
