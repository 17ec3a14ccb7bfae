//! One step: a verb, and the keys that any verb may have beside it.

use std::{borrow::Cow, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Scenario,
    context::Context,
    decode::{OneOrMany, TimeSpan},
    expect::{Condition, Expect},
    include,
    source::{Problem, Span},
    template::Variables,
    user::UserName,
    verbs::{Action, Form, Keys, Sweep},
    yaml::Node,
};
use crate::model::FieldPath;

const COMMON_KEYS: [&str; 9] = [
    "name", "cluster", "server", "as", "timeout", "settle", "record", "expect", "capture",
];

/// It is read from a scenario or built with [`Step::new`], and is written back as a [`Value`].
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub name: Option<String>,
    /// Unset, the step runs where the block around it does.
    pub cluster: Option<ClusterChoice>,
    /// The API servers that get its requests in turn. With none, the block around it decides.
    pub servers: Vec<String>,
    pub user: Option<String>,
    pub timeout: Option<TimeSpan>,
    pub settle: Option<bool>,
    pub recording: Option<Recording>,
    pub action: Action,
    pub expect: Expect,
    pub captures: Vec<Capture>,
    /// Where the verb stands.
    pub span: Span,
    /// The step as written, if it has references.
    template: Option<Arc<Node>>,
    /// For a fixture, the keys of its earlier steps, which it would inherit by leaving them out.
    earlier_keys: Vec<String>,
}

/// How much of a step goes into the transcript, if not the usual.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Recording {
    /// Nothing is cut or summed up.
    Full,
    /// The fields that changed, without chart and version labels. New objects and CRDs are summed up.
    Changes,
    /// How the step ended, and how many objects it changed.
    Summary,
    /// Nothing.
    None,
}

#[derive(Clone, Debug)]
pub(crate) struct ClusterChoice {
    pub name: String,
    /// Among the scenario's clusters.
    pub index: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Capture {
    pub name: String,
    pub source: CaptureSource,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum CaptureSource {
    Field(FieldPath),
    Stdout,
}

impl Step {
    /// A step that must succeed. It has no references: all its text is text.
    pub fn new(action: impl Into<Action>) -> Self {
        Self {
            name: None,
            cluster: None,
            servers: Vec::new(),
            user: None,
            timeout: None,
            settle: None,
            recording: None,
            action: action.into(),
            expect: Expect::Unstated(Span::default()),
            captures: Vec::new(),
            span: Span::default(),
            template: None,
            earlier_keys: Vec::new(),
        }
    }

    pub(super) fn parse_list(node: &Node, cx: &mut Context<'_>) -> Result<Vec<Self>, Problem> {
        let nodes = include::expand(node, cx.files)?;
        let steps = nodes.iter().map(|step| Self::parse(step, cx));
        let steps = steps.collect::<Result<Vec<_>, _>>()?;
        let mut pairs = steps.array_windows();
        if let Some([fork, next]) = pairs.find(|[step, _]| step.action.is_fork()) {
            let verb = fork.action.verb();
            let message = format!("no step can follow a `{verb}`, which ends in several states");
            let help = match fork.action {
                Action::Race(_) | Action::Sweep(_) => "put it under `then`",
                _ => "put it in an arm",
            };
            return Err(Problem::at(next.span, message).help(help));
        }
        Ok(steps)
    }

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&[Action::VERBS, &[include::KEY], &COMMON_KEYS].concat())?;
        let (verb_key, form) = only_verb(node)?;
        let verb = verb_key.text().unwrap_or_default();
        let is_block = matches!(form, Form::Block | Form::Fork);

        let mut node = Cow::Borrowed(node);
        let mut earlier_keys = Vec::new();
        if form == Form::Fixture {
            earlier_keys = cx.earlier_keys(node.at(verb));
            let merged = cx.with_earlier_keys(verb, node.at(verb))?;
            node.to_mut().replace(verb, merged);
        }

        cx.saw_template = false;
        if !is_block {
            cx.check_references(&node)?;
        }
        let action = Action::parse(verb, node.at(verb), cx);
        let action = action.map_err(|problem| problem.or_at(verb_key.span))?;
        let is_template = cx.saw_template && !is_block;

        Ok(Self {
            expect: parse_expect(&node, &action, is_block, verb_key.span)?,
            name: node.optional("name")?,
            cluster: node
                .get("cluster")
                .map(|name| ClusterChoice::parse(name, cx))
                .transpose()?,
            servers: parse_servers(&node)?,
            user: node.get("as").map(UserName::parse).transpose()?,
            timeout: node.optional("timeout")?,
            settle: node.optional("settle")?,
            recording: node.optional("record")?,
            captures: Capture::parse_all(&node, &action, cx)?,
            action,
            span: verb_key.span,
            template: is_template.then(|| Arc::new(node.into_owned())),
            earlier_keys,
        })
    }

