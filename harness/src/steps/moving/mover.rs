//! The phases of a move. Any failure stops it, and running it again picks up from there.

use std::collections::HashMap;

use http::Method;
use serde_json::{Value, json};

use super::graph::{Item, in_owner_order, is_same};
use crate::{
    api::Request,
    model::{CRDS, Json, Resource, escape},
    scenario::verbs::Move,
    steps::{StepContext, StepError, StepResult},
    transcript::{Entry, Outcome},
};

const MANAGER: &str = "skewer-move";
/// Marks what a move paused, so that a later attempt resumes that and nothing else.
const PAUSED_BY_MOVE: &str = "skewer.invalid/paused-by-move";

enum Stop {
    /// The move ends with this outcome.
    Refused(Box<Outcome>),
    Broken(StepError),
}

fn refusal(message: String) -> Stop {
    Stop::Refused(Box::new(Outcome {
        failed: true,
        message: Some(message),
        ..Outcome::default()
    }))
}

#[derive(Clone, Copy)]
enum Side {
    Source,
    Target,
}

struct Mover<'a> {
    sides: [(&'a str, StepContext<'a>); 2],
    options: &'a Move,
    /// A line for each write, and for a read that failed.
    log: Vec<Value>,
    lost: Entry,
    moved: Vec<String>,
    /// The resource of the kind that is paused.
    pausable: Option<Resource>,
}

pub(in crate::steps) async fn move_objects(cx: &StepContext<'_>, options: &Move) -> StepResult {
    let side = |index: usize| {
        Ok::<_, StepError>((
            cx.session.scenario.clusters[index].name.as_str(),
            cx.on_cluster(index)?,
        ))
    };
    let mut mover = Mover {
        sides: [side(options.source)?, side(options.target)?],
        options,
        log: Vec::new(),
        lost: Entry::new(),
        moved: Vec::new(),
        pausable: None,
    };
    let mut outcome = match mover.run().await {
        Ok(()) => Outcome::default(),
        Err(Stop::Refused(outcome)) => *outcome,
        Err(Stop::Broken(error)) => return Err(error),
    };
    let dry_run = if options.dry_run { ", dry-run" } else { "" };
    outcome.asked = format!(
        "move from {} to {}{dry_run} (skewer's model of clusterctl move)",
        mover.sides[0].0, mover.sides[1].0
    );
    outcome.changed = Some(mover.sides.iter().any(|(_, cx)| {
        cx.caller
            .take_writes()
            .iter()
            .any(|object| object.is_real())
    }));
    (outcome.count, outcome.object) = (
        Some(mover.moved.len()),
        Some(json!({"moved": mover.moved, "lost": mover.lost})),
    );
    outcome.show("requests", mover.log);
    if !mover.lost.is_empty() {
        outcome.show("lost", mover.lost);
    }
    Ok(vec![outcome])
}

fn storage_version(crd: &Value) -> &str {
    crd["spec"]["versions"]
        .items()
        .iter()
        .find(|version| version["storage"] == true)
        .map_or("", |version| version["name"].text())
}

