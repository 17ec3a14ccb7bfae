//! The release, or the samples, that an input's texts add up to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    CRD_KIND, Input, MadeFrom, Release, Text,
    documents::{crd_in, each_of, place_of},
    origin::Origin,
};
use crate::{
    check::{crd::Crd, manifest::Sample},
    model::{Json, split_api_version},
    scenario::{Problem, yaml::Node},
};

impl Input {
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::scenario::Source;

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
