//! What the rules share for turning a refusal by the server into violations.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Rule;
use crate::{
    check::{
        blame::{Blame, blamed, brief, for_every_item},
        compare::is_in_envelope,
        crd_run::{CrdRun, Subject},
        object::StoredObject,
        repro::{Attempt, ReproStep},
        schema::undeclared,
        violation::Violation,
    },
    model::FieldPath,
    scenario::{
        OneOrMany,
        expect::{Alternatives, Condition, Text},
    },
};

const UNDECLARED: &str = "field not declared in schema";

/// One change may make the server refuse an apply, a write, an edit and a create. The worst of
/// these is the finding.
pub(super) fn is_milder_form_of(violation: &Violation, other: &Violation) -> bool {
    let harm = |it: &Violation| {
        let order = match it.rule {
            Rule::WriteRefused if it.is_in_status() => 0,
            Rule::ApplyRefused => 1,
            Rule::WriteRefused => 2,
            Rule::EditRefused => 3,
            Rule::CreateRefused => 4,
            _ => return None,
        };
        Some((it.severity, order))
    };
    let has_same_cause = other.has_change_of(violation)
        || (other.has_cause_of(violation) && other.said == violation.said);
    has_same_cause
        && other.is_rollback == violation.is_rollback
        && other.is_preexisting == violation.is_preexisting
        && harm(other).is_some_and(|worse| Some(worse) < harm(violation))
}

pub(super) fn message_with(parts: &[&str]) -> Condition {
    let words = parts.iter().map(|part| Text::Words((*part).to_owned()));
    Condition::Message(OneOrMany(words.collect()))
}

/// The step, expecting to be refused as it was, with these texts in the message.
fn refused_with(refused: &Attempt, parts: &[&str]) -> Vec<ReproStep> {
    let code = refused.outcome.code.map(|it| Condition::Code(it.as_u16()));
    let conditions = code.into_iter().chain([message_with(parts)]);
    vec![refused.step.expecting(conditions)]
}

/// A violation for each field that the server blames, or one if it blames none.
pub(super) fn report(run: &mut CrdRun<'_>, subject: &Subject, rule: Rule, refused: &Attempt) {
    let message = run.message(&refused.outcome);
    let blames = blamed(&refused.outcome);
    if blames.is_empty() {
        let cause = message.rsplit(": ").next().unwrap_or_default();
        let last = refused_with(refused, &[cause]);
        let short = run.brief_refusal(&refused.outcome);
        let mut violation = run.violation(subject, rule, short, last, FieldPath::default());
        violation.said = message;
        return run.report(violation);
    }
    for Blame {
        mut field,
        cause,
        said,
    } in blames
    {
        let said = run.masked(&said);
        let nulled = format!(r#"{} in body must be of type object: "null""#, &field[1..]);
        if message.contains(&nulled) {
            let versions = subject.versions.text().unwrap_or_default();
            let what = format!("{} ({versions})", refused.step.name().to_lowercase());
            let reason =
                format!("apply turned the empty {field} into null, as it can with any CRD");
            run.not_checked(what, reason);
            continue;
        }
        // Up to 1.30, an error from the status subresource leaves `status` out.
        if refused.step.writes_status_subresource() && is_of_status_alone(run, subject, &field) {
            field.insert_str(0, ".status");
        }
        let name = field.rsplit('.').next().unwrap_or_default();
        let name = name.split('[').next().unwrap_or_default();
        // The end of what is said names the fault, without the value.
        let fault = said.rsplit(": ").next().unwrap_or_default();
        let fault = fault
            .split_once(" in body ")
            .map_or(fault, |(_, rest)| rest);
        let last = if message.contains(fault) && fault == brief(fault) {
            refused_with(refused, &[name, fault])
        } else {
            refused_with(refused, &[name])
        };
        let path = field.parse().unwrap_or_default();
        let short = format!("{field}: {}", brief(&said));
        let mut violation = run.violation(subject, rule, short, last, path);
        violation.said = said;
        violation.field = Some(for_every_item(&field));
        violation.cause = cause;
        run.report(violation);
    }
}

/// Whether `field` is named from inside the status, and not from the top of the object.
fn is_of_status_alone(run: &CrdRun<'_>, subject: &Subject, field: &str) -> bool {
    let first = field[1..].split(['.', '[']).next().unwrap_or_default();
    let root = &run.crd.schema(subject.versions.asked().unwrap_or_default())["properties"];
    first != "status" && root.get(first).is_none()
}

/// Like [`report`], for an apply of `contents` to the `live` object at its target version. Of
/// several undeclared fields the server names those that it meets first in a Go map, so this names
/// them all.
pub(super) fn report_apply(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    rule: Rule,
    refused: &Attempt,
    contents: &Value,
    live: &Value,
) {
    let subject = object.subject(run, &object.target);
    let mut fields = BTreeMap::new();
    for path in undeclared_in_apply(run, object, contents, live) {
        let field = for_every_item(&path.to_string());
        fields.entry(field).or_insert(path);
    }
    let blames = blamed(&refused.outcome);
    let is_known =
        |it: &Blame| it.cause == UNDECLARED && fields.contains_key(&for_every_item(&it.field));
    let is_one_of_several = fields.len() > 1 && !blames.is_empty() && blames.iter().all(is_known);
    let (true, Some(first)) = (is_one_of_several, fields.values().next()) else {
        return report(run, &subject, rule, refused);
    };
    let message = format!("{first}: {UNDECLARED} (the server names any of these fields)");
    let naming = |field: &String| {
        let name = field.rsplit(['.', ']']).next().unwrap_or_default();
        message_with(&[&format!("{name}: {UNDECLARED}")])
    };
    let any_of_them = Condition::OneOf(Alternatives::of(fields.keys().map(naming)));
    let last = vec![refused.step.expecting([any_of_them])];
    for path in fields.into_values() {
        let mut violation = run.violation(&subject, rule, message.clone(), last.clone(), path);
        violation.cause = UNDECLARED.to_owned();
        run.report(violation);
    }
}

/// What the apply cannot read: at the target version, or else at the one in managedFields.
fn undeclared_in_apply(
    run: &CrdRun<'_>,
    object: &StoredObject,
    contents: &Value,
    live: &Value,
) -> Vec<FieldPath> {
    let lacking =
        |value, version| undeclared(value, run.crd.schema(version), &FieldPath::default());
    let mut paths = lacking(contents, &object.target);
    if paths.is_empty() {
        paths = lacking(live, object.version());
        paths.extend(lacking(contents, object.version()));
    }
    paths.retain(|path| !is_in_envelope(path));
    paths
}
