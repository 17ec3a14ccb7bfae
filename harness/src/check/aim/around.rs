//! The trials for a change around the schema: subresources, columns, selectors and names.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{Ask, ColumnPath, Target, Trial};
use crate::{
    check::{
        change::{Change, Kind, Verdict},
        compare::is_in_envelope,
        generate::{Pin, plain},
        schema::{inner, is_open, schema_at},
    },
    model::{FieldPath, Json, Segment},
    support::pattern,
};

/// The keys of `subresources.scale`, and the fields of a Scale that they fill.
const SCALE_PATHS: [(&str, [&str; 2]); 3] = [
    ("specReplicasPath", ["spec", "replicas"]),
    ("statusReplicasPath", ["status", "replicas"]),
    ("labelSelectorPath", ["status", "selector"]),
];

/// `old` and `new` are the version's entries. `None` if nothing can be aimed at such a change.
pub(super) fn trials(
    target: &Target,
    change: &Change,
    old: &Value,
    new: &Value,
) -> Option<(Vec<Trial>, Verdict)> {
    let (trial, if_quiet) = match &change.kind {
        Kind::StatusAdded => (status_in_manifest(target), "no manifest can set a status"),
        Kind::StatusRemoved => {
            let ask = Ask::FirstStatus(json!({"status": status(target)}));
            (
                asking(target, &[], vec![ask]),
                "a status can still be written",
            )
        }
        Kind::Scale => {
            let [old, new] = [old, new].map(|entry| &entry["subresources"]["scale"]);
            (
                scale(target, old, new),
                "its paths name fields, and no scaling is refused",
            )
        }
        Kind::Column(name) => (
            column(target, name, old, new),
            "it names a field of the schema",
        ),
        Kind::Selectable(path) => {
            let ask = Ask::Select(format!("{}=1", path.trim_start_matches('.')));
            (asking(target, &[], vec![ask]), "the selector still works")
        }
        Kind::NameLost(name) => (
            asking(target, &[], vec![Ask::Name(name.clone())]),
            "the server still has the name",
        ),
        _ => return None,
    };
    Some(match trial {
        Some(trial) => (vec![trial], Verdict::harmless(if_quiet)),
        None => {
            let reason = "no valid object was found to try it on";
            (Vec::new(), Verdict::not_checked(reason))
        }
    })
}

fn asking(target: &Target, pins: &[Pin], asks: Vec<Ask>) -> Option<Trial> {
    let nowhere = FieldPath::default().field("metadata");
    let object = target.object(pins, &nowhere)?;
    Some(Trial {
        asks,
        ..target.trial(&object, &FieldPath::default())
    })
}

fn status(target: &Target) -> Value {
    plain(&target.old["properties"]["status"], 0)
}

fn status_in_manifest(target: &Target) -> Option<Trial> {
    let mut trial = asking(target, &[], Vec::new())?;
    if target.old["properties"].get("status").is_some() || is_open(&target.old) {
        trial.contents["status"] = status(target);
    }
    Some(trial)
}

fn scale(target: &Target, old: &Value, new: &Value) -> Option<Trial> {
    let mut pins = Vec::new();
    let mut unfounded = Vec::new();
    for (key, [outer, name]) in SCALE_PATHS {
        let value = if name == "selector" {
            json!("app=one")
        } else {
            json!(2)
        };
        for path in [old, new]
            .iter()
            .filter_map(|it| JsonPath::parse(it[key].as_str()?))
        {
            if path.names_a_field_of(&target.old) {
                pins.push(Pin::Is(path.field, value.clone()));
            }
        }
        let path = new[key].text();
        let is_lost = match JsonPath::parse(path) {
            Some(parsed) => !parsed.names_a_field_of(&target.new),
            None => path.is_empty() && !new.is_null(),
        };
        if is_lost && old[key] != new[key] {
            unfounded.push((
                FieldPath::default().field(outer).field(name),
                path.to_owned(),
            ));
        }
    }
    let mut asks = vec![Ask::ReadScale { unfounded }];
    if !old.is_null() && !new.is_null() {
        asks.push(Ask::Rescale);
    }
    // A count or a selector of the schema's own choosing will do too.
    let any_value = |pin: &Pin| match pin {
        Pin::Is(path, _) => Pin::Has(path.clone()),
        other => other.clone(),
    };
    let relaxed: Vec<Pin> = pins.iter().map(any_value).collect();
    asking(target, &pins, asks.clone()).or_else(|| asking(target, &relaxed, asks))
}

