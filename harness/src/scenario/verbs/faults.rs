//! `fault` and `heal`.

use std::{fmt, num::NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Arguments, Export, Form, Keys, Plain, Traits, Verb, at_most_one_of, check_error_status, checks,
};
use crate::{
    model::ApiVerb,
    scenario::{
        context::Context,
        decode::{OneOrMany, TimeSpan},
        manifest::Files,
        source::{Problem, Source},
        user::UserName,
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
    /// Keep back the events of matching watches, open ones too, until `heal`.
    pub hold_events: bool,
    /// Instead of a rule: give this started program a new token, and end its old one.
    pub rotate_token: Option<String>,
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
    /// The name of a started program.
    pub program: Option<String>,
    /// A user or a service account, written as under `as`.
    #[schemars(schema_with = "UserName::schema")]
    pub user: Option<UserName>,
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

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kill => "KILL",
            Self::Term => "TERM",
            Self::Int => "INT",
            Self::Hup => "HUP",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outage {
    /// Kill the API server and the controllers, until `heal`.
    Kill,
    /// Freeze etcd, until `heal`.
    PauseEtcd,
    /// Put etcd over its quota, with its NOSPACE alarm raised, until `heal`.
    EtcdNoSpace,
    /// Discard etcd's history.
    CompactEtcd,
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kill => "kill",
            Self::PauseEtcd => "pauseEtcd",
            Self::EtcdNoSpace => "etcdNoSpace",
            Self::CompactEtcd => "compactEtcd",
        })
    }
}

impl Fault {
    /// Reads what would stand under `fault:` in a scenario.
    pub fn from_yaml(text: &str) -> Result<Self, Problem> {
        let source = Source::new("fault", text);
        Self::from_node(&yaml::parse_one(&source)?).map_err(|problem| problem.within(&source))
    }

    pub fn from_node(node: &Node) -> Result<Self, Problem> {
        let files = Files::new(Default::default());
        <Self as Arguments>::parse(node, &mut Context::new(&files, Vec::new(), None))
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("fault")
    }

    /// Whether it acts on the events of a watch, and not on a request.
    pub fn is_for_events(&self) -> bool {
        self.cut_watch.is_some() || self.hold_events
    }
}

impl Matcher {
    fn keys(&self) -> Keys {
        Keys::new()
            .list("verb", self.verb.0.iter().map(ApiVerb::to_string))
            .text("resource", &self.resource)
            .text("name", &self.name)
            .text("namespace", &self.namespace)
            .text("manager", &self.manager)
            .text("program", &self.program)
            .optional("user", self.user.as_ref().map(|user| user.0.as_str()))
            .text("path", &self.path)
            .optional("nth", self.nth.map(NonZeroU32::get))
            .optional("times", self.times.map(NonZeroU32::get))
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
        if self.hold_events {
            return node.only_keys(&["name", "match", "holdEvents"]);
        }
        if let Some(program) = node.get("rotateToken") {
            cx.started_program(program)?;
            return node.only_keys(&["rotateToken"]);
        }
        at_most_one_of(node, &["status", "drop", "signal"])?;
        if self.status.is_none() && !self.drop && self.signal.is_none() && self.delay.is_none() {
            let help = "add `status`, `drop`, `signal`, `delay`, `cutWatch`, `holdEvents`, \
                        `rotateToken` or `controlPlane`";
            return Err(node.problem("this fault does nothing").help(help));
        }
        let parts_of_a_status = ["message", "reason", "retryAfter"];
        if parts_of_a_status.iter().any(|key| node.get(key).is_some()) {
            node.require("status")?;
        }
        check_error_status(self.status, node.at("status"))
    }
}

impl Verb for Fault {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .text("name", &self.name)
            .nested("match", self.matcher.keys())
            .optional("status", self.status)
            .text("message", &self.message)
            .text("reason", &self.reason)
            .optional("retryAfter", self.retry_after)
            .flag("drop", self.drop)
            .text("signal", &self.signal)
            .text("delay", &self.delay)
            .flag("afterCommit", self.after_commit)
            .optional("cutWatch", self.cut_watch)
            .flag("holdEvents", self.hold_events)
            .text("rotateToken", &self.rotate_token)
            .text("controlPlane", &self.control_plane)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Heal {
    /// The fault to end. The default is all on the step's cluster.
    pub name: Option<String>,
}

impl Plain for Heal {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        let Some(name) = &self.name else {
            return Ok(());
        };
        cx.require("fault", name)
            .map_err(|problem| problem.or_at(node.at("name").span))
    }
}

impl Verb for Heal {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        Keys::new().text("name", &self.name)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
