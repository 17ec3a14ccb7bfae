//! Whether an API server that was started has come up, and if not, why.

use std::{fmt, time::Duration};

use tokio::time::{Instant, timeout};

use super::error::explanation;
use crate::{
    api::{ApiError, Connection, Request},
    support::Poll,
};

/// For one probe. If another program took the server's port, it may never answer.
const PROBE_LIMIT: Duration = Duration::from_secs(5);
/// A server has stalled once the same checks have failed for this long, and in this many answers.
/// One that is only short of processor time gives few answers.
const STALL: (Duration, usize) = (Duration::from_secs(15), 200);

/// `/readyz` can succeed before the server has created these, which every cluster has.
const FIRST_OBJECTS: [&str; 5] = [
    "/api/v1/namespaces/default/services/kubernetes",
    "/api/v1/namespaces/kube-system",
    "/api/v1/namespaces/kube-public",
    "/api/v1/namespaces/kube-node-lease",
    "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication",
];

/// How long to wait for a server that runs, and is not ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Patience {
    /// As long as a boot may take.
    Full,
    /// For one that is not expected to come up.
    UntilStalled,
}

pub(super) struct Readiness {
    server: Connection,
    patience: Patience,
    failing: Vec<String>,
    /// Since when, and in how many answers, those have been the ones.
    unchanged: (Instant, usize),
}

impl Readiness {
    pub fn of(server: Connection, patience: Patience) -> Self {
        Self {
            server,
            patience,
            failing: Vec::new(),
            unchanged: (Instant::now(), 0),
        }
    }

    /// Says whether it is ready.
    pub async fn probe(&mut self) -> bool {
        let Ok(Some(failing)) = timeout(PROBE_LIMIT, failing_checks(&self.server)).await else {
            return false;
        };
        if failing != self.failing {
            self.failing = failing;
            self.unchanged = (Instant::now(), 0);
        }
        self.unchanged.1 += 1;
        self.failing.is_empty()
    }

    pub fn is_given_up(&self) -> bool {
        let (since, answers) = self.unchanged;
        self.patience == Patience::UntilStalled && since.elapsed() >= STALL.0 && answers >= STALL.1
    }

    pub fn stalled(&self, log: String) -> Unready {
        Unready::Stalled {
            checks: self.failing.clone(),
            log,
        }
    }
}

/// `None` if the server does not answer.
async fn failing_checks(server: &Connection) -> Option<Vec<String>> {
    let reply = server.send(Request::get("/readyz")).await.ok()?;
    if !reply.is_success() {
        let named = checks_named_in(&reply.text());
        return Some(if named.is_empty() {
            vec![format!("GET /readyz: {}", reply.code)]
        } else {
            named
        });
    }
    for path in FIRST_OBJECTS {
        let reply = server.send(Request::get(path)).await.ok()?;
        if !reply.is_success() {
            return Some(vec![format!("GET {path}: {}", reply.code)]);
        }
    }
    Some(Vec::new())
}

/// Waits until a server that etcd has left alone for a while has found it again. It tries at ever
/// longer intervals.
pub(super) async fn until_etcd_is_found(server: &Connection) -> Result<(), ApiError> {
    let mut poll = Poll::new();
    loop {
        let readyz = server.send(Request::get("/readyz")).await?.text();
        if !checks_named_in(&readyz)
            .iter()
            .any(|it| it.starts_with("etcd"))
        {
            return Ok(());
        }
        poll.pause().await;
    }
}

/// The checks in lines such as `[-]etcd failed: reason withheld`, sorted.
fn checks_named_in(readyz: &str) -> Vec<String> {
    let failed = readyz
        .lines()
        .filter_map(|line| line.strip_prefix("[-]")?.split(' ').next());
    let mut names: Vec<String> = failed.map(str::to_owned).collect();
    names.sort();
    names
}

/// An API server that did not come up, with what it logged.
#[derive(Debug)]
pub(crate) enum Unready {
    /// A kubelet does not pass the status on.
    Exited {
        status: Option<i32>,
        log: String,
    },
    Stalled {
        checks: Vec<String>,
        log: String,
    },
}

impl Unready {
    pub fn log(&self) -> &str {
        let (Self::Exited { log, .. } | Self::Stalled { log, .. }) = self;
        log
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited {
                status: Some(status),
                ..
            } => writeln!(f, "exited with status {status}"),
            Self::Exited { status: None, .. } => writeln!(f, "exited"),
            Self::Stalled { checks, .. } if checks.is_empty() => writeln!(f, "never answered"),
            Self::Stalled { checks, .. } => {
                writeln!(f, "did not become ready: {} failed", checks.join(", "))
            }
        }?;
        f.write_str(&explanation(self.log()))
    }
}

#[cfg(test)]
mod tests {
    use super::checks_named_in;

    #[test]
    fn only_the_checks_that_failed_are_named() {
        let readyz = "[+]ping ok\n[-]poststarthook/rbac/bootstrap-roles failed: reason withheld\n\
                      [-]informer-sync failed: reason withheld\nreadyz check failed\n";
        assert_eq!(
            checks_named_in(readyz),
            ["informer-sync", "poststarthook/rbac/bootstrap-roles"]
        );
    }
}
