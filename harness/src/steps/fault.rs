//! `fault` and `heal`.

use std::sync::Mutex;

use super::{Arrangement, Client, StepError, StepResult};
use crate::{
    record::{Detail, Outcome},
    scenario::{
        Span,
        verbs::{Fault, Heal, Outage},
    },
    support::Locked,
    testbed::{ActiveFault, Testbed},
};

/// The faults of one pass.
#[derive(Default)]
pub(super) struct Faults {
    in_force: Mutex<Vec<Injected>>,
    /// Each with whether it fired.
    ended: Mutex<Vec<(Arrangement, bool)>>,
}

struct Injected {
    name: String,
    cluster: usize,
    step: Span,
    fault: ActiveFault,
}

impl Faults {
    pub fn add(&self, name: &str, cluster: usize, step: Span, fault: ActiveFault) {
        self.in_force.locked().push(Injected {
            name: name.to_owned(),
            cluster,
            step,
            fault,
        });
    }

    /// Takes a cluster's faults with this name, or all of them, out of force.
    fn take(&self, cluster: usize, name: Option<&str>) -> Vec<ActiveFault> {
        let is_meant =
            |it: &mut Injected| it.cluster == cluster && name.is_none_or(|name| name == it.name);
        let mut taken = Vec::new();
        for Injected { step, fault, .. } in self.in_force.locked().extract_if(.., is_meant) {
            let has_fired = fault.fired() > 0;
            self.ended
                .locked()
                .push((Arrangement::Fault(step), has_fired));
            taken.push(fault);
        }
        taken
    }

    /// Says how many faults that was.
    pub async fn heal(
        &self,
        testbed: &Testbed,
        cluster: usize,
        name: Option<&str>,
    ) -> Result<usize, StepError> {
        let mut faults = self.take(cluster, name);
        let count = faults.len();
        faults.sort_by_key(ActiveFault::rank_in_healing);
        for fault in faults {
            testbed.heal(fault).await?;
        }
        Ok(count)
    }

    /// Ends the rules and loads that are still in force, and gives every fault of the pass. Outages stay.
    pub fn lift_rules(self, testbeds: &[Testbed]) -> Vec<(Arrangement, bool)> {
        for (cluster, testbed) in testbeds.iter().enumerate() {
            for fault in self.take(cluster, None) {
                if let ActiveFault::Rule(rule) = fault {
                    testbed.proxy.rules().remove(&rule);
                }
            }
        }
        self.ended.locked().clone()
    }
}

pub(super) async fn fault(
    faults: &Faults,
    client: &Client<'_>,
    cluster: usize,
    fault: &Fault,
    step: Span,
) -> StepResult {
    let testbed = client.testbed;
    // Unnamed faults add up; a name stands for one fault at a time.
    if fault.name.is_some() {
        faults.heal(testbed, cluster, fault.name.as_deref()).await?;
    }
    if fault.control_plane == Some(Outage::EtcdNoSpace) {
        client.require_running_etcd()?;
    }
    let active = testbed
        .inject(fault, &client.caller.identity.servers)
        .await?;
    if client.settles() {
        let felt = testbed.until_felt(&active);
        client
            .barrier("the watch caches to follow etcd", felt)
            .await?;
    }
    faults.add(fault.name(), cluster, step, active);
    let asked = format!("inject {}", fault.name.as_deref().unwrap_or("a fault"));
    let detail = Detail::Fault(Box::new(fault.clone()));
    Ok(vec![Outcome::new(asked).with(detail)])
}

pub(super) async fn heal(
    faults: &Faults,
    testbed: &Testbed,
    cluster: usize,
    heal: &Heal,
) -> StepResult {
    let name = heal.name.as_deref();
    if faults.heal(testbed, cluster, name).await? == 0 {
        return Err(StepError::NoSuchFault);
    }
    let asked = format!("heal {}", name.unwrap_or("every fault"));
    Ok(vec![Outcome::new(asked)])
}
