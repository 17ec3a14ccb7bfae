//! One step: a verb, and the keys that any verb may have beside it.

use std::{borrow::Cow, sync::Arc};

use super::{
    Scenario,
    context::Context,
    decode::TimeSpan,
    expect::Expect,
    source::{Problem, Span},
    template::Variables,
    verbs::Action,
    yaml::Node,
};
use crate::model::FieldPath;

const COMMON_KEYS: [&str; 7] = [
    "name", "cluster", "as", "timeout", "settle", "expect", "capture",
];

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub name: Option<String>,
    /// An index into the scenario's clusters; unset, the step runs where the block around it does.
    pub cluster: Option<usize>,
    pub user: Option<String>,
    pub timeout: Option<TimeSpan>,
    pub settle: Option<bool>,
    pub action: Action,
    pub expect: Expect,
    pub captures: Vec<Capture>,
    /// Where the verb stands.
    pub span: Span,
    /// The step as written, if it has references.
    template: Option<Arc<Node>>,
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
    pub(super) fn parse_list(node: &Node, cx: &mut Context<'_>) -> Result<Vec<Self>, Problem> {
        if node.items()?.is_empty() {
            return Err(node.problem("expected at least one step"));
        }
        let steps: Vec<Self> = node
            .items()?
            .iter()
            .map(|step| Self::parse(step, cx))
            .collect::<Result<_, _>>()?;
        if let Some([fork, next]) = steps
            .array_windows()
            .find(|[step, _]| step.action.is_fork())
        {
            let verb = fork.action.verb();
            let problem = Problem::at(
                next.span,
                format!("no step can follow a `{verb}`, which ends in several states"),
            );
            return Err(problem.help(if verb == "race" {
                "put it under `then`"
            } else {
                "put it in an arm"
            }));
        }
        Ok(steps)
    }

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&[Action::VERBS, &COMMON_KEYS].concat())?;
        let mut verbs = node
            .entries()?
            .iter()
            .filter(|(key, _)| Action::VERBS.contains(&key.text().unwrap_or_default()));
        let no_verb = || {
            node.problem("this step has no verb")
                .help(format!("add one of: {}", Action::VERBS.join(", ")))
        };
        let (verb, arguments) = verbs.next().ok_or_else(no_verb)?;
        if let Some((second, _)) = verbs.next() {
            return Err(second
                .problem("a step has one verb, and this is its second")
                .help("start a new step with `- `"));
        }

        cx.saw_template = false;
        let verb_name = verb.text().unwrap_or_default();
        let mut node = Cow::Borrowed(node);
        if Action::is_fixture(verb_name) {
            node.to_mut()
                .replace(verb_name, cx.with_earlier_keys(verb_name, arguments)?);
        }
        let (node, arguments) = (&*node, node.at(verb_name));
        let is_block = Action::is_block(verb_name);
        if !is_block {
            cx.check_references(node)?;
        }
        let action =
            Action::parse(verb_name, arguments, cx).map_err(|problem| problem.or_at(verb.span))?;
        let template = (cx.saw_template && !is_block).then(|| Arc::new(node.clone()));

        let expect = match node.get("expect") {
            Some(expect) if is_block && action.checks().is_empty() => {
                return Err(expect
                    .problem(format!("a `{verb_name}` has no outcome of its own"))
                    .help("put `expect` on its steps"));
            }
            Some(expect) => Expect::parse(expect, action.checks())?,
            None => Expect::Unstated(verb.span),
        };
        if let Action::Race(race) = &action {
            race.check_claims(&expect)?;
        }
        let captures = node.get("capture").map_or(Ok(&[][..]), Node::entries)?;
        Ok(Self {
            name: node.optional("name")?,
            cluster: node
                .get("cluster")
                .map(|name| cx.cluster(name))
                .transpose()?,
            user: node.get("as").map(user_name).transpose()?,
            timeout: node.optional("timeout")?,
            settle: node.optional("settle")?,
            captures: captures
                .iter()
                .map(|(name, from)| Capture::parse(name, from, &action, cx))
                .collect::<Result<_, _>>()?,
            action,
            expect,
            span: verb.span,
            template,
        })
    }

    /// A step that was made up while `scenario` runs. It has no references: all its text is text.
    pub fn improvised(step: &serde_json::Value, scenario: &Scenario) -> Result<Self, Problem> {
        let variables = Variables::new();
        let mut cx = Context::new(&scenario.files, Vec::new(), Some(&variables));
        Self::parse(&Node::from_json(step, Span::default()), &mut cx)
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
        let clusters = scenario
            .clusters
            .iter()
            .map(|cluster| cluster.name.as_str())
            .collect();
        let mut cx = Context::new(&scenario.files, clusters, Some(variables));
        Self::parse(&template.fill(variables)?, &mut cx).map(Cow::Owned)
    }

    pub fn has_references(&self) -> bool {
        self.template.is_some()
    }

    /// This step and all that are nested in it.
    pub fn flatten(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.action.nested().into_iter().flat_map(Self::flatten))
            .collect()
    }
}

/// `as: alice`, or `as: {serviceAccount: deployer, namespace: shop}`.
fn user_name(node: &Node) -> Result<String, Problem> {
    let name = match node.text() {
        Some(name) => name.to_owned(),
        None => {
            node.only_keys(&["serviceAccount", "namespace"])?;
            let account: String = node.require("serviceAccount")?.decode()?;
            let namespace = node
                .optional("namespace")?
                .unwrap_or_else(|| "default".to_owned());
            format!("system:serviceaccount:{namespace}:{account}")
        }
    };
    if name.is_empty() || name.contains(char::is_control) {
        return Err(node.problem("this is not a user name"));
    }
    Ok(name)
}

impl Capture {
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
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    {
        return Err(node.problem("a name here may have letters, digits, `-` and `_`"));
    }
    Ok(name)
}
