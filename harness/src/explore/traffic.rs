//! Who touched what during one order, as the journals and the gate have it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    cluster::ClusterError,
    model::{
        ObjectKey, Resource,
        owners::{self, Owner},
    },
    proxy::{Exchange, Follower, Origin},
    record::{Bystander, FinalObject, OrderRecord},
    scenario::verbs::Race,
    schedule::{Access, Act, Gate},
    steps::Pass,
};

/// The index under which anyone but an actor has its accesses.
const NO_ACTOR: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Traffic {
    /// All that the actors did or tried.
    pub accesses: BTreeSet<Access>,
    pub bystanders: BTreeSet<Bystander>,
    /// A URL for each object that was written, by cluster.
    written: BTreeMap<(usize, ObjectKey), String>,
}

/// One for each cluster.
pub(super) fn follow(pass: &Pass<'_>) -> Vec<Follower> {
    let journals = pass.testbeds.iter().map(|it| it.proxy.journal());
    journals.map(|it| it.follow(|_| true)).collect()
}

fn bystander_behind(exchange: &Exchange) -> Option<Bystander> {
    match exchange.caller.as_ref().map(|caller| &caller.origin) {
        None => Some(Bystander::UnknownClient),
        Some(Origin::Background { .. } | Origin::Program { .. }) => {
            Some(Bystander::BackgroundProgram)
        }
        Some(_) => None,
    }
}

/// What the background programs that still run have read or watch. They may react to a change
/// there, even if they were too slow to in this order.
fn background_reads(pass: &Pass<'_>, cluster: usize) -> Vec<Exchange> {
    let running = pass.running_in_background();

    let mut exchanges = pass.testbeds[cluster].proxy.journal().latest();
    exchanges.retain(|exchange| {
        let still_runs = match exchange.caller.as_ref().map(|caller| &caller.origin) {
            Some(Origin::Background { line }) => running.contains(line),
            Some(Origin::Program { name }) => pass.running_program(name).is_some(),
            _ => false,
        };
        still_runs
            && exchange.arrived >= pass.began
            && exchange
                .call
                .as_ref()
                .is_some_and(|call| !call.verb.writes())
    });
    exchanges
}

fn actor_behind(exchange: &Exchange, race: &Race) -> Option<usize> {
    let Some(name) = exchange.program() else {
        return exchange.caller.as_ref()?.actor;
    };
    let mut programs = race.programs.iter();
    programs.find_map(|(&index, actor)| (actor.program == name).then_some(index))
}

impl Traffic {
    pub async fn of(
        pass: &Pass<'_>,
        race: &Race,
        gate: &Gate,
        followers: Vec<Follower>,
    ) -> Result<Self, ClusterError> {
        let mut traffic = Self {
            accesses: gate.direct_reads(),
            ..Self::default()
        };
        let mut of_others = BTreeSet::new();
        for (cluster, follower) in followers.iter().enumerate() {
            for exchange in follower
                .take()
                .into_iter()
                .chain(background_reads(pass, cluster))
            {
                let is_chatter = exchange
                    .call
                    .as_ref()
                    .is_some_and(|it| it.object.is_chatter());
                let actor = actor_behind(&exchange, race)
                    .filter(|_| !is_chatter || exchange.program().is_none());
                let access = gate.access_of(actor.unwrap_or(NO_ACTOR), cluster, &exchange);
                if actor.is_some() {
                    traffic.add(access, &exchange);
                } else if let Some(bystander) = bystander_behind(&exchange) {
                    of_others.insert((bystander, access));
                }
            }
        }
        for (bystander, theirs) in of_others {
            if traffic
                .accesses
                .iter()
                .any(|ours| ours.conflicts_with(&theirs))
            {
                traffic.bystanders.insert(bystander);
            }
        }
        for guess in gate.guesses() {
            let testbed = &pass.testbeds[guess.access.cluster];
            let actual = testbed
                .resource(&testbed.cluster.direct, &guess.api_version, &guess.kind)
                .await;
            if actual.map_err(ClusterError::Reach)?
                != Resource::guess(&guess.api_version, &guess.kind)
            {
                traffic.accesses.insert(guess.access);
            }
        }
        Ok(traffic)
    }

    fn add(&mut self, access: Access, exchange: &Exchange) {
        // A finished write has the name that the server generated.
        let finished = exchange.write.as_ref().map(|write| &write.call);
        if let Some(call) = finished.or(exchange.call.as_ref())
            && access.writes()
            && !call.object.is_collection()
        {
            // The least URL, so that the version an object is shown at does not depend on the
            // order.
            let path = call.object_path();
            let key = (access.cluster, call.object.clone());
            let least = self.written.entry(key).or_insert_with(|| path.clone());
            if path < *least {
                *least = path;
            }
        }
        self.accesses.insert(access);
    }

    /// Adds the state that each written object ended in.
    pub async fn read_objects_into(
        &mut self,
        order: &mut OrderRecord,
        pass: &Pass<'_>,
        gate: &Gate,
    ) -> Result<(), ClusterError> {
        let clusters = &pass.scenario.clusters;
        for ((index, key), path) in &self.written {
            let cluster = &pass.testbeds[*index].cluster;
            if cluster.health.is_out() {
                continue;
            }
            let state = FinalObject {
                key: key.clone(),
                cluster: (clusters.len() > 1).then(|| clusters[*index].name.clone()),
                object: cluster
                    .direct
                    .look(path)
                    .await
                    .map_err(ClusterError::Reach)?,
            };
            let is_to_it = |access: &&Access| access.cluster == *index && access.object == *key;
            let accesses: Vec<&Access> = self.accesses.iter().filter(is_to_it).collect();
            if is_only_waited_for(&accesses) || !accesses.iter().any(|it| gate.holds(it)) {
                order.other_objects.push(state);
                continue;
            }
            let is_controller_manager =
                |owner: Owner<'_>| owner.manager == "kube-controller-manager";
            if state
                .object
                .iter()
                .flat_map(owners::of)
                .any(is_controller_manager)
            {
                self.bystanders.insert(Bystander::ControllerManager);
            }
            order.objects.push(state);
        }
        Ok(())
    }
}

/// Whether one actor uses an object and the others only wait for it. No order changes how such an
/// object ends, so it is not shown.
fn is_only_waited_for(accesses: &[&Access]) -> bool {
    let requests = accesses.iter().filter(|access| access.act != Act::Wait);
    let users: BTreeSet<usize> = requests.map(|access| access.actor).collect();
    users.len() == 1 && accesses.iter().any(|access| access.act == Act::Wait)
}
