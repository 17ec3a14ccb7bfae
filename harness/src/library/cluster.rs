//! A cluster for a Rust test to drive itself.

use std::{collections::BTreeSet, marker::PhantomData, path::Path, process::Command, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    CustomResourceExt,
    config::{Config, Kubeconfig},
};
use tokio::sync::OnceCell;

use super::{
    Error, Fault, Harness, JournalEntry, Replay, Scenario,
    control_plane::{self, require_writes},
    crds::{self, Definition},
    error::waiting_for,
    tenancy::{Afterwards, Tenancy, testbed_of},
};
use crate::{
    api::{kube_client, kubeconfig},
    barriers::Written,
    cluster::ClusterError,
    model::Minor,
    proxy::{Identity, Origin},
    scenario::Problem,
    support::Scratch,
    testbed::{ActiveFault, Lease},
};

/// A running cluster. One from [`Harness::start`] stops when it is dropped, and one from
/// [`Harness::lease`] goes back to its harness.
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
    tenancy: Tenancy,
    /// For the kubeconfig and the cache of [`Cluster::kubectl`].
    kubectl_folder: OnceCell<Scratch>,
    harness: PhantomData<&'a Harness>,
}

/// A [`Cluster`] that borrows nothing, from [`Harness::lease`]. It is `Send` and `Sync`.
pub type OwnedCluster = Cluster<'static>;

/// A fault in force on a [`Cluster`]. It lasts until [`ArmedFault::heal`], or until the cluster is
/// dropped.
pub struct ArmedFault<'a> {
    tenancy: &'a Tenancy,
    fault: ActiveFault,
}

