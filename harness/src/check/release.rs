//! What concerns a release's CRDs together: the clients that install them, discovery and OpenAPI.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    crd::{Crd, NOWHERE},
    finding::Sighting,
    rule::{Rule, Severity},
    witness::{Act, Witness},
};
use crate::{model::Json, runner::Driver, steps::StepError, transcript::Outcome};

/// What a finding that belongs to no one CRD has for a name.
pub(super) const WHOLE: &str = "(all CRDs)";

/// A name that is safe as a file's, whatever a CRD is called.
pub(super) fn file_stem(name: &str) -> String {
    let safe = name.replace(
        |c: char| !(c.is_ascii_alphanumeric() || c == '.' || c == '-'),
        "-",
    );
    safe.trim_matches(['.', '-']).chars().take(180).collect()
}

/// The files that the clients read: the folder `crds`, and a `chart` that has them as templates.
pub(super) fn files(crds: &[Arc<Crd>]) -> Vec<(String, String)> {
    let mut files = vec![(
        "chart/Chart.yaml".to_owned(),
        "apiVersion: v2\nname: crds\nversion: 1.0.0\n".to_owned(),
    )];
    for crd in crds {
        let (name, text) = (
            file_stem(crd.name()),
            format!("{:#}\n", crd.pointed_at(NOWHERE, None)),
        );
        files.push((
            format!("chart/templates/{name}.yaml"),
            text.replace("{{", r#"{{ "{{" }}"#),
        ));
        files.push((format!("crds/{name}.json"), text));
    }
    files
}

fn kubectl(name: &str, flags: &[&str]) -> Act {
    Act::new(
        name,
        "kubectl",
        json!({"args": ([&["apply", "-f", "crds"], flags].concat())}),
        None,
    )
}

fn install() -> Act {
    kubectl("kubectl apply --server-side", &["--server-side"])
}

struct Survey<'a> {
    driver: &'a Driver<'a>,
    crds: &'a [Arc<Crd>],
    sightings: Vec<Sighting>,
}

/// Both passes need an empty cluster, and the [`files`] in the driver's folder.
pub(super) async fn with_helm(
    driver: &Driver<'_>,
    crds: &[Arc<Crd>],
) -> Result<Vec<Sighting>, StepError> {
    let mut survey = Survey {
        driver,
        crds,
        sightings: Vec::new(),
    };
    let helm = json!({"version": 3, "args": ["install", "crds", "./chart", "--disable-openapi-validation"]});
    survey
        .client(Act::new("helm install", "helm", helm, None))
        .await?;
    Ok(survey.sightings)
}

/// kubectl writes one CRD after the other, so the same one always loses a conflict of names.
pub(super) async fn with_kubectl(
    driver: &Driver<'_>,
    crds: &[Arc<Crd>],
) -> Result<Vec<Sighting>, StepError> {
    let mut survey = Survey {
        driver,
        crds,
        sightings: Vec::new(),
    };
    survey
        .client(kubectl("kubectl apply", &["--dry-run=server"]))
        .await?;
    survey.client(install()).await?;
    for encoding in ["json", "protobuf"] {
        survey
            .document(json!({"version": "v2", "encoding": encoding}))
            .await?;
    }
    for group in crds.iter().map(|crd| crd.group()).collect::<BTreeSet<_>>() {
        for version in survey.discovery(group).await? {
            survey
                .document(json!({"version": "v3", "group": version}))
                .await?;
        }
    }
    Ok(survey.sightings)
}

