//! Asks the same of a stored object under both releases.

use std::collections::BTreeMap;

use serde_json::json;

use super::StoredObject;
use crate::{
    check::{
        aim::Ask,
        crd_run::CrdRun,
        manifest,
        repro::{Attempt, Purpose, ReproStep},
        rules::{edit_refused, scale_broken, select_refused, view_changes, write_refused},
    },
    model::escape,
    scenario::{
        Word,
        verbs::{Get, List, Patch, Request},
    },
    steps::StepError,
};

const AS_TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

impl StoredObject {
    /// Under the old release. A repro shows that it worked.
    pub async fn ask(&self, run: &mut CrdRun<'_>, ask: &Ask) -> Result<Attempt, StepError> {
        let step = self.step_for(run, ask).serving(Purpose::Examination);
        run.perform(Some(&self.name), step).await
    }

    /// Under the new release, after the answer `before`.
    pub async fn ask_again(
        &self,
        run: &mut CrdRun<'_>,
        ask: &Ask,
        before: &Attempt,
    ) -> Result<(), StepError> {
        let seen = run.results.violations.len();
        let subject = self.subject(run, self.version());
        let now = run.attempt(before.step.clone()).await?;
        let is_refused_now = before.succeeded() && !now.succeeded();
        match ask {
            Ask::ReadScale { unfounded } => {
                scale_broken::check(run, &subject, unfounded, before, &now)
            }
            Ask::Column { name, reads } => {
                view_changes::column(run, &subject, name, reads, before, &now)
            }
            Ask::Name(name) => view_changes::name(run, &subject, name, &now),
            _ if !is_refused_now => {}
            Ask::Edit(_) | Ask::Share(_) => edit_refused::report(run, &subject, &now),
            Ask::EditStatus(_) => write_refused::report(run, &subject, &now),
            // The controller that would write it is replaced with the CRD.
            Ask::FirstStatus(_) => write_refused::report(run, &subject.lowered_to_note(), &now),
            Ask::Rescale => scale_broken::check(run, &subject, &[], before, &now),
            Ask::Select(_) => select_refused::report(run, &subject, &now),
        }
        for violation in &mut run.results.violations[seen..] {
            violation.repro.needs.push(Purpose::Examination);
        }
        Ok(())
    }

    fn step_for(&self, run: &CrdRun<'_>, ask: &Ask) -> ReproStep {
        let version = self.version();
        let scale = Some("scale".to_owned());
        let step = match ask {
            Ask::Edit(merge) => self.patch(run, "Edit it", version, "editor", merge.clone()),
            Ask::EditStatus(merge) | Ask::FirstStatus(merge) => self.patch(
                run,
                "Write a new status",
                version,
                "controller",
                merge.clone(),
            ),
            Ask::Share(contents) => {
                let mut apply = manifest::apply(&run.crd, version, &self.name, contents);
                apply.options.manager = Some("sharer".to_owned());
                ReproStep::new("A second manager applies a part of it", apply)
            }
            Ask::ReadScale { .. } => {
                let get = self.named(run, version, Get { subresource: scale });
                ReproStep::new("Read its scale", get)
            }
            Ask::Rescale => {
                let options = Patch {
                    merge: Some(json!({"spec": {"replicas": 3}})),
                    manager: Some("autoscaler".to_owned()),
                    subresource: scale,
                    ..Patch::default()
                };
                ReproStep::new("Scale it", self.named(run, version, options))
            }
            Ask::Select(selector) => {
                ReproStep::new("Select by the field", self.list(run, selector))
            }
            Ask::Column { .. } => ReproStep::new("Read it as kubectl prints it", self.table(run)),
            Ask::Name(_) => ReproStep::new("Read the CRD's names", run.crd.named(Get::default())),
        };
        step.dry_run()
    }

    fn list(&self, run: &CrdRun<'_>, selector: &str) -> List {
        List {
            api_version: run.crd.api_version(self.version()),
            kind: run.crd.kind().to_owned(),
            namespace: None,
            label_selector: None,
            field_selector: Some(selector.to_owned()),
            resource_version: None,
            resource_version_match: None,
            limit: None,
            continue_token: None,
        }
    }

    fn table(&self, run: &CrdRun<'_>) -> Request {
        let crd = &run.crd;
        let [group, version, plural] = [crd.group(), self.version(), crd.plural()].map(escape);
        let scope = if crd.is_namespaced() {
            "/namespaces/default"
        } else {
            ""
        };
        Request {
            method: None,
            path: format!("/apis/{group}/{version}{scope}/{plural}/{}", self.name),
            headers: BTreeMap::from([("Accept".to_owned(), Word(AS_TABLE.to_owned()))]),
            body: None,
        }
    }
}
