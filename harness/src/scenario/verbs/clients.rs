//! The verbs that run programs: clients, and the control plane itself.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Plain;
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

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upgrade {
    /// The minor version to run from here on.
    pub to: Minor,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Restart {}

impl Plain for Kubectl {}

impl Plain for Helm {}

impl Plain for HelmRelease {}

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

impl Plain for Upgrade {}

impl Plain for Restart {}
