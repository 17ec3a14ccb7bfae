//! `sweep`.

use std::{fmt, num::NonZeroU32, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::json;

use super::{
    Action, Arguments, Export, Form, InRace, Keys, Traits, USUAL_LIMIT, Verb, blocks::refuse_forks,
    checks,
};
use crate::scenario::{
    context::Context,
    decode::{OneOrMany, TimeSpan},
    expect::{Condition, Expect},
    source::{Problem, Span},
    step::Step,
    yaml::Node,
};

/// kopf retries after a minute.
const USUAL_PATIENCE: Duration = Duration::from_secs(75);
const USUAL_HOLD: Duration = Duration::from_secs(3);
const USUAL_MAX_POINTS: u32 = 500;
const USUAL_SEED: u64 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Sweep {
    pub options: SweepOptions,
    pub steps: Vec<Step>,
    pub then: Vec<Step>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SweepOptions {
    /// The started program to try. Without one, it is the `helm`, `kubectl` and `exec` steps.
    pub program: Option<String>,
    /// How long a run may take to recover. The default is 75s.
    patience: Option<TimeSpan>,
    /// The faults to try. The default is all.
    faults: Option<OneOrMany<FaultKind>>,
    /// How long a request or an event is kept back. The default is 3s.
    hold: Option<TimeSpan>,
    /// Past this many points, a sample is tried. The default is 500.
    max_points: Option<NonZeroU32>,
    /// Chooses the sample.
    seed: Option<u64>,
    /// At most how many runs overlap. The default is as many as memory allows.
    pub parallel: Option<NonZeroU32>,
    /// The one point to try, as a report names it.
    pub only: Option<String>,
    /// The findings that are accepted, each with its reason.
    pub ignore: Vec<Accepted>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum FaultKind {
    /// Commit a write, kill the program, and start it again.
    Crash,
    /// Commit a write, and drop the connection.
    LostAnswer,
    /// Answer with 500 or 429, or bring about a conflict.
    Error,
    /// Hold a write while the program's other work goes on.
    Delay,
    /// Hold a kind's events for a while, from a write on.
    StaleWatch,
    /// Drop a kind's events over a step, and end the watch with 410.
    MissedEvents,
    /// Restart the program onto lists from before a deletion that was undone.
    TimeTravel,
}

/// It covers what fits all of its keys.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Accepted {
    /// The kind of fault.
    pub fault: Option<FaultKind>,
    /// Text in the name of the point.
    pub point: Option<String>,
    /// Texts, one of which must be in each line of the difference.
    #[serde(default)]
    pub difference: OneOrMany<String>,
    /// Why it is accepted.
    pub reason: String,
    #[serde(skip)]
    pub span: Span,
}

impl FaultKind {
    const ALL: [Self; 7] = [
        Self::Crash,
        Self::LostAnswer,
        Self::Error,
        Self::Delay,
        Self::StaleWatch,
        Self::MissedEvents,
        Self::TimeTravel,
    ];
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Crash => "crash",
            Self::LostAnswer => "lostAnswer",
            Self::Error => "error",
            Self::Delay => "delay",
            Self::StaleWatch => "staleWatch",
            Self::MissedEvents => "missedEvents",
            Self::TimeTravel => "timeTravel",
        })
    }
}

impl SweepOptions {
    pub fn patience(&self) -> Duration {
        self.patience.map_or(USUAL_PATIENCE, |it| it.0)
    }

    pub fn hold(&self) -> Duration {
        self.hold.map_or(USUAL_HOLD, |it| it.0)
    }

    pub fn max_points(&self) -> usize {
        self.max_points.map_or(USUAL_MAX_POINTS, u32::from) as usize
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(USUAL_SEED)
    }

    pub fn faults(&self) -> Vec<FaultKind> {
        let is_wanted = |kind: &FaultKind| match &self.faults {
            Some(wanted) => wanted.0.contains(kind),
            None => self.program.is_some() || *kind != FaultKind::TimeTravel,
        };
        FaultKind::ALL.into_iter().filter(is_wanted).collect()
    }

    fn check(&mut self, node: &Node) -> Result<(), Problem> {
        if self.faults().is_empty() {
            return Err(node.at("faults").problem("there is no fault to try"));
        }
        if self.program.is_none() && self.faults().contains(&FaultKind::TimeTravel) {
            return Err(node
                .at("faults")
                .problem("`timeTravel` restarts a `program`, and there is none"));
        }
        if self.hold().is_zero() {
            return Err(node.at("hold").problem("this would hold nothing back"));
        }
        let written = node
            .get("ignore")
            .map_or(Ok(&[][..]), Node::items)
            .unwrap_or_default();
        for (accepted, node) in self.ignore.iter_mut().zip(written) {
            accepted.span = node.span;
            accepted.check(node)?;
        }
        Ok(())
    }
}

