//! `race`.

use std::{num::NonZeroU16, time::Duration};

use schemars::{Schema, SchemaGenerator, json_schema};

use super::{
    Arguments, Export, Form, InRace, Keys, NamedSteps, Traits, Verb, blocks::refuse_forks, checks,
};
use crate::scenario::{
    context::Context,
    expect::{Condition, Expect, OrderClaim},
    source::Problem,
    step::{Step, plain_name},
    yaml::Node,
};

const DEFAULT_MAX_ORDERS: usize = 200;
const DEFAULT_SEED: u64 = 1;
/// How long an actor has to finish, or to come to its next contested request.
const ACTOR_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Race {
    pub actors: Vec<NamedSteps>,
    pub then: Vec<Step>,
    pub max_orders: usize,
    pub seed: u64,
    pub allow_deadlock: bool,
}

impl Arguments for Race {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["actors", "then", "maxOrders", "seed", "allowDeadlock"])?;
        let actors = NamedSteps::parse_all(node.require("actors")?, cx, plain_name)?;
        let then = match node.get("then") {
            Some(steps) => Step::parse_list(steps, cx)?,
            None => Vec::new(),
        };
        let max_orders: Option<NonZeroU16> = node.optional("maxOrders")?;
        let race = Self {
            actors,
            then,
            max_orders: max_orders.map_or(DEFAULT_MAX_ORDERS, |most| most.get().into()),
            seed: node.optional("seed")?.unwrap_or(DEFAULT_SEED),
            allow_deadlock: node.optional("allowDeadlock")?.unwrap_or(false),
        };
        if race.actors.len() < 2 {
            return Err(node
                .at("actors")
                .problem("a race needs at least two actors"));
        }
        refuse_forks(race.nested(), "race")?;
        for step in race.actors_steps() {
            if step.action.traits().in_race == InRace::Refused {
                let message = "a race orders requests, and this step is not one";
                return Err(Problem::at(step.span, message).help("put it before the race"));
            }
        }
        Ok(race)
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "actors": NamedSteps::schema(),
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
        Keys::new()
            .value("actors", NamedSteps::write_all(&self.actors))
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
            None if self.then.is_empty() => Err(Problem::at(
                claim.span,
                "name an `actor` here, or give the race `then` steps",
            )),
            _ => Ok(()),
        }
    }
}
