//! CRDs and samples from files, folders, charts, kustomizations and standard input.

mod kustomize;
mod origin;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

pub(crate) use self::origin::{Place, Release};
use self::{kustomize::Ingredients, origin::Origin};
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
    texts: Vec<Text>,
    /// For the caller to render and add.
    pub charts: Vec<PathBuf>,
    /// For the caller to build and add.
    pub kustomizations: Vec<PathBuf>,
    /// Samples are taken as they lie.
    builds_kustomizations: bool,
    /// A line for each thing that was passed over, and may have been meant to be read.
    pub passed_over: Vec<String>,
    visited: HashSet<PathBuf>,
}

struct Text {
    source: Arc<Source>,
    made_from: MadeFrom,
}

enum MadeFrom {
    Nothing,
    Chart(PathBuf),
    Kustomization(Ingredients),
    /// A file beside a kustomization that does not take it.
    LeftOut,
}

impl Input {
    pub fn of_release(paths: &[PathBuf]) -> Result<Self, Problem> {
        let mut input = Self::gather(paths, true)?;
        let is_raw =
            |path: &&PathBuf| kustomize::file_in(path).is_none() && !input.charts.contains(path);
        let mut warnings = paths
            .iter()
            .filter(is_raw)
            .filter_map(|it| kustomize::warning_for(it));
        let first = warnings.next();
        input.passed_over.extend(first);
        Ok(input)
    }

    pub fn of_samples(paths: &[PathBuf]) -> Result<Self, Problem> {
        Self::gather(paths, false)
    }

    fn gather(paths: &[PathBuf], builds_kustomizations: bool) -> Result<Self, Problem> {
        let mut input = Self {
            builds_kustomizations,
            ..Self::default()
        };
        for path in paths {
            let is_new = !path
                .canonicalize()
                .is_ok_and(|it| input.visited.contains(&it));
            let before = input.count();
            input.add(path)?;
            if is_new && paths.len() > 1 && input.count() == before {
                input.passed_over.push(format!(
                    "there is nothing more to read in {}",
                    path.display()
                ));
            }
        }
        Ok(input)
    }

    fn count(&self) -> usize {
        self.texts.len() + self.charts.len() + self.kustomizations.len()
    }

    fn add_text(&mut self, source: Arc<Source>, made_from: MadeFrom) {
        self.texts.push(Text { source, made_from });
    }

    pub fn add_rendered(&mut self, chart: &Path, source: Arc<Source>) {
        self.add_text(source, MadeFrom::Chart(chart.to_owned()));
    }

