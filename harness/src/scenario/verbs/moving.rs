//! `move`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Export, Form, InRace, Keys, Plain, Traits, USUAL_LIMIT, Verb, checks};
use crate::scenario::{context::Context, decode::OneOrMany, source::Problem, yaml::Node};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Move {
    /// The source cluster.
    pub from: String,
    /// The target cluster.
    pub to: String,
    /// The default is `default`.
    pub namespace: Option<String>,
    /// The CRDs whose objects move. The default is every namespaced one on the source.
    #[serde(default)]
    pub crds: OneOrMany<String>,
    /// Refuse unless both clusters store this CRD at an accepted version.
    #[serde(rename = "gate")]
    pub version_check: Option<VersionCheck>,
    /// Set `spec.paused` on objects of this kind for the time of the move.
    pub pause: Option<Pause>,
    /// Check the gate and dry-run the copies, but change nothing.
    #[serde(default)]
    pub dry_run: bool,
    #[serde(skip)]
    pub source: usize,
    #[serde(skip)]
    pub target: usize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Gate")]
pub(crate) struct VersionCheck {
    /// The CRD's name.
    pub crd: String,
    /// The storage versions that pass.
    pub accept: OneOrMany<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pause {
    /// The kind to pause.
    pub kind: String,
    /// The version to patch at. The default is the source's storage version.
    pub version: Option<String>,
}

impl Plain for Move {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        self.source = cx.cluster(node.at("from"))?;
        self.target = cx.cluster(node.at("to"))?;
        if self.source == self.target {
            return Err(node.at("to").problem("a move needs two clusters"));
        }
        Ok(())
    }
}

impl Verb for Move {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::MOVE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: true,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let gate = self.version_check.as_ref().map(|check| {
            Keys::new()
                .value("crd", &*check.crd)
                .value("accept", check.accept.0.clone())
        });
        let pause = self.pause.as_ref().map(|pause| {
            Keys::new()
                .value("kind", &*pause.kind)
                .text("version", &pause.version)
        });
        Keys::new()
            .value("from", &*self.from)
            .value("to", &*self.to)
            .text("namespace", &self.namespace)
            .list("crds", self.crds.0.clone())
            .optional("gate", gate)
            .optional("pause", pause)
            .flag("dryRun", self.dry_run)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