impl Survey<'_> {
    /// These steps take longer the more CRDs there are.
    async fn run(&self, act: &Act) -> Result<Vec<Outcome>, StepError> {
        let mut step = act.step.clone();
        step["timeout"] = format!("{}s", 60 + 10 * self.crds.len()).into();
        self.driver.run(&step).await
    }

    fn sight(
        &mut self,
        rule: Rule,
        crd: Option<&Arc<Crd>>,
        cause: &str,
        message: &str,
        witness: Witness,
    ) {
        self.sightings.push(Sighting {
            crd: crd.map_or(WHOLE, |crd| crd.name()).to_owned(),
            rule,
            severity: Severity::Error,
            is_rollback: false,
            is_preexisting: false,
            ignored_because: None,
            versions: String::new(),
            field: None,
            cause: cause.to_owned(),
            message: format!("{cause}: {}", self.driver.masked(message)),
            witness,
        });
    }

    fn witness(&self, acts: Vec<Act>, crd: Option<&Arc<Crd>>) -> Witness {
        Witness {
            acts,
            bundle: crd.map_or(self.crds.to_vec(), |crd| vec![crd.clone()]),
            ..Witness::default()
        }
    }

    async fn client(&mut self, act: Act) -> Result<(), StepError> {
        let outcome = self.run(&act).await?.pop().unwrap_or_default();
        if outcome.succeeded() {
            return Ok(());
        }
        let said = outcome.stderr.unwrap_or_default();
        let errors = || said.lines().filter(|line| !line.starts_with("Warning"));
        let line_about =
            |crd: &Crd| errors().find(|line| line.contains(&format!("\"{}\"", crd.name())));
        let mut blamed: Vec<_> = self
            .crds
            .iter()
            .filter_map(|crd| Some((Some(crd), line_about(crd)?)))
            .collect();
        if blamed.is_empty() {
            blamed.push((None, errors().next_back().unwrap_or_default()));
        }
        for (crd, line) in blamed {
            // kubectl words the start of a line otherwise when there is one error than when there are several.
            let words = line
                .split_once("is invalid: ")
                .map_or(line, |(_, words)| words);
            let witness = self.witness(
                vec![act.expecting(json!({"exit": outcome.exit, "message": words}))],
                crd,
            );
            self.sight(
                Rule::ClientRefused,
                crd,
                act.step["name"].text(),
                words,
                witness,
            );
        }
        Ok(())
    }

    /// Returns the group's versions that have a CRD in them.
    async fn discovery(&mut self, group: &str) -> Result<BTreeSet<String>, StepError> {
        let mut served = BTreeSet::new();
        let act = Act::new("Read discovery", "discovery", json!({"group": group}), None);
        let found = self
            .run(&act)
            .await?
            .pop()
            .and_then(|outcome| outcome.object)
            .unwrap_or_default();
        let members: Vec<_> = self
            .crds
            .iter()
            .filter(|crd| crd.group() == group)
            .cloned()
            .collect();
        for crd in &members {
            let has = |list: &Value| list.items().contains(&crd.plural().into());
            let is_listed = |version: &str| {
                has(&found["legacy"][version])
                    && (found["aggregated"].is_string()
                        || has(&found["aggregated"][version]["resources"]))
            };
            if crd.served().all(is_listed) {
                served.extend(crd.served().map(|version| crd.api_version(version)));
                continue;
            }
            let keys = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": crd.name()});
            let get = Act::new("Read its conditions", "get", keys, None);
            let stored = self
                .driver
                .run_one(&get.step)
                .await?
                .object
                .unwrap_or_default();
            let names = stored.condition("NamesAccepted");
            let why = if names["status"] == "False" {
                names["message"].text()
            } else {
                "it is not listed"
            };
            let brief = |condition: &Value| json!({"type": condition["type"], "status": condition["status"]});
            let conditions: Value = stored["status"]["conditions"]
                .items()
                .iter()
                .map(brief)
                .collect();
            let last = get.expecting(json!({"object": {"status": {"conditions": conditions}}}));
            let witness = Witness {
                bundle: members.clone(),
                ..self.witness(
                    vec![
                        install().expecting(json!("any")),
                        act.expecting(json!("any")),
                        last,
                    ],
                    None,
                )
            };
            self.sight(Rule::Unpublished, Some(crd), "discovery", why, witness);
        }
        Ok(served)
    }

    async fn document(&mut self, keys: Value) -> Result<(), StepError> {
        let act = Act::new("Read OpenAPI", "openapi", keys, None);
        for outcome in self.run(&act).await? {
            let status = outcome
                .code
                .map(|code| code.to_string())
                .unwrap_or_default();
            let refusal = format!(
                "{status} {}",
                outcome.message.as_deref().unwrap_or_default()
            );
            let problems = outcome
                .object
                .as_ref()
                .map(|object| object["problems"].items());
            let (expect, messages) = match problems {
                Some(problems) => (
                    json!({"object": {"usable": false}}),
                    problems.iter().map(Json::text).collect(),
                ),
                None => (
                    json!({"code": outcome.code.map(|code| code.as_u16())}),
                    vec![refusal.trim()],
                ),
            };
            for message in messages {
                let is_named = |crd: &&Arc<Crd>| {
                    let reversed = crd.group().rsplit('.').collect::<Vec<_>>().join(".");
                    let definition = message.split(' ').next().unwrap_or_default();
                    definition.starts_with(&reversed)
                        && definition.split('.').any(|part| part == crd.kind())
                };
                let crd = self.crds.iter().find(is_named);
                let witness = self.witness(vec![install(), act.expecting(expect.clone())], crd);
                self.sight(Rule::Unpublished, crd, &outcome.asked, message, witness);
            }
        }
        Ok(())
    }
}
