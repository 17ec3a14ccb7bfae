//! A cluster for a Rust test to drive itself.

use std::sync::Arc;

use kube::config::{Config, Kubeconfig};

use super::{
    Armed, Error, Harness, Replay, Session, Stage,
    sequence::{self, Log, Scope},
};
use crate::{
    api::kubeconfig,
    cluster::ClusterError,
    model::Minor,
    proxy::Caller,
    scenario::{ClusterSpec, Problem, Scenario, verbs},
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
    stage: Stage,
    caller: Arc<Caller>,
}

/// A fault, in the words that a scenario has under `fault:`.
#[derive(Clone, Debug)]
pub struct Fault(verbs::Fault);

/// A fault in force on a [`Cluster`]. It lasts until [`ArmedFault::heal`].
pub struct ArmedFault<'a> {
    stage: &'a Stage,
    armed: Armed,
}

impl Fault {
    /// Reads YAML such as `{match: {verb: create, resource: secrets}, afterCommit: true, drop: true}`.
    pub fn parse(yaml: &str) -> Result<Self, Problem> {
        verbs::Fault::from_yaml(yaml).map(Self)
    }
}

impl Harness {
    /// Boots an empty cluster.
    pub async fn start(&self, minor: Minor) -> Result<Cluster<'_>, Error> {
        self.backend.prepare(&[minor].into(), &self.tools).await?;
        let stage = self.stage(&ClusterSpec::default(), minor).await?;
        let caller = stage.proxy.caller(false).map_err(ClusterError::from)?;
        Ok(Cluster {
            harness: self,
            stage,
            caller,
        })
    }
}

async fn client(kubeconfig: &str) -> Result<kube::Client, Error> {
    let unusable = |error: &dyn std::fmt::Display| {
        ClusterError::Prepare(std::io::Error::other(error.to_string()))
    };
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig).map_err(|error| unusable(&error))?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default())
        .await
        .map_err(|error| unusable(&error))?;
    (config.default_retry, config.proxy_url) = (false, None);
    Ok(kube::Client::try_from(config).map_err(|error| unusable(&error))?)
}

impl Cluster<'_> {
    /// An administrator's client that goes through the proxy, and so meets faults. It never retries.
    pub async fn client(&self) -> Result<kube::Client, Error> {
        client(&self.kubeconfig()).await
    }

    /// A client that goes straight to the API server, to see what really happened.
    pub async fn direct_client(&self) -> Result<kube::Client, Error> {
        let (access, credentials) = (&self.stage.cluster, &self.stage.cluster.credentials);
        client(&kubeconfig(
            access.direct.address(),
            &credentials.authority,
            &credentials.token,
            None,
        ))
        .await
    }

    /// The text of a kubeconfig that goes through the proxy.
    pub fn kubeconfig(&self) -> String {
        self.stage.proxy.kubeconfig(&self.caller, None)
    }

    /// Puts a fault in force.
    pub async fn arm(&self, fault: &Fault) -> Result<ArmedFault<'_>, Error> {
        Ok(ArmedFault {
            stage: &self.stage,
            armed: Armed::new(&self.stage, &fault.0).await?,
        })
    }

    /// Runs a scenario's steps on this cluster as it is. A scenario with `clusters:`, `branch` or
    /// `race` needs clusters of its own, from [`Harness::replay`].
    pub async fn run(&self, scenario: &Scenario) -> Result<Replay, Error> {
        let mut log = Log::default();
        let has_forks = scenario.steps.iter().any(|step| step.action.is_fork());
        if has_forks
            || !matches!(&scenario.clusters[..], [only] if only.spec == ClusterSpec::default())
        {
            let halt = log.halt(
                Problem::new(format!("{} needs clusters of its own", scenario.name()))
                    .help("use `Harness::replay`"),
            );
            return Ok(Replay::of(scenario, Err(halt), log)?);
        }
        self.stage.start_log().await?;
        let session = Session::new(self.harness, scenario, std::slice::from_ref(&self.stage))
            .map_err(ClusterError::from)?;
        let result = sequence::run(&session, &scenario.steps, Scope::of(scenario), &mut log).await;
        log.unmet.extend(session.finish(result.is_ok()));
        Ok(Replay::of(scenario, result, log)?)
    }

    /// Stops the cluster and removes all that was made for it.
    pub async fn shut_down(self) -> Result<(), Error> {
        Ok(self.stage.shut_down().await?)
    }
}

impl ArmedFault<'_> {
    /// How many requests it has hit.
    pub fn fired(&self) -> u32 {
        self.armed.fired()
    }

    /// Ends it. A control plane that was killed is ready again when this returns.
    pub async fn heal(self) -> Result<(), Error> {
        Ok(self.armed.heal(self.stage).await?)
    }
}
