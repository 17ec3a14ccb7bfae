//! `start`, `stop` and `quiet`.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Client, Exec, Export, Form, InRace, Keys, Plain, Signal, Traits, USUAL_LIMIT, Verb, checks,
    exactly_one_of,
};
use crate::scenario::{
    context::{Context, PROGRAM},
    decode::{TimeSpan, Word},
    expect::Text,
    source::Problem,
    step::plain_name,
    yaml::Node,
};

pub(crate) const USUAL_SILENCE: Duration = Duration::from_secs(1);
/// How long programs have to go quiet, on top of the silence itself.
const QUIET_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Start {
    /// What later steps call the program. Once it has stopped, the name is free again.
    pub name: String,
    /// The program and its arguments. No shell reads them.
    pub command: Vec<Word>,
    /// Environment variables to add.
    #[serde(default)]
    pub env: BTreeMap<String, Word>,
    /// Pinned clients to put first on its PATH.
    #[serde(default)]
    pub tools: Vec<Client>,
    /// Text for standard input.
    pub stdin: Option<String>,
    /// When the step returns. The default is once the program watches something.
    pub ready: Option<Ready>,
    /// Start it again whenever it exits.
    #[serde(default)]
    pub restart: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ready {
    /// Once it has printed this.
    pub output: Option<Text>,
    /// Once it accepts connections at the port that it is to serve webhooks on.
    #[serde(default)]
    pub listening: bool,
}

impl Start {
    /// The keys that it shares with `exec`.
    pub fn as_exec(&self) -> Exec {
        Exec {
            command: self.command.clone(),
            background: false,
            env: self.env.clone(),
            tools: self.tools.clone(),
            stdin: self.stdin.clone(),
        }
    }
}

impl Plain for Start {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        cx.define(PROGRAM, &plain_name(node.at("name"))?);
        if let Some(ready) = &self.ready {
            exactly_one_of(node.at("ready"), &["output", "listening"])?;
            if ready.output.is_none() && !ready.listening {
                return Err(node
                    .at("ready")
                    .problem("there is nothing to wait for here"));
            }
        }
        self.as_exec().prepare(node, cx)
    }
}

impl Verb for Start {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::STARTED_PROGRAM;

    fn traits(&self) -> Traits {
        Traits {
            in_race: InRace::Refused,
            ..self.as_exec().traits()
        }
    }

    fn keys(&self) -> Keys {
        let ready = self.ready.as_ref().map(|ready| {
            Keys::new()
                .optional("output", ready.output.as_ref())
                .flag("listening", ready.listening)
        });
        Keys::new()
            .value("name", &*self.name)
            .and(self.as_exec().keys())
            .optional("ready", ready)
            .flag("restart", self.restart)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stop {
    /// The name that `start` gave it.
    pub name: String,
    /// The default is TERM.
    pub signal: Option<Signal>,
}

impl Plain for Stop {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        cx.started_program(node.at("name")).map(drop)
    }
}

impl Verb for Stop {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::ENDED_PROGRAM;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: true,
            names_its_clusters: true,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("name", &*self.name)
            .text("signal", &self.signal)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quiet {
    /// How long nothing must change. The default is 1s.
    #[serde(rename = "for")]
    pub silence: Option<TimeSpan>,
}

impl Quiet {
    pub fn silence(&self) -> Duration {
        self.silence.map_or(USUAL_SILENCE, |it| it.0)
    }
}

impl Plain for Quiet {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        if self.silence().is_zero() {
            return Err(node
                .at("for")
                .problem("anything is quiet for no time at all"));
        }
        Ok(())
    }
}

impl Verb for Quiet {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::QUIET;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: true,
            names_its_clusters: true,
            time_limit: self.silence() + QUIET_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new().text("for", &self.silence)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
