//! `view-changes`.

use serde_json::{Value, json};

use super::{Definition, Rule};
use crate::{
    check::{
        aim::ColumnPath,
        crd_run::{CrdRun, Subject},
        repro::Attempt,
    },
    model::{FieldPath, Json},
    scenario::expect::Condition,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "view-changes",
    title: "`kubectl get` loses a column or a name",
    hits: "people and scripts that use it",
    remedy: "keep it, with a path to a field of the column's type, or say so in the release notes",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// Both attempts asked for a Table of one object.
pub(in crate::check) fn column(
    run: &mut CrdRun<'_>,
    subject: &Subject,
    name: &str,
    reads: &ColumnPath,
    before: &Attempt,
    now: &Attempt,
) {
    let (Some(old), Some(table)) = (before.object(), now.object()) else {
        return run.not_checked(name, "the server prints no table");
    };
    let had_value = cell(old, name).is_some_and(|it| !it.is_null());
    let message = match (cell(table, name), reads) {
        (None, _) => format!("the table has no column `{name}`"),
        (Some(Value::Null), ColumnPath::Unfounded(path)) => {
            format!("the column `{name}` is empty: {path} names no field")
        }
        (Some(Value::Null), ColumnPath::Same) if had_value => {
            format!("the column `{name}` is empty: the field is not of its type")
        }
        _ => return,
    };
    let columns = table["columnDefinitions"].items().iter();
    let columns: Value = columns
        .map(|it| json!({"name": it["name"], "type": it["type"]}))
        .collect();
    report(
        run,
        subject,
        message,
        now,
        json!({"columnDefinitions": columns}),
    );
}

fn cell<'a>(table: &'a Value, column: &str) -> Option<&'a Value> {
    let mut columns = table["columnDefinitions"].items().iter();
    // The first is the object's name, whatever the CRD says.
    let index = columns
        .by_ref()
        .skip(1)
        .position(|it| it["name"] == column)?;
    Some(&table["rows"][0]["cells"][index + 1])
}

/// `now` read the CRD.
pub(in crate::check) fn name(run: &mut CrdRun<'_>, subject: &Subject, name: &str, now: &Attempt) {
    let Some(names) = now.object().map(|crd| &crd["status"]["acceptedNames"]) else {
        return run.not_checked(name, "the CRD cannot be read");
    };
    let mut lists = names.as_object().into_iter().flatten();
    if !lists.any(|(_, it)| it == name || it.items().iter().any(|it| it == name)) {
        let message = format!("the server no longer knows it as `{name}`");
        report(
            run,
            subject,
            message,
            now,
            json!({"status": {"acceptedNames": names}}),
        );
    }
}

fn report(run: &mut CrdRun<'_>, subject: &Subject, message: String, now: &Attempt, shows: Value) {
    let subject = subject.clone().lowered_to_note();
    let last = vec![now.step.expecting([Condition::Object(shows)])];
    run.report(run.violation(
        &subject,
        Rule::ViewChanges,
        message,
        last,
        FieldPath::default(),
    ));
}
