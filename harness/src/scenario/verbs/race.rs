//! `race`.

use std::{collections::BTreeMap, num::NonZeroU16, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::{
    Action, Arguments, Export, Form, InRace, Keys, NamedSteps, Traits, Verb, blocks::refuse_forks,
    checks,
};
use crate::scenario::{
    context::Context,
    decode::TimeSpan,
    expect::{Condition, Expect, OrderClaim},
    source::Problem,
    step::{Step, plain_name},
    yaml::{Kind, Node},
};

const DEFAULT_MAX_ORDERS: usize = 200;
const DEFAULT_SEED: u64 = 1;
/// How long an actor has to finish, or to come to its next contested request.
const ACTOR_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Race {
    pub actors: Vec<NamedSteps>,
    /// The actors that are started programs, and so have no steps, by their index in `actors`.
    pub programs: BTreeMap<usize, ProgramActor>,
    pub then: Vec<Step>,
    pub max_orders: usize,
    pub seed: u64,
    pub allow_deadlock: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProgramActor {
    /// The name that `start` gave it.
    pub program: String,
    /// After how long a silence it is taken to have reacted to a move. The default is 1s.
    #[serde(rename = "for")]
    pub silence: Option<TimeSpan>,
}

type Actors = (Vec<NamedSteps>, BTreeMap<usize, ProgramActor>);

/// What one actor defines, the others do not see.
fn parse_actors(node: &Node, cx: &Context<'_>) -> Result<Actors, Problem> {
    let mut actors = Vec::new();
    let mut programs = BTreeMap::<usize, ProgramActor>::new();
    for (index, (name, value)) in node.entries()?.iter().enumerate() {
        let name = plain_name(name)?;
        let mut steps = Vec::new();
        if matches!(value.kind, Kind::Map(_)) && value.get("program").is_some() {
            let program = cx.started_program(value.at("program"))?;
            if programs.values().any(|other| other.program == program) {
                return Err(value.problem("this program is an actor already"));
            }
            programs.insert(index, value.decode()?);
        } else {
            steps = Step::parse_list(value, &mut cx.clone())?;
        }
        actors.push(NamedSteps { name, steps });
    }
    if actors.len() < 2 {
        return Err(node.problem("a race needs at least two actors"));
    }
    if programs.len() == actors.len() {
        return Err(node.problem("programs only react, so one actor needs steps"));
    }
    Ok((actors, programs))
}

impl Arguments for Race {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["actors", "then", "maxOrders", "seed", "allowDeadlock"])?;
        let (actors, programs) = parse_actors(node.require("actors")?, cx)?;
        let then = match node.get("then") {
            Some(steps) => Step::parse_list(steps, cx)?,
            None => Vec::new(),
        };
        let max_orders: Option<NonZeroU16> = node.optional("maxOrders")?;
        let race = Self {
            actors,
            programs,
            then,
            max_orders: max_orders.map_or(DEFAULT_MAX_ORDERS, |most| most.get().into()),
            seed: node.optional("seed")?.unwrap_or(DEFAULT_SEED),
            allow_deadlock: node.optional("allowDeadlock")?.unwrap_or(false),
        };
        refuse_forks(race.nested(), "race")?;
        for step in race.actors_steps() {
            if step.action.traits().in_race == InRace::Refused {
                let message = "a race orders requests, and this step is not one";
                let help = match step.action {
                    Action::Start(_) => {
                        "put it before the race, and write the actor as `{program: NAME}`"
                    }
                    Action::Quiet(_) => "put it before the race, or under `then`",
                    _ => "put it before the race",
                };
                return Err(Problem::at(step.span, message).help(help));
            }
        }
        Ok(race)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let actor = [
            json_schema!({"$ref": "#/definitions/Steps"}),
            generator.subschema_for::<ProgramActor>(),
        ];
        json_schema!({
            "type": "object",
            "properties": {
                "actors": {"type": "object", "additionalProperties": {"anyOf": actor}},
                "then": {"$ref": "#/definitions/Steps"},
                "maxOrders": {"type": "integer", "minimum": 1},
                "seed": {"type": "integer", "minimum": 0},
                "allowDeadlock": {"type": "boolean"},
            },
            "required": ["actors"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        let of_actors = self.actors.iter().flat_map(|actor| &actor.steps);
        of_actors.chain(&self.then).collect()
    }
}

impl Verb for Race {
    const FORM: Form = Form::Fork;
    const CHECKS: &[&str] = checks::ORDERS;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: ACTOR_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let max_orders = (self.max_orders != DEFAULT_MAX_ORDERS).then_some(self.max_orders);
        let mut actors = NamedSteps::write_all(&self.actors);
        for (&index, actor) in &self.programs {
            let keys = Keys::new()
                .value("program", &*actor.program)
                .text("for", &actor.silence);
            actors[&self.actors[index].name] = keys.into();
        }
        Keys::new()
            .value("actors", actors)
            .list("then", &self.then)
            .optional("maxOrders", max_orders)
            .optional("seed", (self.seed != DEFAULT_SEED).then_some(self.seed))
            .flag("allowDeadlock", self.allow_deadlock)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

impl Race {
    pub fn actor_names(&self) -> Vec<String> {
        self.actors.iter().map(|actor| actor.name.clone()).collect()
    }

    /// Every step of every actor, nested ones too.
    pub fn actors_steps(&self) -> impl Iterator<Item = &Step> {
        let steps = self.actors.iter().flat_map(|actor| &actor.steps);
        steps.flat_map(Step::flatten)
    }

    /// Refuses expectations that no order could be held against.
    pub fn check_claims(&self, expect: &Expect) -> Result<(), Problem> {
        if let Expect::Cases(cases, span) = expect
            && cases.iter().any(|case| case.kubernetes.is_some())
        {
            let message = "a race's own expectations cannot go by version";
            return Err(Problem::at(*span, message).help("those of its steps can"));
        }
        for check in expect.checks() {
            match &check.condition {
                Condition::Always(claims) | Condition::Sometimes(claims) => {
                    for claim in &claims.0 {
                        self.check_subject(claim)?;
                    }
                }
                Condition::Outcomes(_) => {}
                _ => {
                    let message = "put this under `always` or `sometimes`";
                    return Err(Problem::at(check.span, message));
                }
            }
        }
        Ok(())
    }

    fn check_subject(&self, claim: &OrderClaim) -> Result<(), Problem> {
        let actors = self.actor_names();
        match &claim.actor {
            Some(name) if !actors.contains(name) => {
                Err(Problem::unknown("actor", name, actors).or_at(claim.span))
            }
            Some(name) if self.programs.keys().any(|&index| actors[index] == *name) => {
                let problem = Problem::at(claim.span, "a program has no ending to check");
                Err(problem.help("check what it did with a step under `then`"))
            }
            None if self.then.is_empty() => Err(Problem::at(
                claim.span,
                "name an `actor` here, or give the race `then` steps",
            )),
            _ => Ok(()),
        }
    }
}
