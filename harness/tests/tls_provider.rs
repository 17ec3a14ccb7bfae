//! The process's default TLS provider is for the user's program to choose. It can be installed only
//! once, so this is a binary of its own.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    thread,
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use rustls::crypto::CryptoProvider;
use skewer::{ErrorKind, Harness, Minor, Scenario};

type TestResult = Result<(), Box<dyn std::error::Error>>;

/// A relay to a webhook has an HTTP client of its own.
const SCENARIO: &str = "apiVersion: skewer/v1
kind: Scenario
steps:
  - conversionWebhook: {name: converter, url: 'https://127.0.0.1:1'}
  - request: {path: /version}
";

async fn use_every_client(harness: &Harness) -> TestResult {
    let cluster = harness.start(Minor::new(34)).await?;
    for client in [cluster.client().await?, cluster.direct_client().await?] {
        let maps = Api::<ConfigMap>::namespaced(client, "kube-system");
        assert!(!maps.list(&Default::default()).await?.items.is_empty());
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.scenario.yaml");
    fs::write(&path, SCENARIO)?;
    let replay = cluster.run(&Scenario::load(path)?).await?;
    assert!(replay.unmet().is_empty(), "{replay:?}");
    Ok(cluster.shut_down().await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn skewer_installs_none_and_needs_none() -> TestResult {
    let harness = Harness::new()?;
    use_every_client(&harness).await?;
    assert!(CryptoProvider::get_default().is_none());

    // With no cipher suite, it would break any client that used it.
    #[expect(deprecated, reason = "it is the provider that is built")]
    let mut own = rustls::crypto::ring::default_provider();
    own.cipher_suites.clear();
    assert!(own.install_default().is_ok());
    use_every_client(&harness).await
}

/// The mirror is set in the environment, so this test runs itself again in a process that has it.
#[tokio::test(flavor = "multi_thread")]
async fn a_download_installs_none() -> TestResult {
    const CHILD: &str = "SKEWER_TEST_HAS_MIRROR";
    if env::var_os(CHILD).is_some() {
        let harness = Harness::new()?;
        let error = harness.start(Minor::new(99)).await.err();
        let error = error.ok_or("the mirror has nothing to boot")?;
        assert!(error.to_string().contains("418"), "{error}");
        assert_eq!(error.kind(), ErrorKind::Binary);
        assert!(CryptoProvider::get_default().is_none());
        return Ok(());
    }
    let mirror = TcpListener::bind("127.0.0.1:0")?;
    let index = format!("http://{}/index.yaml", mirror.local_addr()?);
    thread::spawn(move || {
        for mut stream in mirror.incoming().flatten() {
            let mut head = BufReader::new(&stream).lines().map_while(Result::ok);
            head.find(String::is_empty);
            stream
                .write_all(b"HTTP/1.1 418 Teapot\r\ncontent-length: 0\r\n\r\n")
                .ok();
        }
    });
    let child = Command::new(env::current_exe()?)
        .args(["--exact", "a_download_installs_none"])
        .envs([
            (CHILD, "1"),
            ("SKEWER_ENVTEST_INDEX", &index),
            ("NO_PROXY", "127.0.0.1"),
        ])
        .output()?;
    let said = String::from_utf8_lossy(&child.stdout);
    assert!(
        child.status.success() && said.contains("1 passed"),
        "{said}"
    );
    Ok(())
}
