//! What is in force on a race's clusters, through which actors affect each other.

use std::collections::BTreeSet;

use crate::{
    cluster::ClusterError,
    model::{Json, JsonMap},
    schedule::{Limit, Surroundings},
    steps::Pass,
};

const RANGE_FLAGS: [&str; 2] = ["service-node-port-range", "service-cluster-ip-range"];

/// The quotas that any order has had, by cluster. An actor may be the one that makes a quota.
#[derive(Default)]
pub(super) struct Quotas(BTreeSet<(usize, Limit)>);

impl Quotas {
    pub async fn learn(&mut self, pass: &Pass<'_>) -> Result<(), ClusterError> {
        for (index, testbed) in pass.testbeds.iter().enumerate() {
            if testbed.cluster.health.is_out() {
                continue;
            }
            let list = testbed.cluster.direct.look("/api/v1/resourcequotas").await;
            for quota in list.map_err(ClusterError::Reach)?.unwrap_or_default()["items"].items() {
                let keys = quota["spec"]["hard"]
                    .as_object()
                    .into_iter()
                    .flat_map(JsonMap::keys);
                let limit = |key: &String| Limit {
                    namespace: quota.namespace().unwrap_or_default().to_owned(),
                    key: key.clone(),
                };
                self.0.extend(keys.map(|key| (index, limit(key))));
            }
        }
        Ok(())
    }
}

/// By cluster.
pub(super) async fn of(pass: &Pass<'_>, quotas: &Quotas) -> Vec<Surroundings> {
    let mut all = Vec::new();
    for (index, testbed) in pass.testbeds.iter().enumerate() {
        let flags = &pass.scenario.clusters[index].spec.api_server_flags;
        let limits = quotas.0.iter().filter(|(cluster, _)| *cluster == index);
        all.push(Surroundings {
            controlled: testbed.controllers.objects().await,
            rules: testbed.proxy.rules().in_force(),
            limits: limits.map(|(_, limit)| limit.clone()).collect(),
            has_few_addresses: RANGE_FLAGS.iter().any(|flag| flags.contains_key(*flag)),
        });
    }
    all
}
