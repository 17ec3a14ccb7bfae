//! What a write is about to change, found by a dry run.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header};
use serde_json::Value;

use super::Asked;
use crate::{
    model::{ApiVerb, FieldPath, Json, content, diff::LeafChanges},
    proxy::upstream::Upstream,
};

/// Deeper than this, paths hold keys and indexes that vary from run to run.
const FIELD_DEPTH: usize = 2;
/// Another write may land between the look at an object and the dry run.
const MAX_LOOKS: usize = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Preview {
    /// Whether it changes what is stored, if it succeeds.
    pub is_change: bool,
    /// The fields that it changes in an object that exists, such as `.status.phase`.
    pub fields: BTreeSet<String>,
    /// The object's resourceVersion, if the request names that, and so fails once there is another.
    pub precondition: Option<i64>,
}

/// Sets these parameters, and removes those that have no value.
pub(super) fn set_query(request: &mut Request<Bytes>, changes: &[(&str, Option<&str>)]) {
    let uri = request.uri();
    let old = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(old.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name)))
        .extend_pairs(
            changes
                .iter()
                .filter_map(|(name, value)| Some((name, (*value)?))),
        )
        .finish();
    if let Ok(uri) = format!("{}?{query}", uri.path()).parse() {
        *request.uri_mut() = uri;
    }
}

async fn object_from(upstream: &Upstream, mut request: Request<Bytes>) -> Option<Value> {
    request
        .headers_mut()
        .insert(header::ACCEPT, HeaderValue::from_static("application/json"));
    upstream
        .fetch(request)
        .await
        .filter(|reply| reply.is_success())?
        .json()
}

impl Preview {
    pub(super) async fn of(upstream: &Upstream, asked: &Asked, request: &Request<Bytes>) -> Self {
        let call = match asked {
            Asked::Call(call) if call.is_write() && !call.dry_run => call,
            _ => return Self::default(),
        };
        let mut preview = Self {
            is_change: true,
            ..Self::default()
        };
        if call.verb == ApiVerb::Create || call.object.is_collection() {
            return preview;
        }
        for _ in 0..MAX_LOOKS {
            let Ok(Some(before)) = upstream.direct.look(request.uri().path()).await else {
                break;
            };
            preview.precondition = named_version(request.body(), &before);
            if request.method() == Method::DELETE {
                preview.is_change = !before.is_being_deleted();
                break;
            }
            let mut dry_run = request.clone();
            set_query(&mut dry_run, &[("dryRun", Some("All"))]);
            let Some(after) = object_from(upstream, dry_run).await else {
                break;
            };
            (preview.is_change, preview.fields) = changes(&before, &after);
            if before.resource_version() == after.resource_version() {
                break;
            }
        }
        preview
    }
}

/// In JSON the version stands in quotes, and in protobuf after its length.
fn named_version(body: &[u8], object: &Value) -> Option<i64> {
    let version = object.resource_version();
    let has = |needle: &[u8]| body.windows(needle.len()).any(|window| window == needle);
    let in_protobuf = [&[version.len() as u8], version.as_bytes()].concat();
    let is_named = has(format!("\"{version}\"").as_bytes()) || has(&in_protobuf);
    version.parse().ok().filter(|_| is_named)
}

/// Whether anything changes, and the fields that do. Whether a time does turns on the clock.
fn changes(before: &Value, after: &Value) -> (bool, BTreeSet<String>) {
    let [before, after] =
        [before, after].map(|it| content::fields(&content::without_bookkeeping(it)));
    let LeafChanges {
        added,
        mut changed,
        removed,
        ..
    } = LeafChanges::between(&before, &after);
    changed.retain(|leaf| {
        leaf.path != ".metadata.generation" && humantime::parse_rfc3339(leaf.new.text()).is_err()
    });
    let paths = added
        .keys()
        .chain(removed.keys())
        .chain(changed.iter().map(|leaf| &leaf.path));
    let outer = |path: &String| {
        let path: FieldPath = path.parse().unwrap_or_default();
        path.segments()
            .iter()
            .take(FIELD_DEPTH)
            .map(ToString::to_string)
            .collect()
    };
    let fields: BTreeSet<String> = paths.map(outer).collect();
    (!fields.is_empty(), fields)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_cut_short_and_leave_out_the_clock() {
        let object = |generation, time, image| {
            json!({
                "metadata": {"generation": generation},
                "spec": {"containers": [{"name": "a", "image": image}]},
                "status": {"checkedAt": time},
            })
        };
        let before = object(1, "2020-01-01T00:00:00Z", "a:1");
        let (_, fields) = changes(&before, &object(2, "2020-01-01T00:00:01Z", "a:2"));
        assert_eq!(Vec::from_iter(fields), [".spec.containers"]);
        assert!(!changes(&before, &object(1, "2020-01-01T00:00:01Z", "a:1")).0);
    }

    #[test]
    fn only_the_whole_version_is_a_precondition() {
        let object = json!({"metadata": {"resourceVersion": "123"}});
        assert_eq!(
            named_version(br#"{"resourceVersion":"123"}"#, &object),
            Some(123)
        );
        assert_eq!(named_version(b"k8s\0\x32\x03123", &object), Some(123));
        assert_eq!(named_version(br#"{"port":123,"id":"1234"}"#, &object), None);
    }

    #[test]
    fn a_query_keeps_what_is_not_set() {
        let mut request = Request::get("/a?labelSelector=a%3Db&limit=5")
            .body(Bytes::new())
            .unwrap();
        set_query(&mut request, &[("limit", None), ("dryRun", Some("All"))]);
        assert_eq!(request.uri(), "/a?labelSelector=a%3Db&dryRun=All");
    }
}
