//! `fault` and `heal`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Arguments, Plain, at_most_one_of, fixtures::check_error_status};
use crate::{
    model::ApiVerb,
    scenario::{
        context::Context,
        decode::{OneOrMany, TimeSpan},
        manifest::Files,
        source::{Problem, Source},
        yaml::{self, Node},
    },
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Fault {
    /// For the transcript and for `heal`. The same name again replaces the rule.
    pub name: Option<String>,
    /// Which requests it is for. The default is all.
    #[serde(rename = "match")]
    pub matcher: Matcher,
    /// Answer with a Status that has this code.
    pub status: Option<u16>,
    /// The Status's message.
    pub message: Option<String>,
    /// The Status's reason. The default is the usual one for the code.
    pub reason: Option<String>,
    /// Add a Retry-After header, in seconds.
    pub retry_after: Option<u32>,
    /// Close the connection without an answer.
    pub drop: bool,
    /// Hold the request and send this signal to the program that made it.
    pub signal: Option<Signal>,
    /// Wait this long first.
    pub delay: Option<TimeSpan>,
    /// Let the server act on the request first, so that only its answer is affected.
    pub after_commit: bool,
    /// Cut matching watches, open ones too, after this many more events.
    pub cut_watch: Option<u32>,
    /// Instead of a rule: do this to the control plane now.
    pub control_plane: Option<Outage>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Matcher {
    /// One of these verbs. `patch` includes `apply`.
    pub verb: OneOrMany<ApiVerb>,
    /// The plural, with or without its group and a subresource: `secrets`, `deployments.apps/status`.
    pub resource: Option<String>,
    /// The object's name.
    pub name: Option<String>,
    /// The object's namespace.
    pub namespace: Option<String>,
    /// The field manager, or without one the client's name.
    pub manager: Option<String>,
    /// The start of the URL's path, for discovery and OpenAPI.
    pub path: Option<String>,
    /// Begin at this matching request, counted from 1.
    pub nth: Option<NonZeroU32>,
    /// Stop after firing this often. The default is once with `nth`, and otherwise no limit.
    pub times: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Signal {
    #[serde(alias = "SIGKILL")]
    Kill,
    #[serde(alias = "SIGTERM")]
    Term,
    #[serde(alias = "SIGINT")]
    Int,
    #[serde(alias = "SIGHUP")]
    Hup,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outage {
    /// Kill the API server and the controllers, until `heal`.
    Kill,
    /// Freeze etcd, until `heal`.
    PauseEtcd,
    /// Discard etcd's history.
    CompactEtcd,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Heal {
    /// The fault to end. The default is all on the step's cluster.
    pub name: Option<String>,
}

impl Fault {
    /// Reads what would stand under `fault:` in a scenario.
    pub fn from_yaml(text: &str) -> Result<Self, Problem> {
        let (source, files) = (Source::new("fault", text), Files::new(Default::default()));
        let parsed = <Self as Arguments>::parse(
            &yaml::parse_one(&source)?,
            &mut Context::new(&files, Vec::new(), None),
        );
        parsed.map_err(|problem| problem.within(&source))
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("fault")
    }
}

impl Plain for Fault {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        cx.define("fault", self.name());
        if self.control_plane.is_some() {
            return node.only_keys(&["name", "controlPlane"]);
        }
        if self.cut_watch.is_some() {
            return node.only_keys(&["name", "match", "cutWatch"]);
        }
        at_most_one_of(node, &["status", "drop", "signal"])?;
        if self.status.is_none() && !self.drop && self.signal.is_none() && self.delay.is_none() {
            return Err(node
                .problem("this fault does nothing")
                .help("add `status`, `drop`, `signal`, `delay`, `cutWatch` or `controlPlane`"));
        }
        if ["message", "reason", "retryAfter"]
            .iter()
            .any(|key| node.get(key).is_some())
        {
            node.require("status")?;
        }
        check_error_status(self.status, node.at("status"))
    }
}

impl Plain for Heal {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        self.name.as_ref().map_or(Ok(()), |name| {
            cx.require("fault", name)
                .map_err(|problem| problem.or_at(node.at("name").span))
        })
    }
}
