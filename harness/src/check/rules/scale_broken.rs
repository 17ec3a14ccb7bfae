//! `scale-broken`.

use super::{Definition, Rule, contents::shown, refusal};
use crate::{
    check::{
        compare::like_at,
        crd_run::{CrdRun, Subject},
        repro::Attempt,
    },
    model::FieldPath,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "scale-broken",
    title: "The scale subresource no longer works",
    hits: "autoscalers, disruption budgets and `kubectl scale`",
    remedy: "keep `subresources.scale`, with paths to fields that stored objects have",
    takes_two_releases: |_| true,
    follows_from: |_, _| false,
};

/// `unfounded` are the fields of the Scale whose new path names no field, each with that path.
pub(in crate::check) fn check(
    run: &mut CrdRun<'_>,
    subject: &Subject,
    unfounded: &[(FieldPath, String)],
    before: &Attempt,
    now: &Attempt,
) {
    // Nobody depends yet on a subresource that is new.
    let subject = subject.clone().lowered_to_note_if(!before.succeeded());
    let Some(scale) = now.object() else {
        if before.succeeded() || !unfounded.is_empty() {
            refusal::report(run, &subject, Rule::ScaleBroken, now);
        }
        return;
    };
    for (field, path) in unfounded {
        if field.get(scale).is_some_and(|value| *value != 0) {
            continue;
        }
        let why = match path.as_str() {
            "" => "it has no path".to_owned(),
            _ => format!("{path} names no field"),
        };
        let message = format!("the scale's {field} is {}: {why}", shown(scale, field));
        let last = vec![now.step.expecting([like_at(scale, field)])];
        run.report(run.violation(
            &subject,
            Rule::ScaleBroken,
            message,
            last,
            FieldPath::default(),
        ));
    }
}
