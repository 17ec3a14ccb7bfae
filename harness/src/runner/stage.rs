//! A cluster with all that skewer puts around it.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use crate::{
    barriers::Barriers,
    cluster::{Checkpoint, Cluster, ClusterError},
    fixtures::Fixture,
    model::{Minor, Resource},
    proxy::Proxy,
    scenario::ClusterSpec,
    support::Locked,
};

pub(crate) struct Stage {
    pub proxy: Proxy,
    pub barriers: Barriers,
    pub cluster: Cluster,
    pub fixtures: tokio::sync::Mutex<BTreeMap<String, Fixture>>,
    /// What discovery last said, by `apiVersion` and `kind`.
    pub resources: Mutex<BTreeMap<(String, String), Resource>>,

    /// How much of the server's log is from before the scenario began.
    log_start: Mutex<usize>,
    pub(super) baseline: Checkpoint,
    spec: ClusterSpec,
    is_spoilt: AtomicBool,
}

impl Stage {
    pub(super) async fn new(cluster: Cluster, spec: &ClusterSpec) -> Result<Self, ClusterError> {
        Ok(Self {
            proxy: Proxy::start(&cluster).await?,
            barriers: Barriers::default(),
            baseline: Checkpoint::take(&cluster.etcd)
                .await
                .map_err(|error| ClusterError::Reach(error.into()))?,
            log_start: Mutex::default(),
            spec: spec.clone(),
            is_spoilt: false.into(),
            cluster,
            fixtures: Default::default(),
            resources: Mutex::default(),
        })
    }

    /// The version it runs now.
    pub fn minor(&self) -> Minor {
        self.cluster.minor()
    }

    pub async fn restart(&self, minor: Minor) -> Result<(), ClusterError> {
        self.spoil();
        self.cluster.restart(minor).await?;

        Ok(())
    }

    pub(super) fn is_of(&self, spec: &ClusterSpec, minor: Minor) -> bool {
        self.minor() == minor
            && self.spec
                == ClusterSpec {
                    version: self.spec.version,
                    ..spec.clone()
                }
    }

    /// Real controllers and pods keep state of their own, which a reset cannot reach.
    pub(super) fn can_be_reset(&self) -> bool {
        let is_bare = self.spec.controllers.is_empty() && !self.spec.node;
        is_bare
            && !self.is_spoilt.load(Ordering::Relaxed)
            && !self.cluster.health.is_out()
            && !self.proxy.is_tainted()
    }

    pub(super) fn spoil(&self) {
        self.is_spoilt.store(true, Ordering::Relaxed);
    }

    /// Makes the log begin here.
    pub(super) async fn start_log(&self) -> Result<(), ClusterError> {
        if let Some(line) = self
            .log()
            .await?
            .lines()
            .rfind(|line| line.contains("[SHOULD NOT HAPPEN]"))
        {
            // The server logs that at most once a second, so the last run's could hide this one's.
            let now = SystemTime::now()
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default();
            tokio::time::sleep(Duration::from_secs(1).saturating_sub(least_age(line, now))).await;
        }
        let length = self.cluster.log().await?.len();
        *self.log_start.locked() = length;
        Ok(())
    }

    /// What the API server has logged since the scenario began.
    pub async fn log(&self) -> Result<String, ClusterError> {
        let mut log = self.cluster.log().await?;
        Ok(log.split_off(log.floor_char_boundary(*self.log_start.locked())))
    }

    pub(super) async fn shut_down(self) -> Result<(), ClusterError> {
        self.cluster.shut_down().await
    }
}

/// How old a log line is at least. Only its seconds are read, since its time zone is not known.
fn least_age(line: &str, now: Duration) -> Duration {
    let seconds = line
        .split(' ')
        .nth(1)
        .and_then(|time| time.rsplit_once(':')?.1.parse::<f64>().ok());
    let age = seconds.map(|seconds| (now.as_secs_f64() - seconds).rem_euclid(60.0));
    age.and_then(|age| Duration::try_from_secs_f64(age).ok())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lines_age_is_read_across_the_minute() {
        let now = Duration::from_millis(600_250);
        assert_eq!(
            least_age("E1225 10:20:59.750000  1 a.go:1] text", now),
            Duration::from_millis(500)
        );
        assert_eq!(least_age("no time here", now), Duration::ZERO);
    }
}
