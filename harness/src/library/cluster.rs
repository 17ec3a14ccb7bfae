//! A cluster for a Rust test to drive itself.

use std::{fmt::Display, io, path::Path, sync::Arc};

use kube::config::{Config, Kubeconfig};

use super::{Error, Harness, Replay};
use crate::{
    api::{kube_client, kubeconfig},
    cluster::ClusterError,
    model::Minor,
    proxy::{Caller, Identity, Origin},
    scenario::{Problem, Scenario, verbs},
    support::pki::Authority,
    testbed::{ActiveFault, Lease, Testbed},
};

/// A running cluster. Dropping it stops the servers; on kind, only [`Cluster::shut_down`] removes
/// the network and volume at once instead of at the next run.
///
/// ```no_run
/// # async fn test() -> Result<(), Box<dyn std::error::Error>> {
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use skewer::{Fault, Harness, Minor};
///
/// let harness = Harness::new()?;
/// let cluster = harness.start(Minor::new(34)).await?;
/// let fault = cluster.arm(&Fault::parse("{match: {verb: list}, status: 429}")?).await?;
///
/// let maps = kube::Api::<ConfigMap>::default_namespaced(cluster.client().await?);
/// assert!(maps.list(&Default::default()).await.is_err());
/// assert_eq!(fault.fired(), 1);
/// fault.heal().await?;
/// cluster.shut_down().await?;
/// # Ok(())
/// # }
/// ```
pub struct Cluster<'a> {
    harness: &'a Harness,
    lease: Lease,
    caller: Arc<Caller>,
}

/// A fault, in the words that a scenario has under `fault:`.
#[derive(Clone, Debug)]
pub struct Fault(verbs::Fault);

/// A fault in force on a [`Cluster`]. It lasts until [`ArmedFault::heal`].
pub struct ArmedFault<'a> {
    testbed: &'a Testbed,
    fault: ActiveFault,
}

impl Fault {
    /// Reads YAML such as
    /// `{match: {verb: create, resource: secrets}, afterCommit: true, drop: true}`.
    pub fn parse(yaml: &str) -> Result<Self, Problem> {
        verbs::Fault::from_yaml(yaml).map(Self)
    }
}

impl Harness {
    /// Boots an empty cluster.
    pub async fn start(&self, minor: Minor) -> Result<Cluster<'_>, Error> {
        let scenario = Scenario::blank(Path::new(""));
        let lease = self.runner.lease(&scenario, minor).await?;
        let proxy = &lease.testbeds()[0].proxy;
        let caller = proxy.caller(Identity::of(Origin::Outside), None);
        Ok(Cluster {
            harness: self,
            caller: caller.map_err(ClusterError::from)?,
            lease,
        })
    }
}

async fn client(kubeconfig: &str, authority: &Authority) -> Result<kube::Client, Error> {
    fn unusable(error: impl Display) -> ClusterError {
        ClusterError::Prepare(io::Error::other(error.to_string()))
    }
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig).map_err(unusable)?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
    let config = config.map_err(unusable)?;
    let tls = authority.client_config(None).map_err(ClusterError::from)?;
    Ok(kube_client(&config, tls).map_err(unusable)?)
}

impl Cluster<'_> {
    fn testbed(&self) -> &Testbed {
        &self.lease.testbeds()[0]
    }

    /// An administrator's client that goes through the proxy, and so meets faults. It never
    /// retries.
    pub async fn client(&self) -> Result<kube::Client, Error> {
        let authority = &self.testbed().cluster.credentials.authority;
        client(&self.kubeconfig(), authority).await
    }

    /// A client that goes straight to the API server, to see what really happened.
    pub async fn direct_client(&self) -> Result<kube::Client, Error> {
        let cluster = &self.testbed().cluster;
        let address = cluster.direct.address();
        let credentials = &cluster.credentials;
        let text = kubeconfig(address, &credentials.authority, &credentials.token, None);
        client(&text, &credentials.authority).await
    }

    /// The text of a kubeconfig that goes through the proxy.
    pub fn kubeconfig(&self) -> String {
        self.testbed().proxy.kubeconfig(&self.caller)
    }

    /// Puts a fault in force.
    pub async fn arm(&self, fault: &Fault) -> Result<ArmedFault<'_>, Error> {
        let testbed = self.testbed();
        let fault = testbed.inject(&fault.0, &[]).await?;
        testbed.until_felt(&fault).await?;
        Ok(ArmedFault { testbed, fault })
    }

    /// Runs a scenario's steps on this cluster as it is. A scenario with `clusters:`, `branch` or
    /// `race` needs clusters of its own, from [`Harness::replay`].
    pub async fn run(&self, scenario: &Scenario) -> Result<Replay, Error> {
        let runner = &self.harness.runner;
        let record = runner.play_in_place(scenario, &self.lease).await?;
        Ok(Replay::of(scenario, record))
    }

    /// Stops the cluster and removes all that was made for it.
    pub async fn shut_down(self) -> Result<(), Error> {
        Ok(self.lease.shut_down().await?)
    }
}

impl ArmedFault<'_> {
    /// How many requests it has hit.
    pub fn fired(&self) -> u32 {
        self.fault.fired()
    }

    /// Ends it. A control plane that was killed is ready again when this returns.
    pub async fn heal(self) -> Result<(), Error> {
        Ok(self.testbed.heal(self.fault).await?)
    }
}
