//! Finds the paths under `absent` that no object could have, so that they would check nothing.

use serde_json::Value;

use super::Client;
use crate::{
    api::ApiError,
    model::{
        FieldPath, Json, Segment,
        absence::{Gap, declares, has_anywhere, lookalike},
        group_version_path, split_api_version,
    },
};

/// Any object may have these, so they are not worth a look at the schema.
const USUAL_PARENTS: [&str; 4] = [
    ".metadata.labels",
    ".metadata.annotations",
    ".metadata.finalizers",
    ".metadata.ownerReferences",
];

/// What is there instead, if the object lacks the path only because that is misspelt.
pub(super) async fn doubt(
    client: &Client<'_>,
    path: &FieldPath,
    object: &Value,
) -> Result<Option<String>, ApiError> {
    let Some(gap) = Gap::find(path, object) else {
        return Ok(None);
    };
    if let Some(mismatch) = gap.mismatch() {
        return Ok(Some(mismatch));
    }
    let Segment::Field(name) = gap.missing else {
        return Ok(None);
    };
    let missing = gap.parent_path.field(name).to_string();
    let parent = gap.parent_path.to_string();
    let is_near_the_top = parent == "." || parent == ".metadata";
    let last_key = path
        .segments()
        .iter()
        .rev()
        .find_map(|segment| match segment {
            Segment::Field(key) => Some(key),
            _ => None,
        });
    let is_misplaced = object["metadata"].get(name).is_some()
        || (is_near_the_top && last_key.is_some_and(|key| has_anywhere(object, key)));
    // Sending a key that no schema has is how pruning is tested.
    let is_meant = client.spelled.has_key(name) && !is_misplaced;
    if is_meant
        || USUAL_PARENTS
            .iter()
            .any(|it| missing == *it || parent == *it)
    {
        return Ok(None);
    }
    let document = schemas_for(client, object).await?;
    let schema = gap.schema(object, &document).unwrap_or(&Value::Null);
    let lookalike = lookalike(name, gap.parent).or_else(|| lookalike(name, &schema["properties"]));
    Ok(match (declares(schema, name), lookalike) {
        (Some(true), _) | (None, None) => None,
        (None, Some(_)) if client.spelled.has_key(name) => None,
        (_, Some(other)) => Some(format!(
            "no {missing} at all: is it {} misspelt?",
            gap.parent_path.field(other)
        )),
        // Another version of the kind, or of Kubernetes, may have such a field.
        (Some(false), None) if gap.is_at_end && !is_near_the_top && !is_misplaced => None,
        (Some(false), None) => Some(format!("no {missing}, which no {} can have", object.kind())),
    })
}

/// The OpenAPI document of the object's group and version, or null.
async fn schemas_for(client: &Client<'_>, object: &Value) -> Result<Value, ApiError> {
    if object.api_version().is_empty() || client.testbed.cluster.health.is_out() {
        return Ok(Value::Null);
    }
    client.before_openapi().await?;
    let (group, version) = split_api_version(object.api_version());
    let path = format!("/openapi/v3{}", group_version_path(group, version));
    Ok(client.direct().look(path).await?.unwrap_or_default())
}
