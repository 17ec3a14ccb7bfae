//! The documents in one text, and the CRDs among them.

use std::sync::Arc;

use serde_json::Value;

use super::CRD_KIND;
use crate::{
    check::crd::Crd,
    scenario::{
        Problem, Source, items_of_list,
        yaml::{self, Duplicates, Kind, Node},
    },
};

pub(super) fn each_of(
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

pub(super) fn place_of(node: &Node, source: &Source) -> String {
    format!("{}:{}", source.path.display(), source.line(node.span))
}

pub(super) fn crd_in(node: &Node) -> Result<Option<Crd>, Problem> {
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
