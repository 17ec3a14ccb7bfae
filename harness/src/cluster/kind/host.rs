//! What about this machine keeps nodes from running.

use std::{env, process::Stdio};

use tokio::process::Command;

use super::docker;
use crate::support::{machine, shell};

/// systemd, containerd with its shims, the kubelet and the control plane, with room for a few pods.
const INSTANCES_PER_NODE: usize = 32;
/// What kind's documentation recommends.
const ADVISED_INSTANCES: usize = 512;
const USUAL_SOCKET: &str = "unix:///var/run/docker.sock";

/// `None` where there is no such limit to read, as under Docker Desktop.
pub(crate) fn nodes_that_inotify_allows() -> Option<usize> {
    Some(machine::inotify_instances()? / INSTANCES_PER_NODE)
}

/// A line for each thing that the user may have to act on.
pub(crate) async fn advice() -> Vec<String> {
    let mut lines = Vec::from_iter(machine::inotify_instances().and_then(inotify_advice));
    lines.extend(context_advice().await);
    if let Ok(docker) = docker::connect().await
        && docker::is_rootless(&docker).await.unwrap_or(false)
    {
        lines.push("Docker is rootless: nodes need cgroup v2 with the cpu controller delegated to your user".to_owned());
    }
    lines
}

fn inotify_advice(instances: usize) -> Option<String> {
    (instances < ADVISED_INSTANCES).then(|| {
        format!(
            "{instances} inotify instances are enough for about {} nodes, which limits --jobs: \
             `sysctl fs.inotify.max_user_instances={ADVISED_INSTANCES}` allows more",
            instances / INSTANCES_PER_NODE
        )
    })
}

/// The Docker client in skewer reads `DOCKER_HOST`, and no context.
pub(super) async fn context_advice() -> Option<String> {
    if env::var_os("DOCKER_HOST").is_some() {
        return None;
    }
    let mut command = Command::new("docker");
    command
        .args([
            "context",
            "inspect",
            "--format",
            "{{.Endpoints.docker.Host}}",
        ])
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command.output().await.ok()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let host = printed.trim();
    (output.status.success() && host != USUAL_SOCKET).then(|| {
        let host = shell::quote(host);
        format!("skewer does not read your Docker context: `export DOCKER_HOST={host}` makes it use the same engine")
    })
}

#[cfg(test)]
mod tests {
    use super::inotify_advice;

    #[test]
    fn only_a_low_limit_gets_advice() {
        assert!(inotify_advice(128).unwrap().contains("about 4 nodes"));
        assert_eq!(inotify_advice(512), None);
    }
}
