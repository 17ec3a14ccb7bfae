//! Downloads that fail, from a server on loopback. These tests need APT's tools.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    etcd::pin,
    lifetime::eventually,
    project::{Finished, Project},
};

/// Stands in for every source: it has a wrong file for each Debian package, and nothing else.
struct Mirror {
    address: SocketAddr,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = Self {
            address: listener.local_addr().unwrap(),
            asked: Arc::default(),
        };
        let asked = mirror.asked.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                let code = if path.ends_with(".deb") { 200 } else { 404 };
                asked.lock().unwrap().push(path.to_owned());
                let head = "content-length: 2\r\nconnection: close";
                write!(stream, "HTTP/1.1 {code} \r\n{head}\r\n\r\nno").unwrap();
            }
        });
        mirror
    }

    /// The paths that were asked for since the last call.
    fn take_asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }

    /// A command that has the project's own cache, and no source but this.
    fn command(&self, project: &Project, arguments: &str) -> Command {
        let url = format!("http://me:secret@{}", self.address);
        project.write("apt/sources.list", &format!("deb {url}/debian stable main"));
        let config = format!("Dir::Etc \"{}\";\n", project.path("apt").display());
        project.write("apt/config", &config);
        let mut command = project.command(arguments);
        command
            .env("SKEWER_CACHE_DIR", project.path("cache"))
            .env("APT_CONFIG", project.path("apt/config"))
            .env("SKEWER_CONDA_MIRROR", format!("{url}/conda"))
            .env("SKEWER_ENVTEST_INDEX", format!("{url}/index"))
            .env("no_proxy", "127.0.0.1")
            .env_remove("KUBEBUILDER_ASSETS");
        command
    }
}

/// Gives the project's cache the entries that `fetch` finds in the user's.
fn lend(project: &Project, components: &str) {
    fs::create_dir_all(project.path("cache/tools")).unwrap();
    let fetched = project.skewer(&format!("fetch --component {components}"), 0);
    for binary in fetched.stdout.lines() {
        let entry = Path::new(binary).parent().unwrap();
        let link = project.path("cache/tools").join(entry.file_name().unwrap());
        symlink(entry, link).unwrap();
    }
}

const STEPS: &str = "steps: [request: {path: /livez}]";

#[test]
fn a_machine_with_only_the_old_etcd_warns_once_a_run_and_searches_only_the_first_time() {
    let project = Project::with(STEPS);
    pin(&project, "3.4");
    lend(&project, "etcd,kube-apiserver");
    fs::remove_file(project.path("skewer.yaml")).unwrap();
    let mirror = Mirror::start();
    let sources = [
        "/debian/pool/main/e/etcd/etcd-server_3.5.16-4_amd64.deb",
        "/index",
    ];
    for (arguments, asked) in [
        ("run --update --repeat 2 --fresh", &sources[..]),
        ("run", &[]),
        ("fetch --component etcd", &sources[..]),
    ] {
        let run = Finished::of(&mut mirror.command(&project, arguments));
        let run = run.exited(0).said(&[
            "warning: using etcd 3.4.16",
            "amd64.deb is not the file that was pinned",
            "/index: HTTP status client error (404",
            "`skewer fetch` tries again",
        ]);
        assert_eq!(run.stderr.matches("warning").count(), 1, "{}", run.stderr);
        assert!(!run.stderr.contains("secret"), "{}", run.stderr);
        assert_eq!(mirror.take_asked(), asked, "{arguments}");
    }

    pin(&project, "3.5");
    Finished::of(&mut mirror.command(&project, "run"))
        .exited(3)
        .said(&["etcd 3.5, which skewer.yaml pins, cannot be fetched"]);
}

#[test]
fn a_cache_that_fetch_has_filled_needs_no_network() {
    let project = Project::with(STEPS);
    lend(&project, "etcd,kube-apiserver");
    let mirror = Mirror::start();
    let run = Finished::of(&mut mirror.command(&project, "run --update")).exited(0);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    assert_eq!(mirror.take_asked(), [""; 0]);
}

#[test]
fn watch_tries_a_failed_download_again() {
    let project = Project::with(STEPS);
    lend(&project, "etcd");
    let mirror = Mirror::start();
    let mut run = mirror
        .command(&project, "run --watch --update")
        .stderr(fs::File::create(project.path("said")).unwrap())
        .spawn()
        .unwrap();
    let has_ended = |rounds| project.read("said").matches("Watching").count() >= rounds;
    eventually("the first round has ended", || has_ended(1));
    let first_round = project.read("said");

    lend(&project, "kube-apiserver");
    let scenario = "scenarios/one.scenario.yaml";
    project.write(scenario, &project.read(scenario));
    eventually("the second round has ended", || has_ended(2));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));

    assert!(first_round.contains("cannot download"), "{first_round}");
    let said = project.read("said");
    assert_eq!(project.listing("snapshots"), ["one@1.34.snap"], "{said}");
}