    /// The step with its references replaced by what they stand for now.
    pub fn filled(
        &self,
        scenario: &Scenario,
        variables: &Variables,
    ) -> Result<Cow<'_, Self>, Problem> {
        let Some(template) = &self.template else {
            return Ok(Cow::Borrowed(self));
        };
        let clusters = scenario.clusters.iter().map(|it| it.name.as_str());
        let mut cx = Context::new(&scenario.files, clusters.collect(), Some(variables));
        Self::parse(&template.fill(variables)?, &mut cx).map(Cow::Owned)
    }

    pub fn has_references(&self) -> bool {
        self.template.is_some()
    }

    /// This step and all that are nested in it.
    pub fn flatten(&self) -> Vec<&Self> {
        let nested = self.action.nested().into_iter().flat_map(Self::flatten);
        std::iter::once(self).chain(nested).collect()
    }
}

impl From<&Step> for Value {
    fn from(step: &Step) -> Self {
        let mut arguments = step.action.keys();
        for key in &step.earlier_keys {
            if !arguments.has(key) {
                arguments = arguments.value(key, Self::Null);
            }
        }
        let mut captures = Keys::new();
        for capture in &step.captures {
            captures = match &capture.source {
                CaptureSource::Field(path) => captures.value(&capture.name, path.to_string()),
                CaptureSource::Stdout => captures.value(&capture.name, "stdout"),
            };
        }
        Keys::new()
            .text("name", &step.name)
            .value(step.action.verb(), arguments)
            .optional("cluster", step.cluster.as_ref().map(|it| it.name.as_str()))
            .list("server", step.servers.clone())
            .text("as", &step.user)
            .text("timeout", &step.timeout)
            .optional("settle", step.settle)
            .optional("record", step.recording.map(|it| json!(it)))
            .optional("expect", step.expect.write())
            .nested("capture", captures)
            .into()
    }
}

fn parse_servers(step: &Node) -> Result<Vec<String>, Problem> {
    match step.optional::<OneOrMany<String>>("server")? {
        Some(OneOrMany(names)) if names.is_empty() => Err(step
            .at("server")
            .mismatch("a server's name, or a list of them")),
        names => Ok(names.unwrap_or_default().0),
    }
}

/// The key that is the step's verb.
fn only_verb(step: &Node) -> Result<(&Node, Form), Problem> {
    let keys = step.entries()?.iter().map(|(key, _)| key);
    let mut verbs = keys.filter_map(|key| Some((key, Action::form_of(key.text()?)?)));
    let Some(verb) = verbs.next() else {
        let help = format!("add one of: {}", Action::VERBS.join(", "));
        return Err(step.problem("this step has no verb").help(help));
    };
    if let Some((second, _)) = verbs.next() {
        let problem = second.problem("a step has one verb, and this is its second");
        return Err(problem.help("start a new step with `- `"));
    }
    Ok(verb)
}

fn parse_expect(
    step: &Node,
    action: &Action,
    is_block: bool,
    verb: Span,
) -> Result<Expect, Problem> {
    let Some(node) = step.get("expect") else {
        return Ok(Expect::Unstated(verb));
    };
    if is_block && action.checks().is_empty() {
        let problem = node.problem(format!("a `{}` has no outcome of its own", action.verb()));
        return Err(problem.help("put `expect` on its steps"));
    }
    let expect = Expect::parse(node, action.checks())?;
    match action {
        Action::Race(race) => race.check_claims(&expect)?,
        Action::Sweep(_) => Sweep::check_expectation(&expect)?,
        _ => {}
    }
    let asks_about_change =
        |it: &Condition| matches!(it, Condition::Changed(_) | Condition::Writes(_));
    if action.runs_in_background() && expect.conditions().any(asks_about_change) {
        let problem = node.problem("a background program has no `changed` or `writes` to check");
        return Err(problem.help("`wait` for what it writes, or use `start` and `quiet`"));
    }
    Ok(expect)
}

impl ClusterChoice {
    fn parse(node: &Node, cx: &Context<'_>) -> Result<Self, Problem> {
        Ok(Self {
            index: cx.cluster(node)?,
            name: node.decode()?,
        })
    }
}

impl Capture {
    fn parse_all(step: &Node, action: &Action, cx: &mut Context<'_>) -> Result<Vec<Self>, Problem> {
        let Some(captures) = step.get("capture") else {
            return Ok(Vec::new());
        };
        let entries = captures.entries()?.iter();
        entries
            .map(|(name, from)| Self::parse(name, from, action, cx))
            .collect()
    }

    fn parse(
        key: &Node,
        from: &Node,
        action: &Action,
        cx: &mut Context<'_>,
    ) -> Result<Self, Problem> {
        let name = plain_name(key)?;
        let (source, needs) = match from.text() {
            Some("stdout") => (CaptureSource::Stdout, "output"),
            _ => (CaptureSource::Field(from.decode()?), "object"),
        };
        if !action.checks().contains(&needs) {
            return Err(from.problem(format!("this step has no {needs} to capture from")));
        }
        cx.define_value(&name);
        Ok(Self {
            name,
            source,
            span: key.span,
        })
    }
}

/// A name that can stand in a reference.
pub(super) fn plain_name(node: &Node) -> Result<String, Problem> {
    let name: String = node.decode()?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(node.problem("a name here may have letters, digits, `-` and `_`"));
    }
    Ok(name)
}
