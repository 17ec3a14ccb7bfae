//! `field-stays`.

use serde_json::{Value, json};

use super::{
    Definition, Rule,
    contents::{Mismatch, shown},
};
use crate::{
    check::{
        compare::Differences,
        crd_run::CrdRun,
        generate::{narrow, trim},
        object::StoredObject,
        violation::Violation,
    },
    model::FieldPath,
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "field-stays",
    title: "What a manifest drops stays in the object",
    hits: "users who remove such a field or item in their first apply after the upgrade",
    remedy: "keep the list or map type, or have users apply their whole manifests once before \
        they remove anything",
    takes_two_releases: |_| false,
    follows_from: |_, _| false,
};

/// A manifest with less in it should leave the object as it would create one.
pub(in crate::check) async fn check(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
) -> Result<(), StepError> {
    let whole = &object.manifest.contents;
    let schema = run.crd.schema(object.version());
    let mut guesses = vec![
        trim(whole, schema),
        narrow(whole, schema, &FieldPath::default()),
    ];
    guesses.dedup();
    for guess in guesses.into_iter().filter(|guess| guess != whole) {
        apply_less(run, object, guess).await?;
    }
    Ok(())
}

async fn apply_less(
    run: &mut CrdRun<'_>,
    object: &StoredObject,
    guess: Value,
) -> Result<(), StepError> {
    let version = object.version();
    let label = object.manifest.source.label();
    let what = format!("dropping fields from the {label} manifest at {version}");
    let fresh = match run.valid(version, guess).await? {
        Ok(accepted) => accepted,
        Err(refusal) => {
            run.not_checked(what, format!("what was left is not valid: {refusal}"));
            return Ok(());
        }
    };
    let name = "Apply the manifest with less in it";
    let apply = object.apply(run, name, version, &fresh.sent);
    let attempt = run.attempt(apply.dry_run()).await?;
    let Some(after) = attempt.object() else {
        // A validation rule may forbid the change on purpose.
        let refusal = run.brief_refusal(&attempt.outcome);
        run.not_checked(what, format!("the server refuses the change: {refusal}"));
        return Ok(());
    };
    let mismatch = Mismatch {
        rule: Rule::FieldStays,
        subject: &object.subject(run, version),
        step: &attempt.step,
        before: &fresh.answer,
        after,
    };
    for path in Differences::between(&fresh.answer, after).added {
        let was_applied = path.get(&object.manifest.contents).is_some();
        if was_applied && path.get(after) != Some(&json!({})) {
            let value = shown(after, &path);
            let message = format!("{path} is not in the manifest, and is still {value}");
            run.report(Violation {
                message,
                ..mismatch.at(run, path)
            });
        }
    }
    Ok(())
}
