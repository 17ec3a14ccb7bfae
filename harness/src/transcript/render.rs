//! A transcript as text.

use serde_json::Value;

use super::Entry;
use crate::scenario::{FORMAT, Scenario};

/// serde_yaml is frozen, so these bytes will not drift with a dependency.
fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

pub(crate) fn render(scenario: &Scenario, steps: &[Entry]) -> String {
    let header = [
        ("format", Some(FORMAT)),
        ("title", Some(scenario.title.as_str())),
        ("source", scenario.report.as_deref()),
    ];
    let header: Value = header
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect();
    let steps = steps
        .iter()
        .map(|step| yaml(&Value::Array(vec![step.clone().into()])));
    format!(
        "{}steps:\n\n{}",
        yaml(&header),
        steps.collect::<Vec<_>>().join("\n")
    )
}