impl Mover<'_> {
    /// The answer's object, or `None` if its code is `tolerated`.
    async fn call(
        &mut self,
        side: Side,
        what: String,
        request: Request,
        tolerated: Option<u16>,
    ) -> Result<Option<Value>, Stop> {
        let ((cluster, cx), is_read) = (&self.sides[side as usize], request.method == Method::GET);
        let request = if is_read {
            request
        } else {
            request.query("fieldManager", MANAGER)
        };
        let outcome = cx.ask_for_object("", request).await.map_err(Stop::Broken)?;
        let (code, is_fine) = (outcome.code.map(|code| code.as_u16()), outcome.succeeded());
        let is_tolerated = code.is_some() && code == tolerated;
        if !is_read || !(is_fine || is_tolerated) {
            self.log.push(
                format!(
                    "on {cluster}, {what} → {}",
                    code.map_or("no answer".to_owned(), |code| code.to_string())
                )
                .into(),
            );
        }
        if is_fine || is_tolerated {
            Ok(outcome.object)
        } else {
            Err(Stop::Refused(Box::new(outcome)))
        }
    }

    async fn must(&mut self, side: Side, what: String, request: Request) -> Result<Value, Stop> {
        Ok(self
            .call(side, what, request, None)
            .await?
            .unwrap_or_default())
    }

    async fn run(&mut self) -> Result<(), Stop> {
        self.check_gate().await?;
        let mut items = self.discover().await?;
        if !self.options.dry_run {
            self.set_paused(Side::Source, true).await?;
            // Controllers may have written until the pause.
            items = self.discover().await?;
        }
        self.copy(&items).await?;
        if self.options.dry_run {
            return Ok(());
        }
        // Nothing leaves the source until the target is seen to hold everything.
        for item in &items {
            let arrived = self
                .must(
                    Side::Target,
                    format!("read back {}", item.title()),
                    Request::get(item.path()),
                )
                .await?;
            self.note_losses(item, &arrived);
        }
        for item in items.iter().rev() {
            // A write since the copy was made would be lost with it.
            let options = json!({"preconditions": {"uid": item.uid(), "resourceVersion": item.object["metadata"]["resourceVersion"]}});
            let request =
                Request::new(Method::DELETE, item.path()).json("application/json", &options);
            self.must(Side::Source, format!("delete {}", item.title()), request)
                .await?;
            if !item.object["metadata"]["finalizers"].items().is_empty() {
                // Paused controllers will not remove them.
                let request =
                    Request::merge_patch(item.path(), &json!({"metadata": {"finalizers": null}}));
                self.must(
                    Side::Source,
                    format!("remove the finalizers of {}", item.title()),
                    request,
                )
                .await?;
            }
        }
        self.set_paused(Side::Target, false).await
    }

    async fn check_gate(&mut self) -> Result<(), Stop> {
        let Some(gate) = &self.options.gate else {
            return Ok(());
        };
        for side in [Side::Source, Side::Target] {
            let crd = self
                .must(
                    side,
                    format!("read the CRD {}", gate.crd),
                    Request::get(format!("{CRDS}/{}", escape(&gate.crd))),
                )
                .await?;
            let found = storage_version(&crd);
            if !gate.accept.0.iter().any(|version| version == found) {
                let (cluster, accepted) =
                    (self.sides[side as usize].0, gate.accept.0.join("\" or \""));
                return Err(refusal(format!(
                    "the gate accepts only \"{accepted}\" clusters, \"{found}\" detected on {cluster}"
                )));
            }
        }
        Ok(())
    }

    async fn list(
        &mut self,
        side: Side,
        resource: &Resource,
        kind: &str,
    ) -> Result<Vec<Item>, Stop> {
        let collection =
            resource.collection(Some(self.options.namespace.as_deref().unwrap_or("default")));
        let list = self
            .must(
                side,
                format!("list {}", resource.plural),
                Request::get(&collection),
            )
            .await?;
        let item = |object: &Value| {
            // The items of a built-in list do not say what they are.
            let mut object = object.clone();
            (object["apiVersion"], object["kind"]) = (list["apiVersion"].clone(), kind.into());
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
        let crds = self
            .must(Side::Source, "list the CRDs".to_owned(), Request::get(CRDS))
            .await?;
        let (mut roots, mut others, only) = (Vec::new(), Vec::new(), &self.options.crds.0);
        if let Some(name) = only.iter().find(|name| {
            !crds["items"]
                .items()
                .iter()
                .any(|crd| crd["metadata"]["name"] == **name)
        }) {
            return Err(refusal(format!("{} has no CRD {name}", self.sides[0].0)));
        }
        for crd in crds["items"]
            .items()
            .iter()
            .filter(|crd| crd["spec"]["scope"] == "Namespaced")
        {
            let (spec, name) = (&crd["spec"], crd["metadata"]["name"].text());
            let (plural, kind) = (
                spec["names"]["plural"].text().to_owned(),
                spec["names"]["kind"].text(),
            );
            let resource = Resource {
                group: spec["group"].text().into(),
                version: storage_version(crd).into(),
                plural,
                namespaced: true,
            };
            let is_root = only.is_empty() || only.iter().any(|wanted| wanted == name);
            (if is_root { &mut roots } else { &mut others })
                .extend(self.list(Side::Source, &resource, kind).await?);
            if self
                .options
                .pause
                .as_ref()
                .is_some_and(|pause| pause.kind == kind)
            {
                self.pausable = Some(resource);
            }
        }
        if let Some(pause) = self
            .options
            .pause
            .as_ref()
            .filter(|_| self.pausable.is_none())
        {
            return Err(refusal(format!(
                "{} has no kind {} to pause",
                self.sides[0].0, pause.kind
            )));
        }
        for kind in ["Secret", "ConfigMap"] {
            others.extend(
                self.list(Side::Source, &Resource::guess("v1", kind), kind)
                    .await?,
            );
        }
        in_owner_order(roots, others).map_err(refusal)
    }

    async fn set_paused(&mut self, side: Side, is_paused: bool) -> Result<(), Stop> {
        let Some((pause, resource)) = self.options.pause.as_ref().zip(self.pausable.clone()) else {
            return Ok(());
        };
        let through = Resource {
            version: pause.version.clone().unwrap_or(resource.version.clone()),
            ..resource.clone()
        };
        let patch = json!({"metadata": {"annotations": {PAUSED_BY_MOVE: is_paused.then_some("")}}, "spec": {"paused": is_paused.then_some(true)}});
        for Item { object, .. } in self.list(side, &resource, &pause.kind).await? {
            let is_due = if is_paused {
                object["spec"]["paused"] != true
            } else {
                object["metadata"]["annotations"]
                    .get(PAUSED_BY_MOVE)
                    .is_some()
            };
            if is_due {
                let (verb, name) = (
                    if is_paused { "pause" } else { "resume" },
                    object["metadata"]["name"].text(),
                );
                let what = format!("{verb} {} {name} at {}", pause.kind, through.version);
                self.must(
                    side,
                    what,
                    Request::merge_patch(through.path_of(&object), &patch),
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn copy(&mut self, items: &[Item]) -> Result<(), Stop> {
        let (mut new_uids, dry_run) = (HashMap::new(), self.options.dry_run.then_some("All"));
        for item in items {
            let (title, copy) = (item.title(), item.copy(&new_uids));
            let create = Request::post(&item.collection, &copy).query("dryRun", dry_run);
            let arrived = match self
                .call(Side::Target, format!("create {title}"), create, Some(409))
                .await?
            {
                Some(created) => created,
                None => self.adopt(item, copy).await?,
            };
            new_uids.insert(item.uid().to_owned(), arrived["metadata"]["uid"].clone());
            if self.options.dry_run {
                self.note_losses(item, &arrived);
            } else if let Some(managers) = item.object["metadata"].get("managedFields") {
                // The pause is no part of who owned what.
                let managers: Vec<_> = managers
                    .items()
                    .iter()
                    .filter(|entry| entry["manager"] != MANAGER)
                    .collect();
                let request = Request::merge_patch(
                    item.path(),
                    &json!({"metadata": {"managedFields": managers}}),
                );
                self.must(
                    Side::Target,
                    format!("carry over the managers of {title}"),
                    request,
                )
                .await?;
            }
            self.moved.push(title);
        }
        Ok(())
    }

    /// An object that the target already has is taken as it is, if it is what an earlier attempt would have left.
    async fn adopt(&mut self, item: &Item, mut copy: Value) -> Result<Value, Stop> {
        let existing = self
            .must(
                Side::Target,
                format!("read {}", item.title()),
                Request::get(item.path()),
            )
            .await?;
        copy["metadata"]["resourceVersion"] = existing["metadata"]["resourceVersion"].clone();
        let request = Request::new(Method::PUT, item.path())
            .json("application/json", &copy)
            .query("dryRun", "All");
        let replaced = self
            .must(
                Side::Target,
                format!("compare {} by a dry-run", item.title()),
                request,
            )
            .await?;
        if existing["metadata"].get("deletionTimestamp").is_none() && is_same(&existing, &replaced)
        {
            return Ok(existing);
        }
        Err(refusal(format!(
            "{} already has a different or terminating {}",
            self.sides[1].0,
            item.title()
        )))
    }

    fn note_losses(&mut self, item: &Item, arrived: &Value) {
        let lost = item.lost_in(arrived);
        if !lost.is_empty() {
            self.lost.insert(item.title(), lost.into());
        }
    }
}
