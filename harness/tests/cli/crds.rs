//! Small CRDs for `skewer check`, and its report in brief.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use serde_json::{Value, json};

use crate::project::{Finished, Project};

/// Each version is its name and the fields of its spec. The first is stored.
pub fn crd(kind: &str, versions: &[(&str, Value)]) -> Value {
    let version = |(index, (name, fields)): (usize, &(&str, Value))| {
        let spec = json!({"type": "object", "properties": fields});
        json!({
            "name": name,
            "served": true,
            "storage": index == 0,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        })
    };
    let plural = format!("{}s", kind.to_lowercase());
    let versions: Value = versions.iter().enumerate().map(version).collect();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    })
}

pub fn text() -> Value {
    json!({"type": "string"})
}

pub fn releases(old: &[Value], new: &[Value]) -> Project {
    let project = Project::new();
    project.write("old/all.json", &json!(old).to_string());
    project.write("new/all.json", &json!(new).to_string());
    project
}

/// A line for each finding.
pub fn findings(finished: &Finished) -> Vec<String> {
    let report = report(finished);
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(finding_line).collect()
}

fn finding_line(finding: &Value) -> String {
    let mut words = Vec::new();
    for key in ["severity", "rule", "crd"] {
        let word = finding[key].as_str().unwrap();
        words.push(word.trim_end_matches(".example.com"));
    }
    for key in ["versions", "fields"] {
        for item in finding[key].as_array().unwrap() {
            words.push(item.as_str().unwrap());
        }
    }
    for mark in ["rollback", "preexisting"] {
        if finding[mark] == true {
            words.push(mark);
        }
    }
    if let Some(reason) = finding["ignored"].as_str() {
        words.push(reason);
    }
    words.join(" ")
}

pub fn report(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}

/// The schema of a CRD's first version.
pub fn schema(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// A CRD whose spec has `field` as `f`, and a text beside it.
pub fn with_field(kind: &str, field: Value) -> Value {
    crd(kind, &[("v1", json!({"f": field, "other": text()}))])
}

pub fn object(fields: Value) -> Value {
    json!({"type": "object", "properties": fields})
}

/// `base` with these keys too.
pub fn with(mut base: Value, keys: Value) -> Value {
    json_patch::merge(&mut base, &keys);
    base
}

pub fn rules(base: Value, rules: &[&str]) -> Value {
    let rules: Value = rules.iter().map(|rule| json!({"rule": rule})).collect();
    with(base, json!({"x-kubernetes-validations": rules}))
}

pub fn with_status(mut crd: Value, status: Value) -> Value {
    schema(&mut crd)["properties"]["status"] = status;
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    crd
}

/// A webhook at an address that nothing has.
pub fn webhook() -> Value {
    let service = json!({"name": "hook", "namespace": "system", "path": "/convert"});
    json!({
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}},
    })
}

/// Each pair is a CRD in the old release and in the new.
pub fn pairs(pairs: impl IntoIterator<Item = [Value; 2]>) -> Project {
    let (old, new): (Vec<_>, Vec<_>) = pairs.into_iter().map(|[old, new]| (old, new)).unzip();
    releases(&old, &new)
}

/// Like [`findings`], without the notes on rollback.
pub fn forward_findings(finished: &Finished) -> Vec<String> {
    let mut lines = findings(finished);
    lines.retain(|it| !(it.starts_with("note") && it.ends_with("rollback")));
    lines
}
