//! The phases of a move. Any failure stops it, and running it again picks up from there.

use std::collections::HashMap;

use http::Method;
use serde_json::{Value, json};

use super::{
    graph::{Item, in_owner_order, is_same},
    requests::{MANAGER, Requests, Side, Stop},
};
use crate::{
    api::Request,
    model::{CRDS, Json, JsonMap, Resource, escape},
    record::{Detail, MoveReport, Outcome},
    scenario::verbs::Move,
    steps::{Client, StepResult},
};

/// Marks what a move paused, so that a later attempt resumes that and nothing else.
const PAUSED_BY_MOVE: &str = "skewer.invalid/paused-by-move";

struct Mover<'a> {
    source: Side<'a>,
    target: Side<'a>,
    options: &'a Move,
    requests: Requests,
    lost: JsonMap,
    moved: Vec<String>,
    /// The resource of the kind that is paused.
    pausable: Option<Resource>,
}

pub(in crate::steps) async fn run(
    source: &Client<'_>,
    target: &Client<'_>,
    options: &Move,
) -> StepResult {
    let Move { from, to, .. } = options;
    let mut mover = Mover {
        source: Side {
            name: from,
            client: source,
        },
        target: Side {
            name: to,
            client: target,
        },
        options,
        requests: Requests::default(),
        lost: JsonMap::new(),
        moved: Vec::new(),
        pausable: None,
    };
    let ending = match mover.run().await {
        Ok(()) => Outcome::default(),
        Err(Stop::Refused(outcome)) => *outcome,
        Err(Stop::Broken(error)) => return Err(error),
    };
    let dry_run = if options.dry_run { ", dry-run" } else { "" };
    Ok(vec![Outcome {
        asked: format!("move from {from} to {to}{dry_run} (skewer's model of clusterctl move)"),
        object: Some(json!({"moved": mover.moved, "lost": mover.lost})),
        changes: mover.requests.changes,
        detail: Detail::Move(MoveReport {
            requests: mover.requests.listed,
            lost: mover.lost,
        }),
        ..ending
    }])
}

fn storage_version(crd: &Value) -> &str {
    let mut versions = crd["spec"]["versions"].items().iter();
    let stored = versions.find(|version| version["storage"] == true);
    stored.map_or("", |version| version["name"].text())
}

