//! What the proxy learns from requests that the journal does not keep.

use std::{collections::BTreeSet, sync::Mutex};

use super::upstream::Upstream;
use crate::{
    model::{ApiVerb, CRDS, Call, Json, Noise},
    support::Locked,
};

#[derive(Default)]
pub(crate) struct Sightings {
    pub noise: BTreeSet<Noise>,
    /// The group and kind of each CRD that a client deleted.
    pub deleted_kinds: BTreeSet<(String, String)>,
}

/// Looks at a request before the server gets it.
pub(super) async fn note(all: &Mutex<Sightings>, call: &Call, body: &[u8], upstream: &Upstream) {
    all.locked().noise.extend(Noise::in_request(call, body));

    let deletes_a_crd = call.verb == ApiVerb::Delete && call.object.group == "apiextensions.k8s.io";
    if !deletes_a_crd || upstream.health.is_out() {
        return;
    }
    let path = if call.object.is_collection() {
        CRDS.to_owned()
    } else {
        call.object_path()
    };
    let Ok(Some(found)) = upstream.direct.look(path).await else {
        return;
    };
    for crd in found["items"].items().iter().chain([&found]) {
        let group = crd["spec"]["group"].text().to_owned();
        let kind = crd["spec"]["names"]["kind"].text().to_owned();
        all.locked().deleted_kinds.insert((group, kind));
    }
}
