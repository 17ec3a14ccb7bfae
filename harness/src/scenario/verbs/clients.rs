//! `kubectl`, `helm`, `helmRelease` and `exec`.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Action, Command, Export, Form, InRace, Keys, Plain, Program, Requirement, Traits, USUAL_LIMIT,
    Verb, checks,
};
use crate::{
    model::{HelmMajor, Minor},
    scenario::{
        context::Context,
        decode::{Pattern, Word},
        source::Problem,
        yaml::Node,
    },
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Kubectl {
    /// The arguments. No shell reads them.
    pub args: Vec<Word>,
    /// A minor version, if not the project's.
    pub version: Option<Minor>,
    /// Text for standard input.
    pub stdin: Option<String>,
    /// Share the discovery cache with the other steps that say so, instead of starting with none.
    #[serde(default)]
    pub keep_cache: bool,
}

impl Plain for Kubectl {}

impl Verb for Kubectl {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::PROGRAM;

    fn traits(&self) -> Traits {
        Traits {
            needs: vec![
                Requirement::Kubectl(self.version),
                Requirement::FilesAmong(self.args.clone()),
            ],
            in_race: InRace::Concurrent,
            reads_past_proxy: false,
            leaves_state_outside_etcd: self.keep_cache,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .text("version", &self.version)
            .value("args", Value::from_iter(&self.args))
            .text("stdin", &self.stdin)
            .flag("keepCache", self.keep_cache)
    }

    fn export(&self) -> Export<'_> {
        Command {
            stdin: self.stdin.as_deref(),
            program: self.version.map_or(Program::Usual, Program::Kubectl),
            ..Command::new(["kubectl"]).arguments(&self.args)
        }
        .into()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Helm {
    /// The arguments. No shell reads them.
    pub args: Vec<Word>,
    /// 3 or 4. The default is 4.
    #[serde(default)]
    #[schemars(with = "u8", range(min = 3, max = 4))]
    pub version: HelmMajor,
    /// Text for standard input.
    pub stdin: Option<String>,
}

impl Plain for Helm {}

impl Helm {
    /// Other commands may add a repository or a plugin to Helm's own folders.
    fn only_changes_a_release(&self) -> bool {
        let command = self.args.first().map(|word| word.0.as_str());
        matches!(
            command,
            Some("install" | "upgrade" | "rollback" | "uninstall")
        )
    }
}

impl Verb for Helm {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::PROGRAM;

    fn traits(&self) -> Traits {
        Traits {
            needs: vec![
                Requirement::Helm(self.version),
                Requirement::FilesAmong(self.args.clone()),
            ],
            in_race: InRace::Concurrent,
            reads_past_proxy: false,
            leaves_state_outside_etcd: !self.only_changes_a_release(),
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let is_default = self.version == HelmMajor::default();
        Keys::new()
            .optional("version", (!is_default).then_some(self.version.number()))
            .value("args", Value::from_iter(&self.args))
            .text("stdin", &self.stdin)
    }

    fn export(&self) -> Export<'_> {
        let binary = format!("helm{}", self.version.number());
        Command {
            stdin: self.stdin.as_deref(),
            program: Program::Helm(self.version),
            ..Command::new([binary]).arguments(&self.args)
        }
        .into()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HelmRelease {
    /// The release, whose deployed revision is edited.
    pub name: String,
    /// The default is `default`.
    pub namespace: Option<String>,
    /// A regular expression, which must match.
    pub replace: Pattern,
    /// What to put in place of each match.
    pub with: String,
}

impl Plain for HelmRelease {}

impl Verb for HelmRelease {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::WRITE;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            // It looks up the deployed revision.
            reads_past_proxy: true,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("name", &*self.name)
            .text("namespace", &self.namespace)
            .value("replace", self.replace.0.as_str())
            .value("with", &*self.with)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exec {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<Word>,
    /// Leave it running until the scenario ends.
    #[serde(default)]
    pub background: bool,
    /// Environment variables to add.
    #[serde(default)]
    pub env: BTreeMap<String, Word>,
    /// Pinned clients to put first on its PATH.
    #[serde(default)]
    pub tools: Vec<Client>,
    /// Text for standard input.
    pub stdin: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Client {
    Kubectl,
    Helm3,
    Helm4,
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kubectl => "kubectl",
            Self::Helm3 => "helm3",
            Self::Helm4 => "helm4",
        })
    }
}

impl Action {
    /// Its outcome is then known only when the scenario ends.
    pub fn runs_in_background(&self) -> bool {
        matches!(self, Self::Exec(exec) if exec.background)
    }
}

impl Plain for Exec {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        if self.command.is_empty() {
            return Err(node.at("command").problem("the command is empty"));
        }
        if self.tools.contains(&Client::Helm3) && self.tools.contains(&Client::Helm4) {
            return Err(node.at("tools").problem("only one Helm can be on the PATH"));
        }
        Ok(())
    }
}

impl Verb for Exec {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::PROGRAM;

    fn traits(&self) -> Traits {
        let tools = self.tools.iter().map(|client| match client {
            Client::Kubectl => Requirement::Kubectl(None),
            Client::Helm3 => Requirement::Helm(HelmMajor::Three),
            Client::Helm4 => Requirement::Helm(HelmMajor::Four),
        });
        let files = Requirement::FilesAmong(self.command.clone());
        Traits {
            needs: tools.chain([files]).collect(),
            in_race: if self.background {
                InRace::Refused
            } else {
                InRace::Concurrent
            },
            reads_past_proxy: false,
            leaves_state_outside_etcd: true,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .list("command", &self.command)
            .flag("background", self.background)
            .map("env", &self.env)
            .list("tools", self.tools.iter().map(Client::to_string))
            .text("stdin", &self.stdin)
    }

    fn export(&self) -> Export<'_> {
        let Some(program) = self.command.first() else {
            return Export::LeftOut;
        };
        if self.background {
            return Export::LeftOut;
        }
        let mut prefix = Vec::new();
        if !self.env.is_empty() {
            prefix.push("env".to_owned());
        }
        for (name, value) in &self.env {
            prefix.push(format!("{name}={}", value.0));
        }
        Command {
            stdin: self.stdin.as_deref(),
            program: Program::Users(&program.0),
            ..Command::new(prefix).arguments(&self.command)
        }
        .into()
    }
}