impl Mover<'_> {
    async fn run(&mut self) -> Result<(), Stop> {
        self.check_versions().await?;
        let items = self.discover().await?;
        if self.options.dry_run {
            return self.copy(&items).await;
        }
        self.set_paused(self.source, true).await?;
        // Controllers may have written until the pause.
        let items = self.discover().await?;
        self.copy(&items).await?;
        // Nothing leaves the source until the target is seen to hold everything.
        for item in &items {
            let purpose = format!("read back {}", item.title());
            let arrived = self.get(self.target, purpose, item.path()).await?;
            self.note_losses(item, &arrived);
        }
        for item in items.iter().rev() {
            self.delete(item).await?;
        }
        self.set_paused(self.target, false).await
    }

    async fn get(&mut self, side: Side<'_>, purpose: String, path: String) -> Result<Value, Stop> {
        self.requests.send(side, purpose, Request::get(path)).await
    }

    async fn check_versions(&mut self) -> Result<(), Stop> {
        let Some(check) = &self.options.version_check else {
            return Ok(());
        };
        for side in [self.source, self.target] {
            let purpose = format!("read the CRD {}", check.crd);
            let path = format!("{CRDS}/{}", escape(&check.crd));
            let crd = self.get(side, purpose, path).await?;
            let found = storage_version(&crd);
            if !check.accept.0.iter().any(|version| version == found) {
                let accepted = check.accept.0.join("\" or \"");
                return Err(Stop::because(format!(
                    "the gate accepts only \"{accepted}\" clusters, \"{found}\" detected on {}",
                    side.name
                )));
            }
        }
        Ok(())
    }

    async fn list(
        &mut self,
        side: Side<'_>,
        resource: &Resource,
        kind: &str,
    ) -> Result<Vec<Item>, Stop> {
        let namespace = self.options.namespace.as_deref().unwrap_or("default");
        let collection = resource.collection(Some(namespace));
        let purpose = format!("list {}", resource.plural);
        side.until_listable(&collection).await?;
        let list = self.get(side, purpose, collection.clone()).await?;
        let item = |object: &Value| {
            // The items of a built-in list do not say what they are.
            let mut object = object.clone();
            object["apiVersion"] = list.api_version().into();
            object["kind"] = kind.into();
            Item {
                collection: collection.clone(),
                object,
            }
        };
        Ok(list["items"].items().iter().map(item).collect())
    }

    /// Custom resources at the source's storage version, and what they own: the garbage collector
    /// would delete that with them.
    async fn discover(&mut self) -> Result<Vec<Item>, Stop> {
        let source = self.source;
        let lacks = |what: String| Stop::because(format!("{} has no {what}", source.name));
        let list = self
            .get(source, "list the CRDs".into(), CRDS.into())
            .await?;
        let crds = list["items"].items();
        let chosen = &self.options.crds.0;
        for name in chosen {
            if !crds.iter().any(|crd| crd.name() == name) {
                return Err(lacks(format!("CRD {name}")));
            }
        }

        let pause = self.options.pause.as_ref();
        let mut roots = Vec::new();
        let mut others = Vec::new();
        for crd in crds.iter().filter(|it| it["spec"]["scope"] == "Namespaced") {
            let names = &crd["spec"]["names"];
            let resource = Resource {
                group: crd["spec"]["group"].text().into(),
                version: storage_version(crd).into(),
                plural: names["plural"].text().into(),
                namespaced: true,
            };
            let items = self.list(source, &resource, names.kind()).await?;
            if chosen.is_empty() || chosen.iter().any(|name| name == crd.name()) {
                roots.extend(items);
            } else {
                others.extend(items);
            }
            if pause.is_some_and(|pause| pause.kind == names.kind()) {
                self.pausable = Some(resource);
            }
        }
        if let Some(pause) = pause
            && self.pausable.is_none()
        {
            return Err(lacks(format!("kind {} to pause", pause.kind)));
        }
        for kind in ["Secret", "ConfigMap"] {
            others.extend(
                self.list(source, &Resource::guess("v1", kind), kind)
                    .await?,
            );
        }
        in_owner_order(roots, others).map_err(Stop::because)
    }

    async fn set_paused(&mut self, side: Side<'_>, is_paused: bool) -> Result<(), Stop> {
        let (Some(pause), Some(resource)) = (&self.options.pause, self.pausable.clone()) else {
            return Ok(());
        };
        let patched_at = Resource {
            version: pause.version.clone().unwrap_or(resource.version.clone()),
            ..resource.clone()
        };
        let patch = json!({
            "metadata": {"annotations": {PAUSED_BY_MOVE: is_paused.then_some("")}},
            "spec": {"paused": is_paused.then_some(true)},
        });
        let verb = if is_paused { "pause" } else { "resume" };
        for Item { object, .. } in self.list(side, &resource, &pause.kind).await? {
            let is_due = if is_paused {
                object["spec"]["paused"] != true
            } else {
                object["metadata"]["annotations"]
                    .get(PAUSED_BY_MOVE)
                    .is_some()
            };
            if is_due {
                let name = object.name();
                let purpose = format!("{verb} {} {name} at {}", pause.kind, patched_at.version);
                let request = Request::merge_patch(patched_at.path_of(&object), &patch);
                self.requests.send(side, purpose, request).await?;
            }
        }
        Ok(())
    }

    async fn copy(&mut self, items: &[Item]) -> Result<(), Stop> {
        let dry_run = self.options.dry_run.then_some("All");
        let mut new_uids = HashMap::new();
        for item in items {
            let copy = item.copy(&new_uids);
            let request = Request::post(&item.collection, &copy).query("dryRun", dry_run);
            let purpose = format!("create {}", item.title());
            let arrived = match self.requests.create(self.target, purpose, request).await? {
                Some(created) => created,
                None => self.adopt(item, copy).await?,
            };
            new_uids.insert(item.uid().to_owned(), arrived.uid().into());
            if self.options.dry_run {
                self.note_losses(item, &arrived);
            } else {
                self.carry_over_managers(item).await?;
            }
            self.moved.push(item.title());
        }
        Ok(())
    }

    async fn carry_over_managers(&mut self, item: &Item) -> Result<(), Stop> {
        let Some(managers) = item.object["metadata"].get("managedFields") else {
            return Ok(());
        };
        // The entry that the pause added is the move's own, not one of the object's managers.
        let managers: Vec<_> = managers
            .items()
            .iter()
            .filter(|entry| entry["manager"] != MANAGER)
            .collect();
        let patch = json!({"metadata": {"managedFields": managers}});
        let purpose = format!("carry over the managers of {}", item.title());
        let request = Request::merge_patch(item.path(), &patch);
        self.requests.send(self.target, purpose, request).await?;
        Ok(())
    }

    /// Takes an object that the target already has, if an earlier attempt could have left it.
    async fn adopt(&mut self, item: &Item, mut copy: Value) -> Result<Value, Stop> {
        let title = item.title();
        let existing = self
            .get(self.target, format!("read {title}"), item.path())
            .await?;
        copy["metadata"]["resourceVersion"] = existing.resource_version().into();
        let request = Request::new(Method::PUT, item.path())
            .json("application/json", &copy)
            .query("dryRun", "All");
        let purpose = format!("compare {title} by a dry-run");
        let replaced = self.requests.send(self.target, purpose, request).await?;
        if !existing.is_being_deleted() && is_same(&existing, &replaced) {
            return Ok(existing);
        }
        let target = self.target.name;
        Err(Stop::because(format!(
            "{target} already has a different or terminating {title}"
        )))
    }

    async fn delete(&mut self, item: &Item) -> Result<(), Stop> {
        // A write since the copy was made would be lost with it.
        let version = item.object.resource_version();
        let options = json!({"preconditions": {"uid": item.uid(), "resourceVersion": version}});
        let request = Request::new(Method::DELETE, item.path()).json("application/json", &options);
        let purpose = format!("delete {}", item.title());
        self.requests.send(self.source, purpose, request).await?;
        if !item.object["metadata"]["finalizers"].items().is_empty() {
            // Paused controllers will not remove them.
            let patch = json!({"metadata": {"finalizers": null}});
            let purpose = format!("remove the finalizers of {}", item.title());
            let request = Request::merge_patch(item.path(), &patch);
            self.requests.send(self.source, purpose, request).await?;
        }
        Ok(())
    }

    fn note_losses(&mut self, item: &Item, arrived: &Value) {
        let lost = item.lost_in(arrived);
        if !lost.is_empty() {
            self.lost.insert(item.title(), lost.into());
        }
    }
}
