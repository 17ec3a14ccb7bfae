//! Installs CRDs, and waits until they can be used.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::{
    Error,
    control_plane::require_writes,
    error::{Cause, waiting_for},
    tenancy::testbed_of,
};
use crate::{
    api::{ApiError, Request},
    barriers::{Written, warm_cache},
    model::{CRDS, Json, escape, group_version_path},
    scenario::{
        Problem, Scenario, Source, Span, items_of_list, verbs::DEFAULT_MANAGER, yaml::Node,
    },
    testbed::{Lease, Testbed},
};

pub(super) struct Definition {
    object: Value,
    /// Where it is, if it is from a file.
    place: Option<(Arc<Source>, Span)>,
}

impl Definition {
    pub fn of(crd: &CustomResourceDefinition) -> Result<Self, Problem> {
        let object = serde_json::to_value(crd).map_err(|error| Problem::new(error.to_string()))?;
        Self::checked(object, None)
    }

    pub fn all_at(path: &Path) -> Result<Vec<Self>, Problem> {
        let mut definitions = Vec::new();
        for file in Scenario::blank(Path::new("")).files.load(path)? {
            for document in &file.documents {
                Self::collect(document, &file.source, &mut definitions)?;
            }
        }
        if definitions.is_empty() {
            let message = format!("{} has no CustomResourceDefinition", path.display());
            return Err(Problem::new(message));
        }
        Ok(definitions)
    }

    fn collect(node: &Node, source: &Arc<Source>, all: &mut Vec<Self>) -> Result<(), Problem> {
        for item in items_of_list(node).unwrap_or_default() {
            Self::collect(&item, source, all)?;
        }
        if node.get("kind").and_then(Node::text) == Some("CustomResourceDefinition") {
            let place = (source.clone(), node.span);
            all.push(Self::checked(node.to_json(), Some(place))?);
        }
        Ok(())
    }

    fn checked(object: Value, place: Option<(Arc<Source>, Span)>) -> Result<Self, Problem> {
        let definition = Self { object, place };
        if definition.object.name().is_empty() {
            return Err(definition.problem("this CRD has no `metadata.name`".to_owned()));
        }
        Ok(definition)
    }

    fn path(&self) -> String {
        format!("{CRDS}/{}", escape(self.object.name()))
    }

    fn written(&self) -> Written {
        Written {
            group: "apiextensions.k8s.io".to_owned(),
            resource: "customresourcedefinitions".to_owned(),
            name: self.object.name().to_owned(),
        }
    }

    fn problem(&self, message: String) -> Problem {
        match &self.place {
            Some((source, span)) => Problem::at(*span, message).within(source),
            None => Problem::new(message),
        }
    }

    fn refusal(&self, reason: &str) -> Error {
        let message = format!("the server refused {}: {reason}", self.object.name());
        Error::new(Cause::Refused(self.problem(message)))
    }
}

pub(super) async fn install(lease: Arc<Lease>, definitions: Vec<Definition>) -> Result<(), Error> {
    let testbed = testbed_of(&lease);
    let cluster = &testbed.cluster;
    require_writes(testbed, "install a CRD")?;
    for definition in &definitions {
        apply(testbed, definition).await?;
    }
    let written: BTreeSet<_> = definitions.iter().map(Definition::written).collect();
    let acted = testbed.barriers.after_writes(cluster, &written);
    waiting_for("the server to serve a CRD", acted).await?;
    for definition in &definitions {
        let stored = cluster.direct.demand(Request::get(definition.path()));
        let stored = waiting_for("the server to answer", stored).await?;
        // The write of a CRD whose names are taken succeeds, and only its status tells.
        for condition in ["NamesAccepted", "Established"].map(|it| stored.condition(it)) {
            if condition["status"] != "True" {
                return Err(definition.refusal(condition["message"].text()));
            }
        }
        waiting_for("a CRD's watch cache", warm_caches(testbed, &stored)).await?;
    }
    // Left alone, the garbage collector would learn of the new kinds after up to 30 s.
    Ok(lease.restart_controllers().await?)
}

async fn apply(testbed: &Testbed, definition: &Definition) -> Result<(), Error> {
    let request = Request::apply(definition.path(), &definition.object)
        .query("fieldManager", DEFAULT_MANAGER)
        .query("force", "true");
    let reply = testbed.cluster.direct.send(request);
    let reply = waiting_for("the server to answer", reply).await?;
    if reply.is_success() {
        return Ok(());
    }
    Err(match reply.status() {
        Some(status) => definition.refusal(status["message"].text()),
        None => definition.refusal(reply.text().trim()),
    })
}

/// Otherwise a controller's first watch may get 429, and back off.
async fn warm_caches(testbed: &Testbed, crd: &Value) -> Result<(), ApiError> {
    let spec = &crd["spec"];
    for version in spec["versions"].items() {
        let root = group_version_path(spec["group"].text(), version["name"].text());
        let collection = format!("{root}/{}", spec["names"]["plural"].text());
        warm_cache(&testbed.cluster, &collection).await?;
    }
    Ok(())
}