    pub fn add_built(&mut self, folder: &Path, source: Arc<Source>) {
        let ingredients = Ingredients::of(folder);
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|it| it.depth() == 0 || !is_hidden(it.path()));
        for file in entries
            .flatten()
            .map(DirEntry::into_path)
            .filter(|it| has_yaml_name(it))
        {
            let is_taken = file
                .canonicalize()
                .is_ok_and(|real| ingredients.takes(&real));
            if !is_taken
                && let Ok(source) = Source::read(&file)
                && has_whole_crd(&source)
            {
                self.add_text(source, MadeFrom::LeftOut);
            }
        }
        self.add_text(source, MadeFrom::Kustomization(ingredients));
        // What is left out must not stand in for what is built.
        self.texts
            .sort_by_key(|it| matches!(it.made_from, MadeFrom::LeftOut));
    }

    /// Shows the files under `folder`, which is skewer's own, as `prefix` and their path in it.
    pub fn show_as(&mut self, folder: &Path, prefix: &str) {
        let folder = format!("{}/", folder.display());
        let rename = |source: &mut Arc<Source>| {
            let name = source.path.to_string_lossy().replacen(&folder, prefix, 1);
            *source = Source::new(name, source.text.as_str());
        };
        for text in &mut self.texts {
            rename(&mut text.source);
            match &mut text.made_from {
                MadeFrom::Kustomization(it) => it
                    .resources
                    .iter_mut()
                    .chain(&mut it.patches)
                    .for_each(rename),
                chart @ MadeFrom::Chart(_) => *chart = MadeFrom::Nothing,
                MadeFrom::Nothing | MadeFrom::LeftOut => {}
            }
        }
        for line in &mut self.passed_over {
            *line = line.replace(&folder, prefix);
        }
    }

    fn add(&mut self, path: &Path) -> Result<(), Problem> {
        if path == Path::new("-") {
            let name = Path::new("(standard input)");
            self.add_text(
                Source::read_from(name, Ok(std::io::stdin()))?,
                MadeFrom::Nothing,
            );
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
        } else if self.builds_kustomizations
            && kustomize::file_in(path).is_some()
            && Ingredients::of(path).has_crd()
        {
            self.kustomizations.push(path.to_owned());
        } else if path.is_dir() {
            for entry in entries_of(path)?.iter().filter(|it| !is_hidden(it)) {
                self.add_entry(entry)?;
            }
        } else {
            self.add_text(Source::read(path)?, MadeFrom::Nothing);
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
        mut visit: impl FnMut(&Node, &Text) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.texts
            .iter()
            .try_for_each(|text| each_of(&text.source, &mut |node| visit(node, text)))
    }

    pub fn release(&mut self) -> Result<Release, Problem> {
        let mut origins = BTreeMap::new();
        // Each with the file and line where it first stood.
        let mut crds = BTreeMap::<String, (Crd, String)>::new();
        // The name and the place of each document that has a CRD's kind and no spec.
        let mut without_spec = Vec::new();
        let mut left_out = BTreeSet::new();
        self.each(|node, text| {
            let source = &text.source;
            let Some(crd) = crd_in(node)? else {
                if node.at("kind").text() == Some(CRD_KIND) {
                    let name = node.at("metadata").at("name").text().unwrap_or_default();
                    without_spec.push((name.to_owned(), place_of(node, source)));
                }
                return Ok(());
            };
            let name = node.at("metadata").at("name");
            if matches!(text.made_from, MadeFrom::LeftOut) {
                if crds.contains_key(crd.name()) {
                    return Ok(());
                }
                left_out.insert(crd.name().to_owned());
            }
            if let Some((first, place)) = crds.get(crd.name())
                && *first != crd
            {
                let problem = name.problem(format!("this CRD differs from the one at {place}"));
                let help = "give each release its own files: the old one goes after --from";
                return Err(problem.help(help));
            }
            origins
                .entry(crd.name().to_owned())
                .or_insert_with(|| vec![text.origin_of(node)]);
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
        if !left_out.is_empty() {
            let names = Vec::from_iter(left_out.iter().map(String::as_str)).join(", ");
            self.passed_over.push(format!(
                "checked as they lie, since no kustomization takes them: {names}"
            ));
        }
        origins.extend(self.texts.iter().flat_map(Text::origins_in_ingredients));
        let crds = crds.into_values().map(|(crd, _)| Arc::new(crd)).collect();
        Ok(Release {
            crds,
            left_out,
            origins,
        })
    }

    /// The objects of the `new` CRDs. `old` are the CRDs of the release before.
    pub fn samples(&mut self, new: &[Arc<Crd>], old: &[Arc<Crd>]) -> Result<Vec<Sample>, Problem> {
        let mut samples = Vec::new();
        let mut unused = Vec::new();
        self.each(|node, Text { source, .. }| {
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

impl Text {
    fn origin_of(&self, node: &Node) -> Origin {
        let chart = match &self.made_from {
            MadeFrom::Chart(folder) => Some(folder.clone()),
            _ => None,
        };
        Origin {
            source: self.source.clone(),
            node: node.clone(),
            chart,
        }
    }

    /// For each CRD of a kustomization, its base and then its patches.
    fn origins_in_ingredients(&self) -> BTreeMap<String, Vec<Origin>> {
        let mut origins = BTreeMap::<String, Vec<Origin>>::new();
        let MadeFrom::Kustomization(ingredients) = &self.made_from else {
            return origins;
        };
        for source in ingredients.resources.iter().chain(&ingredients.patches) {
            let mut add = |node: &Node| {
                if node.at("kind").text() == Some(CRD_KIND) {
                    let name = node.at("metadata").at("name").text().unwrap_or_default();
                    let origin = Origin {
                        source: source.clone(),
                        node: node.clone(),
                        chart: None,
                    };
                    origins.entry(name.to_owned()).or_default().push(origin);
                }
                Ok(())
            };
            // kubectl has taken it, so a failure here costs only the line numbers.
            each_of(source, &mut add).ok();
        }
        origins
    }
}

fn has_whole_crd(source: &Source) -> bool {
    [CRD_KIND, "openAPIV3Schema", "plural"]
        .iter()
        .all(|it| source.text.contains(it))
}

fn each_of(
    source: &Arc<Source>,
    visit: &mut impl FnMut(&Node) -> Result<(), Problem>,
) -> Result<(), Problem> {
    for document in yaml::parse(source, Duplicates::LastWins)? {
        each_in(&document, visit).map_err(|problem| problem.within(source))?;
    }
    Ok(())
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

pub(crate) fn is_packed_chart(path: &Path) -> bool {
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
        return Err(
            problem.help("name the folder that has its kustomization, and skewer builds that")
        );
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
        let mut input = Input::default();
        for (index, text) in texts.iter().enumerate() {
            input.add_text(
                Source::new(format!("{index}.yaml"), *text),
                MadeFrom::Nothing,
            );
        }
        Ok(input.release()?.crds)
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
