//! A first scenario for each chart and each folder of CRDs.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    NewFile, SCHEMA_FILE,
    survey::{Chart, CrdFolder, Survey},
};
use crate::scenario::{FORMAT, escape_references};

/// A file's name has at most 255 bytes, and a character up to four.
const MAX_NAME_CHARS: usize = 48;

pub(super) fn files(survey: &Survey) -> Vec<NewFile> {
    let crds = survey.crd_folders.iter().map(|it| (&it.path, of_crds(it)));
    let charts = survey.charts.iter().map(|it| (&it.path, of_chart(it)));
    let mut taken = HashSet::new();
    let mut files = Vec::new();
    for (path, text) in crds.chain(charts) {
        let stem = name_for(path);
        let mut name = stem.clone();
        let mut number = 1;
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        files.push(NewFile::new(
            format!("scenarios/{name}.scenario.yaml"),
            text,
        ));
    }
    files
}

/// `charts-web` for `charts/web`.
fn name_for(path: &str) -> String {
    let path = path.to_lowercase();
    let words = path.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
    if words.is_empty() {
        return "chart".to_owned();
    }
    words.join("-").chars().take(MAX_NAME_CHARS).collect()
}

fn header(title: &str) -> String {
    format!(
        "# yaml-language-server: $schema=../{SCHEMA_FILE}
apiVersion: {FORMAT}
kind: Scenario
title: {title}
record: changes
"
    )
}

fn of_chart(chart: &Chart) -> String {
    let header = header("The chart installs, upgrades and uninstalls");
    let chart = from_scenarios(&chart.path);
    format!(
        "{header}clusters: {{main: {{workloads: ready}}}} # Pods are simulated: no container runs.
steps:
  # If the chart has objects of another project's CRDs, start with `- apply: {{file: THOSE_CRDS}}`.
  # If it needs values, add `--values, FILE` to the install and the upgrade.
  # To test a real upgrade, install the .tgz of your last release here.
  - name: Install
    helm: {{args: [install, app, {chart}, -n, app, --create-namespace, --wait]}}
  - name: Upgrade
    helm: {{args: [upgrade, app, {chart}, -n, app, --wait]}}
  - name: Uninstall
    helm: {{args: [uninstall, app, -n, app, --wait]}}
"
    )
}

fn of_crds(folder: &CrdFolder) -> String {
    let mut text = header(if folder.samples.is_empty() {
        "The CRDs install"
    } else {
        "The CRDs install, and accept the samples"
    });
    let flag = if folder.is_kustomization { "-k" } else { "-Rf" };
    let path = from_scenarios(&folder.path);
    text += &format!(
        "steps:
  - name: Install the CRDs
    kubectl: {{args: [apply, --server-side, {flag}, {path}]}}
"
    );
    for namespace in &folder.namespaces {
        let name = quoted(namespace);
        text += &format!(
            "  - apply: {{manifest: {{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}}}\n"
        );
    }
    for sample in &folder.samples {
        let file = from_scenarios(sample);
        text += &format!("  - apply: {{file: {file}, dryRun: true}}\n");
    }
    text
}

fn from_scenarios(path: &str) -> String {
    match path {
        "." => quoted(".."),
        _ => quoted(&format!("../{path}")),
    }
}

/// A JSON string, which is a YAML one too, with nothing in it that reads as a reference.
fn quoted(text: &str) -> String {
    Value::from(escape_references(text)).to_string()
}