impl Cluster<'_> {
    pub(super) fn new(tenancy: Tenancy) -> Self {
        Self {
            tenancy,
            kubectl_folder: OnceCell::new(),
            harness: PhantomData,
        }
    }

    /// An administrator's client that goes through the proxy, and so meets faults. It never
    /// retries.
    pub async fn client(&self) -> Result<kube::Client, Error> {
        self.client_with(&self.kubeconfig()).await
    }

    /// Like [`Cluster::client`], with only the rights that RBAC gives this user. A service account
    /// is `system:serviceaccount:NAMESPACE:NAME`.
    pub async fn client_as(&self, user: &str) -> Result<kube::Client, Error> {
        // The server would take an empty name for none, and leave the client an administrator.
        if user.is_empty() || user.trim() != user || user.contains(char::is_control) {
            return Err(Problem::new(format!("{user:?} is not a user name")).into());
        }
        let identity = Identity {
            user: Some(user.to_owned()),
            ..Identity::of(Origin::Outside)
        };
        let kubeconfig = self.tenancy.kubeconfig_for(identity)?;
        self.client_with(&kubeconfig).await
    }

    /// An administrator's client that meets no fault of the proxy's and is not in the journal: to
    /// arrange objects, and to see what really happened.
    pub async fn direct_client(&self) -> Result<kube::Client, Error> {
        let text = match self.tenancy.afterwards {
            // The server's own token could not be taken back before the next test has the cluster.
            Afterwards::KeepWarm => {
                let observer = Identity::of(Origin::Observer);
                self.tenancy.kubeconfig_for(observer)?
            }
            Afterwards::Stop => {
                let cluster = &self.tenancy.testbed().cluster;
                let address = cluster.direct.address();
                let credentials = &cluster.credentials;
                kubeconfig(address, &credentials.authority, &credentials.token, None)
            }
        };
        self.client_with(&text).await
    }

    async fn client_with(&self, kubeconfig: &str) -> Result<kube::Client, Error> {
        let kubeconfig = Kubeconfig::from_yaml(kubeconfig).map_err(Error::system)?;
        // A client has a task, which would otherwise end with the runtime that it was made on.
        let build = |lease: Arc<Lease>| async move {
            let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
            let authority = &testbed_of(&lease).cluster.credentials.authority;
            let tls = authority.client_config(None).map_err(ClusterError::from)?;
            kube_client(&config.map_err(Error::system)?, tls).map_err(Error::system)
        };
        self.tenancy.run(build).await
    }

    /// The text of a kubeconfig that goes through the proxy.
    pub fn kubeconfig(&self) -> String {
        self.tenancy.kubeconfig()
    }

    /// The project's kubectl, fetched if need be, with this cluster's [kubeconfig](Self::kubeconfig).
    ///
    /// ```no_run
    /// # async fn test(cluster: skewer::OwnedCluster) -> Result<(), Box<dyn std::error::Error>> {
    /// let status = cluster.kubectl().await?.args(["apply", "-k", "config/rbac"]).status()?;
    /// assert!(status.success());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn kubectl(&self) -> Result<Command, Error> {
        let Harness { runner, runtime } = &self.tenancy.harness;
        let tools = runner.pool.tools.clone();
        let fetch = async move { tools.get(tools.settings.clients.kubectl(None)).await };
        let binary = runtime.run(fetch).await.map_err(ClusterError::from)?;
        let folder = self.kubectl_folder.get_or_try_init(async || {
            let folder = Scratch::new()?;
            folder.write("kubeconfig", self.kubeconfig())?;
            Ok(folder)
        });
        let folder = folder.await.map_err(ClusterError::Prepare)?.path();
        let mut command = Command::new(binary);
        command
            .env("KUBECONFIG", folder.join("kubeconfig"))
            .env("KUBECACHEDIR", folder.join("cache"))
            .env("KUBERC", "off");
        Ok(command)
    }

    /// Installs the CRD of a type that derives `CustomResource`: see [`Cluster::install_crd`].
    pub async fn install<K: CustomResourceExt>(&self) -> Result<(), Error> {
        self.install_crd(&K::crd()).await
    }

    /// Applies a CRD, new or changed. When it returns, the server uses its schema, discovery lists
    /// it, and it can be watched. It meets no fault and is not in the journal.
    pub async fn install_crd(&self, crd: &CustomResourceDefinition) -> Result<(), Error> {
        self.install_all(vec![Definition::of(crd)?]).await
    }

    /// Installs every CRD in a YAML or JSON file, or in the files directly in a folder. Other
    /// documents are passed over, but it is an error if there is no CRD at all.
    pub async fn install_crd_files(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.install_all(Definition::all_at(path.as_ref())?).await
    }

    async fn install_all(&self, definitions: Vec<Definition>) -> Result<(), Error> {
        let install = |lease| crds::install(lease, definitions);
        self.tenancy.run_alone(install).await
    }

    /// Waits until the server has acted on the writes that have come through the proxy: until it
    /// enforces a role, calls a webhook or serves a CRD, which it does some time after it answers.
    pub async fn settle(&self) -> Result<(), Error> {
        let exchanges = self.tenancy.exchanges.peek();
        let calls = exchanges.into_iter().filter_map(|exchange| exchange.call);
        let writes = calls.filter(|call| call.is_write() && !call.dry_run);
        let written: BTreeSet<Written> = writes.map(|call| call.object.into()).collect();
        let settle = |lease: Arc<Lease>| async move {
            let testbed = testbed_of(&lease);
            require_writes(testbed, "wait for the server")?;
            let acted = testbed.barriers.after_writes(&testbed.cluster, &written);
            waiting_for("the server to act on a write", acted).await
        };
        self.tenancy.run_alone(settle).await
    }

    /// Puts a fault in force.
    pub async fn arm(&self, fault: &Fault) -> Result<ArmedFault<'_>, Error> {
        let arm = |lease| control_plane::arm(lease, fault.0.clone());
        Ok(ArmedFault {
            tenancy: &self.tenancy,
            fault: self.tenancy.run_alone(arm).await?,
        })
    }

    /// Every request that has come to the proxy since the test got the cluster, oldest first,
    /// but for those of [`Cluster::direct_client`].
    ///
    /// ```no_run
    /// # fn test(cluster: skewer::OwnedCluster) {
    /// use k8s_openapi::api::core::v1::Secret;
    ///
    /// let journal = cluster.journal();
    /// assert!(!journal.iter().any(|entry| entry.is::<Secret>(skewer::Verb::Delete)));
    /// # }
    /// ```
    pub fn journal(&self) -> Vec<JournalEntry> {
        let exchanges = self.tenancy.exchanges.peek().into_iter();
        let shown = exchanges.filter(|exchange| !exchange.is_observers());
        shown.map(JournalEntry::of).collect()
    }

    /// Kills the API server and the controllers, and starts them again on the same etcd. Watches
    /// end, and clients go on working.
    pub async fn restart(&self) -> Result<(), Error> {
        self.replace_servers(None).await
    }

    /// Like [`Cluster::restart`], with the servers of another version.
    pub async fn upgrade(&self, to: Minor) -> Result<(), Error> {
        self.replace_servers(Some(to)).await
    }

    async fn replace_servers(&self, to: Option<Minor>) -> Result<(), Error> {
        let pool = self.tenancy.harness.runner.pool.clone();
        let upgrade = |lease| control_plane::upgrade(lease, pool, to);
        self.tenancy.run_alone(upgrade).await
    }

    /// Runs a scenario's steps on this cluster as it is. A scenario with `clusters:`, `branch` or
    /// `race` needs clusters of its own, from [`Harness::replay`].
    pub async fn run(&self, scenario: &Scenario) -> Result<Replay, Error> {
        let runner = self.tenancy.harness.runner.clone();
        let scenario = scenario.0.clone();
        let play = |lease: Arc<Lease>| async move {
            let record = runner.play_in_place(&scenario, &lease).await?;
            Ok(Replay::of(&scenario, record))
        };
        self.tenancy.run(play).await
    }

    /// Stops the cluster and removes all that was made for it.
    pub async fn shut_down(self) -> Result<(), Error> {
        self.tenancy.shut_down().await
    }
}

impl ArmedFault<'_> {
    /// How many requests it has hit.
    pub fn fired(&self) -> u32 {
        self.fault.fired()
    }

    /// Ends it. A control plane that was killed is ready again when this returns. A paused
    /// etcd must be healed before any other outage.
    pub async fn heal(self) -> Result<(), Error> {
        let heal = |lease| control_plane::heal(lease, self.fault);
        self.tenancy.run_alone(heal).await
    }
}
