//! What a shell script is told in order to do what a step does.

use std::fmt::Display;

use serde_json::Value;

use super::{NamedSteps, Repeat};
use crate::{
    model::{HelmMajor, Json, Minor, split_api_version},
    scenario::decode::Word,
};

pub(crate) enum Export<'a> {
    Commands(Vec<Command<'a>>),
    Loop(&'a Repeat),
    /// An argument of the script chooses one.
    Choice(&'a [NamedSteps]),
    /// It takes skewer to do it.
    LeftOut,
}

#[derive(Default)]
pub(crate) struct Command<'a> {
    pub words: Vec<String>,
    pub program: Program<'a>,
    /// To be written to a file, and given with `-f`.
    pub objects: &'a [Value],
    pub stdin: Option<&'a str>,
    /// Whether what it prints is too long to show.
    pub is_quiet: bool,
}

/// What whoever runs the script must have installed.
#[derive(Clone, Copy, Default)]
pub(crate) enum Program<'a> {
    /// Any kubectl, or a tool that every system has.
    #[default]
    Usual,
    Kubectl(Minor),
    Helm(HelmMajor),
    Users(&'a str),
}

impl<'a> Export<'a> {
    /// `kubectl VERB` on each object, with the flags that `finish` adds.
    pub(super) fn for_each(
        verb: &str,
        objects: &[Value],
        finish: impl Fn(Command<'a>) -> Command<'a>,
    ) -> Self {
        let command_for = |object: &Value| {
            let resource = kubectl_resource(object.api_version(), object.kind());
            Command::new(["kubectl", verb, &format!("{resource}/{}", object.name())])
                .optional_flag("namespace", object.namespace())
        };
        Self::Commands(objects.iter().map(command_for).map(finish).collect())
    }
}

impl<'a> From<Command<'a>> for Export<'a> {
    fn from(command: Command<'a>) -> Self {
        Self::Commands(vec![command])
    }
}

impl<'a> Command<'a> {
    pub(super) fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    pub(super) fn sending(verb: &str, objects: &'a [Value]) -> Self {
        Self {
            objects,
            ..Self::new(["kubectl", verb])
        }
    }

    pub(super) fn raw_get(path: &str) -> Self {
        Self {
            is_quiet: path.starts_with("/openapi"),
            ..Self::new(["kubectl", "get"]).flag("raw", path)
        }
    }

    pub(super) fn arguments(mut self, words: &[Word]) -> Self {
        self.words.extend(words.iter().map(|word| word.0.clone()));
        self
    }

    pub(super) fn flag(mut self, name: &str, value: impl Display) -> Self {
        self.words.push(format!("--{name}={value}"));
        self
    }

    pub(super) fn optional_flag(self, name: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.flag(name, value),
            None => self,
        }
    }
}

/// kubectl's name for a kind at one version.
pub(super) fn kubectl_resource(api_version: &str, kind: &str) -> String {
    match split_api_version(api_version) {
        ("", _) => kind.to_lowercase(),
        (group, version) => format!("{}.{version}.{group}", kind.to_lowercase()),
    }
}
