//! Breaks, heals and replaces the servers, and refuses what would wait for a paused etcd forever.

use std::sync::Arc;

use super::{
    Error,
    error::{Cause, waiting_for},
    tenancy::testbed_of,
};
use crate::{
    cluster::{ClusterError, Patience},
    model::Minor,
    scenario::verbs::{Fault, Outage},
    testbed::{ActiveFault, Lease, Pool, Testbed},
};

fn require_running_etcd(testbed: &Testbed, action: &'static str) -> Result<(), Error> {
    if testbed.cluster.health.is_etcd_paused() {
        return Err(Error::new(Cause::Outage(action)));
    }
    Ok(())
}

/// For work that has a barrier, which writes a sentinel.
pub(super) fn require_writes(testbed: &Testbed, action: &'static str) -> Result<(), Error> {
    let health = &testbed.cluster.health;
    if health.is_out() || health.is_etcd_full() {
        return Err(Error::new(Cause::Outage(action)));
    }
    Ok(())
}

pub(super) async fn arm(lease: Arc<Lease>, fault: Fault) -> Result<ActiveFault, Error> {
    let testbed = testbed_of(&lease);
    if let Some(Outage::EtcdNoSpace | Outage::CompactEtcd) = fault.control_plane {
        require_running_etcd(testbed, "fill or compact etcd")?;
    }
    let fault = testbed.inject(&fault, &[]).await?;
    waiting_for(
        "the watch caches to follow etcd",
        testbed.until_felt(&fault),
    )
    .await?;
    Ok(fault)
}

pub(super) async fn heal(lease: Arc<Lease>, fault: ActiveFault) -> Result<(), Error> {
    let testbed = testbed_of(&lease);
    match fault {
        ActiveFault::Killed(_) => return restart(testbed, testbed.cluster.minor()).await,
        ActiveFault::FullEtcd => require_running_etcd(testbed, "give etcd its space back")?,
        _ => {}
    }
    Ok(testbed.heal(fault).await?)
}

/// Without a version, the servers keep theirs.
pub(super) async fn upgrade(
    lease: Arc<Lease>,
    pool: Arc<Pool>,
    to: Option<Minor>,
) -> Result<(), Error> {
    let testbed = testbed_of(&lease);
    let settings = testbed.cluster.server().settings();
    let to = to.unwrap_or(settings.minor);
    // First, so that a version which cannot be had leaves the old server running.
    pool.backend.prepare(&[to].into(), &pool.tools).await?;
    let needs = pool.backend.needs(&settings.spec, to);
    let fetched = pool.tools.get_all(needs).await;
    fetched.map_err(ClusterError::from)?;
    restart(testbed, to).await
}

async fn restart(testbed: &Testbed, minor: Minor) -> Result<(), Error> {
    require_running_etcd(testbed, "start an API server")?;
    let mut settings = testbed.cluster.server().settings();
    settings.minor = minor;
    testbed.restart(0, settings, Patience::Full).await?;
    let served = testbed.barriers.after_restart(&testbed.cluster, 0);
    waiting_for("the new server to serve the stored CRDs", served).await
}