impl Accepted {
    fn check(&self, node: &Node) -> Result<(), Problem> {
        if self.reason.trim().is_empty() {
            return Err(node
                .at("reason")
                .problem("say why this finding is accepted"));
        }
        let mut texts = self.point.iter().chain(&self.difference.0).peekable();
        let has_no_key = self.fault.is_none() && texts.peek().is_none();
        if has_no_key || texts.any(|text| text.trim().is_empty()) {
            let help = "give a `fault`, or some text of the `point` or the `difference`";
            return Err(node.problem("this would accept every finding").help(help));
        }
        Ok(())
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .text("fault", &self.fault)
            .text("point", &self.point)
            .list("difference", self.difference.0.clone())
            .value("reason", &*self.reason)
    }
}

impl Action {
    /// Whether a sweep without a `program` tries this step.
    pub fn is_client(&self) -> bool {
        matches!(self, Self::Helm(_) | Self::Kubectl(_) | Self::Exec(_))
            && !self.runs_in_background()
    }
}

impl Sweep {
    /// How many findings it is to have. `None` if any number will do.
    pub fn wanted_findings(expect: &Expect) -> Option<usize> {
        let stated = expect.conditions().find_map(|condition| match condition {
            Condition::Findings(count) => Some(*count),
            _ => None,
        });
        (!matches!(expect, Expect::Any)).then(|| stated.unwrap_or(0))
    }

    pub fn check_expectation(expect: &Expect) -> Result<(), Problem> {
        let Expect::Cases(cases, span) = expect else {
            return Ok(());
        };
        let is_count = |condition: &Condition| matches!(condition, Condition::Findings(_));
        if cases.iter().any(|case| case.kubernetes.is_some()) || !expect.conditions().all(is_count)
        {
            return Err(Problem::at(
                *span,
                "a sweep expects `any`, or a number of `findings`",
            ));
        }
        Ok(())
    }
}

impl Arguments for Sweep {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        let mut options: SweepOptions = node.decode_beside(&["steps", "then"])?;
        options.check(node)?;
        let steps = Step::parse_list(node.require("steps")?, cx)?;
        let then = match node.get("then") {
            Some(list) if list.items().is_ok_and(<[Node]>::is_empty) => Vec::new(),
            Some(list) => Step::parse_list(list, cx)?,
            None => Vec::new(),
        };
        // One of the steps may be what starts it.
        if options.program.is_some() {
            cx.started_program(node.at("program"))?;
        } else if !steps
            .iter()
            .flat_map(Step::flatten)
            .any(|step| step.action.is_client())
        {
            let help = "name a started `program`, or add a `helm`, `kubectl` or `exec` step";
            return Err(node
                .at("steps")
                .problem("there is nothing here to sweep")
                .help(help));
        }
        let sweep = Self {
            options,
            steps,
            then,
        };
        refuse_forks(sweep.nested(), "sweep")?;
        let mut inner = sweep.steps.iter().flat_map(|step| step.action.nested());
        if let Some(step) = inner.find_map(|it| {
            it.flatten()
                .into_iter()
                .find(|it| matches!(it.action, Action::Quiet(_)))
        }) {
            let message =
                "a sweep compares the state at each `quiet`, so this cannot be inside a block";
            return Err(Problem::at(step.span, message).help("write the rounds out"));
        }
        for step in sweep.steps.iter().flat_map(Step::flatten) {
            if matches!(&step.action, Action::Fault(fault) if fault.control_plane.is_some()) {
                let message = "a sweep reads what happened from etcd, so it cannot have this fault";
                return Err(Problem::at(step.span, message).help("put it before the sweep"));
            }
        }
        Ok(sweep)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = SweepOptions::json_schema(generator).to_value();
        let steps = json!({"$ref": "#/definitions/Steps"});
        schema["properties"]["then"] = json!({"anyOf": [steps, {"type": "array", "maxItems": 0}]});
        schema["properties"]["steps"] = steps;
        schema["required"] = json!(["steps"]);
        schema.try_into().unwrap_or_default()
    }

    fn nested(&self) -> Vec<&Step> {
        self.steps.iter().chain(&self.then).collect()
    }
}

impl Verb for Sweep {
    const FORM: Form = Form::Fork;
    const CHECKS: &[&str] = checks::FINDINGS;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let options = &self.options;
        let faults = options.faults.iter().flat_map(|faults| &faults.0);
        Keys::new()
            .text("program", &options.program)
            .text("patience", &options.patience)
            .list("faults", faults.map(FaultKind::to_string))
            .text("hold", &options.hold)
            .optional("maxPoints", options.max_points.map(u32::from))
            .optional("seed", options.seed)
            .optional("parallel", options.parallel.map(u32::from))
            .text("only", &options.only)
            .list("ignore", options.ignore.iter().map(Accepted::keys))
            .list("steps", &self.steps)
            .list("then", &self.then)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
