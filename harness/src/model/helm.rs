//! The record that Helm keeps of each revision of a release.

use std::io::{self, Read};

use base64::prelude::*;
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};
use serde_json::Value;

use super::Json;

pub(crate) fn is_record(object: &Value) -> bool {
    object["metadata"]["labels"]["owner"] == "helm" && object["data"].get("release").is_some()
}

/// Helm gzips a release's JSON and encodes it in base64, and a Secret encodes that again.
pub(crate) fn release_in(record: &Value) -> Option<Value> {
    let mut zipped = BASE64_STANDARD
        .decode(record["data"]["release"].text())
        .ok()?;
    if record.kind() != "ConfigMap" {
        zipped = BASE64_STANDARD.decode(zipped).ok()?;
    }
    let mut json = Vec::new();
    GzDecoder::new(zipped.as_slice())
        .read_to_end(&mut json)
        .ok()?;
    let release: Value = serde_json::from_slice(&json).ok()?;
    release.is_object().then_some(release)
}

/// The release as a Secret holds it.
pub(crate) fn encode(release: &Value) -> io::Result<String> {
    let mut zipped = Vec::new();
    GzEncoder::new(release.to_string().as_bytes(), Compression::fast()).read_to_end(&mut zipped)?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(zipped)))
}
