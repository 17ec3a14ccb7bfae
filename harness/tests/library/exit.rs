//! Nothing outlives the test binary, although Rust never drops the shared harness.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use skewer::{Harness, Outage};

use crate::common::{TestResult, boot_of, create_map, eventually, plain};

const IN_CHILD: &str = "SKEWER_TEST_IS_CHILD";
const READY: &str = "the cluster is ready";

/// The processes whose working folder is inside `folder`, each with its command line.
fn processes_in(folder: &Path) -> Vec<(Pid, String)> {
    let describe = |entry: fs::DirEntry| {
        let working_folder = fs::read_link(entry.path().join("cwd")).ok()?;
        if !working_folder.starts_with(folder) {
            return None;
        }
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        Some((pid, fs::read_to_string(entry.path().join("cmdline")).ok()?))
    };
    let entries = fs::read_dir("/proc").unwrap();
    entries.flatten().filter_map(describe).collect()
}

fn wait_for_the_parent() -> io::Result<usize> {
    println!("{READY}");
    io::stdin().read_to_end(&mut Vec::new())
}

/// Runs the test of this name in a process of its own, and ends that once it is ready.
async fn leaves_nothing(test: &str, is_killed: bool) -> TestResult {
    let folder = tempfile::tempdir()?;
    let folder = folder.path().canonicalize()?;
    let mut child = Command::new(env::current_exe()?)
        .args(["--exact", test, "--nocapture"])
        .env(IN_CHILD, "1")
        .env("TMPDIR", &folder)
        .current_dir(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(READY)));
    let running = format!("{:?}", processes_in(&folder));
    assert!(running.contains("/kube-apiserver"), "{running}");
    assert_ne!(fs::read_dir(&folder)?.count(), 0);

    if is_killed {
        child.kill()?;
    }
    assert_eq!(child.wait()?.success(), !is_killed);
    eventually("every process is gone", async || {
        processes_in(&folder).is_empty()
    })
    .await;
    assert_eq!(fs::read_dir(&folder)?.count(), 0);
    Ok(())
}

#[tokio::test]
async fn a_warm_cluster_ends_with_the_binary() -> TestResult {
    if env::var_os(IN_CHILD).is_none() {
        return leaves_nothing("exit::a_warm_cluster_ends_with_the_binary", false).await;
    }
    // On the way: a server that has died by itself is not kept warm.
    let cluster = Harness::shared()?.lease(&plain()).await?;
    let first = boot_of(&cluster).await;
    let client = cluster.client().await?;
    let own = processes_in(&env::current_dir()?);
    let server = own.iter().find(|(_, it)| it.contains("/kube-apiserver\0"));
    kill_process(server.unwrap().0, Signal::KILL)?;
    eventually("the server is dead", async || {
        client.apiserver_version().await.is_err()
    })
    .await;
    drop(cluster);

    let cluster = Harness::shared()?.lease(&plain()).await?;
    assert_ne!(boot_of(&cluster).await, first);
    create_map(&cluster.client().await?, "a").await?;
    drop(cluster);
    wait_for_the_parent()?;
    Ok(())
}

#[tokio::test]
async fn a_frozen_cluster_ends_with_a_binary_that_is_killed() -> TestResult {
    if env::var_os(IN_CHILD).is_none() {
        let test = "exit::a_frozen_cluster_ends_with_a_binary_that_is_killed";
        return leaves_nothing(test, true).await;
    }
    let cluster = Harness::shared()?.lease(&plain()).await?;
    cluster.arm(&Outage::PauseEtcd.into()).await?;
    wait_for_the_parent()?;
    Ok(())
}
