//! One scenario at one version.

use std::{fmt, sync::Arc};

use crate::{
    explore::Runner,
    model::Minor,
    scenario::{ClusterSpec, Scenario},
};

/// What a job asks of the pool, in the order that needs the fewest boots.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    /// Nothing that is warm will do, so it takes long, and had better start early.
    OwnCluster,
    /// These leave as many warm clusters as the others have use for.
    SeveralClusters,
    UsualCluster,
}

#[derive(Clone)]
pub(crate) struct Job {
    pub scenario: Arc<Scenario>,
    /// `None` for a scenario that pins every cluster.
    pub minor: Option<Minor>,
}

impl Job {
    pub fn plan(scenarios: Vec<Scenario>, minors: &[Minor]) -> Vec<Self> {
        let mut jobs = Vec::new();
        for scenario in scenarios.into_iter().map(Arc::new) {
            let at = |minor| Self {
                scenario: scenario.clone(),
                minor,
            };
            if scenario.is_pinned() {
                jobs.push(at(None));
            } else {
                jobs.extend(minors.iter().map(|&minor| at(Some(minor))));
            }
        }
        jobs
    }

    pub(super) fn demand(&self) -> Demand {
        // Simulated workloads need no boot.
        let is_usual = |spec: &ClusterSpec| {
            ClusterSpec {
                workloads: None,
                ..spec.clone()
            } == ClusterSpec::default()
        };
        match &self.scenario.clusters[..] {
            all if !all.iter().all(|it| is_usual(&it.spec)) => Demand::OwnCluster,
            [_] => Demand::UsualCluster,
            _ => Demand::SeveralClusters,
        }
    }

    pub fn can_run(&self, runner: &Runner) -> bool {
        let reason = runner.reason_to_skip(&self.scenario, self.first_minor());
        reason.is_none()
    }

    /// The minor that its first cluster starts on.
    pub fn first_minor(&self) -> Minor {
        let pinned = self.scenario.clusters[0].spec.version;
        self.minor.or(pinned).unwrap_or(Minor::new(0))
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scenario.name())?;
        if let Some(minor) = self.minor {
            write!(f, " on {minor}")?;
        }
        Ok(())
    }
}