fn column(target: &Target, name: &str, old: &Value, new: &Value) -> Option<Trial> {
    let [was, is] = [old, new].map(|entry| {
        let columns = entry["additionalPrinterColumns"].items();
        let column = columns.iter().find(|column| column["name"] == name);
        column.map_or("", |column| column["jsonPath"].text())
    });
    let reads = match JsonPath::parse(is) {
        _ if is.is_empty() || is == was => ColumnPath::Same,
        Some(path) if path.names_a_field_of(&target.new) => ColumnPath::Another,
        Some(_) => ColumnPath::Unfounded(is.to_owned()),
        None => return None,
    };
    let mut pins = Vec::new();
    if let Some(path) = JsonPath::parse(was)
        && !is_in_envelope(&path.field)
        && !schema_at(&target.old, &path.field).is_null()
    {
        pins = path.filters;
        pins.push(Pin::Has(path.field));
    }
    let asks = vec![Ask::Column {
        name: name.to_owned(),
        reads,
    }];
    asking(target, &pins, asks.clone()).or_else(|| asking(target, &[], asks))
}

/// As much of a JSON path as CRDs use.
struct JsonPath {
    /// With the first item of each list.
    field: FieldPath,
    /// What those items must have.
    filters: Vec<Pin>,
}

impl JsonPath {
    fn parse(text: &str) -> Option<Self> {
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"^(?:\.(?<name>(?:\\.|[^.\[\\])+)|\.?\[['"](?<quoted>[^'"]*)['"]\]"#,
                r#"|\[\?\(@\.(?<key>\w+) *== *['"](?<value>[^'"]*)['"]\)\]|\[[^\]]*\])"#,
            ))
        });
        let mut field = FieldPath::default();
        let mut filters = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let step = STEP.captures(rest)?;
            field = match step.name("name").or(step.name("quoted")) {
                Some(name) if name.as_str() == "*" => return None,
                Some(name) => field.field(&name.as_str().replace('\\', "")),
                None => field.join(Segment::Index(0)),
            };
            if let (Some(key), Some(value)) = (step.name("key"), step.name("value")) {
                filters.push(Pin::Is(field.field(key.as_str()), value.as_str().into()));
            }
            rest = &rest[step[0].len()..];
        }
        (!text.is_empty()).then_some(Self { field, filters })
    }

    fn names_a_field_of(&self, root: &Value) -> bool {
        let mut schema = root;
        for segment in self.field.segments() {
            match inner(schema, segment) {
                Value::Null => return is_open(schema) || is_in_envelope(&self.field),
                declared => schema = declared,
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#".status.conditions[?(@.type=="Ready")].status"#, true)]
    #[case(".status.conditions[-1:].status", true)]
    #[case(".status['conditions'][*].state", false)]
    #[case(r".metadata.labels.app\.kubernetes\.io/name", true)]
    #[case(".status.free.anything", true)]
    #[case(".spec.size", false)]
    fn a_json_path_names_a_field_or_not(#[case] path: &str, #[case] expected: bool) {
        let conditions = json!({"items": {"properties": {"type": {}, "status": {}}}});
        let free = json!({"x-kubernetes-preserve-unknown-fields": true});
        let status = json!({"properties": {"conditions": conditions, "free": free}});
        let schema = json!({"properties": {"status": status}});
        assert_eq!(
            JsonPath::parse(path).unwrap().names_a_field_of(&schema),
            expected
        );
    }
}
