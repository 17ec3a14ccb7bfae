//! Resolving and downloading, against a release server on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{Arc, Mutex},
};

use rstest::rstest;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::model::{ClientVersions, HelmMajor, Minor};

const SERVER_35: Need = Need::Server(Component::KubeApiserver, Minor::new(35));

const ETCD: &str = "#!/bin/sh\necho etcd Version: 3.5.21\n";

/// Serves an envtest index in its real format, and an archive for Kubernetes 1.35.
struct Releases {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
    cache: TempDir,
}

fn archive() -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for name in ["etcd", "kube-apiserver", "kubectl"] {
        let contents = if name == "etcd" { ETCD } else { name };
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        tar.append_data(
            &mut header,
            format!("controller-tools/envtest/{name}"),
            contents.as_bytes(),
        )
        .unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn index(url: &str, archive: &[u8]) -> String {
    let hash = hex::encode(ring::digest::digest(&ring::digest::SHA512, archive));
    let mut index = "releases:\n".to_owned();
    for version in ["v1.35.10", "v1.35.2", "v1.36.0-alpha.1", "v1.28.0"] {
        index += &format!("  {version}:\n");
        for platform in ["darwin-arm64", "linux-amd64"] {
            let file = format!("envtest-{version}-{platform}.tar.gz");
            index += &format!("    {file}:\n      hash: {hash}\n      selfLink: {url}/{file}\n");
        }
    }
    index
}

/// Reads a request's head, and returns its path.
fn requested_path(stream: &TcpStream) -> String {
    let head: Vec<_> = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    head[0].split(' ').nth(1).unwrap().to_owned()
}

fn answer_with(body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

impl Releases {
    /// `tamper` gets the number of the download, from 0, and may spoil its answer.
    fn start(tamper: fn(usize, &mut Vec<u8>)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let archive = archive();
        let index = index(&url, &archive);
        let requests = Arc::new(Mutex::new(Vec::<String>::new()));
        let seen = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let path = requested_path(&stream);
                let answer = if path == "/index" {
                    answer_with(index.as_bytes())
                } else {
                    let mut answer = answer_with(&archive);
                    let mut seen = seen.lock().unwrap();
                    tamper(seen.len(), &mut answer);
                    seen.push(path);
                    answer
                };
                stream.write_all(&answer).unwrap();
            }
        });
        Self {
            url,
            requests,
            cache: TempDir::new().unwrap(),
        }
    }

    fn settings(&self) -> ToolSettings {
        ToolSettings {
            cache: Cache::at(self.cache.path()),
            folders: Vec::new(),
            assets: None,
            clients: ClientVersions::default(),
            etcd: None,
            searches_again: false,
            platform: "darwin-arm64".to_owned(),
            mirror: Some(Address::new(&self.url)),
            index_url: Address::new(format!("{}/index", self.url)),
            helm_url: Address::new("no releases"),
            kubernetes_url: Address::new("no releases"),
            path: "".into(),
        }
    }

    fn downloads(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

async fn get(settings: ToolSettings, need: Need) -> Result<std::path::PathBuf, String> {
    Tools::new(settings, |_| ())
        .get(need)
        .await
        .map_err(|error| error.to_string())
}

/// A script that prints a version, written by a child so that no thread here holds it open.
fn fake_binary(folder: &Path, name: &str, prints: &str) {
    let path = folder.join(name);
    let write = ["-c", r#"printf '#!/bin/sh\necho %s\n' "$1" > "$0""#];
    let status = std::process::Command::new("sh")
        .args(write)
        .arg(&path)
        .arg(prints)
        .status()
        .unwrap();
    assert!(status.success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn runs_that_start_at_once_share_one_download_of_the_newest_patch_and_then_work_offline() {
    let releases = Releases::start(|_, _| ());
    let paths = futures::future::try_join_all((0..4).map(|_| get(releases.settings(), SERVER_35)))
        .await
        .unwrap();
    assert_eq!(
        releases.downloads(),
        ["/envtest-v1.35.10-darwin-arm64.tar.gz"]
    );
    assert_eq!(fs::read_to_string(&paths[3]).unwrap(), "kube-apiserver");
    let offline = ToolSettings {
        index_url: Address::new("not a URL"),
        ..releases.settings()
    };
    assert_eq!(get(offline, SERVER_35).await.unwrap(), paths[0]);
}

#[tokio::test]
async fn transient_errors_are_retried() {
    let releases = Releases::start(|attempt, answer| match attempt {
        0 => *answer = b"HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n".to_vec(),
        1 => answer.truncate(answer.len() - 20),
        _ => {}
    });
    get(releases.settings(), SERVER_35).await.unwrap();
    assert_eq!(releases.downloads().len(), 3);
}

#[tokio::test]
async fn a_file_that_is_not_the_pinned_one_leaves_nothing_in_the_cache() {
    let releases = Releases::start(|_, answer| *answer.last_mut().unwrap() ^= 1);
    let on_linux = ToolSettings {
        platform: "linux-amd64".to_owned(),
        ..releases.settings()
    };
    let kubectl = ClientVersions::default().kubectl(None);
    for (settings, need) in [(on_linux, kubectl), (releases.settings(), SERVER_35)] {
        let error = get(settings, need).await.unwrap_err();
        assert!(error.contains("is not the file that was pinned"));
    }
    assert!(releases.settings().cache.entries().await.is_empty());
}

#[tokio::test]
async fn an_interrupted_download_leaves_only_its_lock() {
    let releases = Releases::start(|_, answer| answer.truncate(answer.len() - 20));
    let interrupt = CancellationToken::new();
    let on_progress = interrupt.clone();
    let tools = Tools::new(releases.settings(), move |event| {
        if matches!(event, FetchEvent::Progress { .. }) {
            on_progress.cancel();
        }
    });
    let result = interrupt.run_until_cancelled(tools.get(SERVER_35)).await;
    assert!(result.is_none());

    let left: Vec<_> = fs::read_dir(tools.settings.cache.folder())
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(left, [".envtest-v1.35.10-darwin-arm64.lock"]);
}

#[tokio::test]
async fn a_damaged_binary_is_fetched_again_but_a_touched_one_is_not() {
    let releases = Releases::start(|_, _| ());
    let path = get(releases.settings(), SERVER_35).await.unwrap();
    for (contents, downloads) in [("kube-apiserver", 1), ("kube-apiserveR", 2)] {
        fs::write(&path, contents).unwrap();
        fs::File::open(&path)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        get(releases.settings(), SERVER_35).await.unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "kube-apiserver");
        assert_eq!(releases.downloads().len(), downloads);
    }
}

#[tokio::test]
async fn a_version_that_cannot_be_had_names_those_that_can() {
    let releases = Releases::start(|_, _| ());
    let need = Need::Server(Component::KubeApiserver, Minor::new(36));
    let error = get(releases.settings(), need).await.unwrap_err();
    assert!(error.contains("in the envtest index: 1.28, 1.35\n"));
    let on_linux = ToolSettings {
        platform: "linux-amd64".to_owned(),
        ..releases.settings()
    };
    let error = get(on_linux, need).await.unwrap_err();
    assert!(error.contains("pinned: 1.24, 1.25, 1.29"));
}

#[tokio::test]
async fn the_users_assets_serve_only_their_own_minor() {
    let releases = Releases::start(|_, _| ());
    let assets = TempDir::new().unwrap();
    fake_binary(assets.path(), "kube-apiserver", "Kubernetes v1.37.1");
    fake_binary(assets.path(), "etcd", "etcd Version: 3.6.4");
    let settings = ToolSettings {
        assets: Some(assets.path().to_owned()),
        ..releases.settings()
    };
    let etcd_37 = Need::Server(Component::Etcd, Minor::new(37));
    let etcd = get(settings.clone(), etcd_37).await.unwrap();
    assert_eq!(etcd, assets.path().join("etcd"));
    let server = get(settings, SERVER_35).await.unwrap();
    assert!(server.starts_with(releases.cache.path()));
}

#[tokio::test]
async fn a_client_falls_back_to_the_path_if_its_major_fits() {
    let releases = Releases::start(|_, _| ());
    let folder = TempDir::new().unwrap();
    fake_binary(folder.path(), "helm", "v3.17.1+gabc");
    let settings = ToolSettings {
        path: folder.path().into(),
        ..releases.settings()
    };
    let clients = settings.clients;
    let helm3 = get(settings.clone(), clients.helm(HelmMajor::Three)).await;
    assert_eq!(helm3.unwrap(), folder.path().join("helm"));
    let helm4 = get(settings, clients.helm(HelmMajor::Four)).await;
    assert!(helm4.unwrap_err().contains("put it on the PATH"));
}

#[rstest]
#[case::without_apt("linux-amd64", [24, 29, 34])]
#[case::not_the_archive_of_an_old_minor("darwin-arm64", [28, 29, 35])]
#[tokio::test]
async fn every_minor_gets_its_etcd_from_one_recent_archive_and_then_works_offline(
    #[case] platform: &str,
    #[case] minors: [u16; 3],
) {
    let releases = Releases::start(|_, _| ());
    let settings = ToolSettings {
        platform: platform.to_owned(),
        ..releases.settings()
    };
    let offline = ToolSettings {
        index_url: Address::new("not a URL"),
        ..settings.clone()
    };
    let entry = format!("envtest-v1.35.10-{platform}");
    let expected = settings.cache.folder().join(&entry).join("etcd");
    for settings in [settings, offline] {
        let needs = minors.map(|minor| Need::Server(Component::Etcd, Minor::new(minor)));
        let found = Tools::new(settings, |_| ()).get_all(needs).await.unwrap();
        assert_eq!(found, [expected.as_path(); 3]);
    }
    assert_eq!(releases.downloads(), [format!("/{entry}.tar.gz")]);
}

#[tokio::test]
async fn a_pinned_etcd_is_never_replaced_by_another() {
    let releases = Releases::start(|_, _| ());
    let pinning = |pin: &str| ToolSettings {
        etcd: pin.parse().ok(),
        platform: "linux-amd64".to_owned(),
        ..releases.settings()
    };
    let need = Need::Server(Component::Etcd, Minor::new(34));
    let error = get(pinning("3.5.16"), need).await.unwrap_err();
    assert!(
        error.starts_with("etcd 3.5.16, which skewer.yaml pins") && error.ends_with("etcd 3.5.21"),
        "{error}"
    );
    get(pinning("3.5"), need).await.unwrap();
}

#[rstest]
#[case(None, "3.5.13", 34, None)]
#[case(None, "3.5.4", 25, None)]
#[case(None, "3.5.12", 29, Some("using etcd 3.5.12"))]
#[case(Some("3.4"), "3.4.16", 34, None)]
#[case(Some("3.4"), "3.6.4", 34, Some("pins etcd 3.4, but"))]
#[case(Some("3.5"), "3.5.12", 34, Some("pins etcd 3.5, but"))]
fn a_cluster_on_the_wrong_etcd_is_warned_of_once(
    #[case] pin: Option<&str>,
    #[case] found: &str,
    #[case] minor: u16,
    #[case] expected: Option<&str>,
) {
    let settings = ToolSettings {
        etcd: pin.map(|pin| pin.parse().unwrap()),
        ..ToolSettings::from_env()
    };
    let (sender, events) = std::sync::mpsc::channel();
    let tools = Tools::new(settings, move |event| sender.send(event).unwrap());
    for _ in 0..2 {
        tools.check_etcd(found.parse().unwrap(), Minor::new(minor));
    }
    match (&events.try_iter().collect::<Vec<_>>()[..], expected) {
        ([], None) => {}
        ([FetchEvent::Warning(text)], Some(part)) => assert!(text.contains(part), "{text}"),
        (events, _) => panic!("{events:?}"),
    }
}

#[tokio::test]
async fn no_error_shows_the_password_in_a_url() {
    let releases = Releases::start(|_, _| ());
    let secret = |path| Address::new(releases.url.replace("//", "//me:secret@")).join(path);
    let settings = ToolSettings {
        platform: "linux-amd64".to_owned(),
        mirror: Some(secret("channel")),
        index_url: secret("an-archive"),
        ..releases.settings()
    };
    let kubectl = settings.clients.kubectl(None);
    for (need, says) in [
        (SERVER_35, "/an-archive: it is not an envtest index"),
        (kubectl, ".conda is not the file that was pinned"),
    ] {
        let error = get(settings.clone(), need).await.unwrap_err();
        assert!(error.contains(says) && !error.contains("secret"), "{error}");
    }
}

/// Serves these files, each with a checksum beside it under `ending`, and nothing else.
fn makers(files: Vec<(String, Vec<u8>)>, ending: &'static str, is_honest: bool) -> Address {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Address::new(format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let path = requested_path(&stream);
            let answer = files
                .iter()
                .find_map(|(name, body)| match path.strip_prefix(name)? {
                    "" => Some(answer_with(if is_honest { body } else { b"other" })),
                    rest if rest == ending => {
                        let digest = hex::encode(ring::digest::digest(&ring::digest::SHA256, body));
                        Some(answer_with(format!("{digest}  file\n").as_bytes()))
                    }
                    _ => None,
                });
            let missing = b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n".to_vec();
            stream.write_all(&answer.unwrap_or(missing)).unwrap();
        }
    });
    url
}

#[tokio::test]
async fn helm_comes_from_its_makers_if_it_has_their_checksum_and_then_works_offline() {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    let mut header = tar::Header::new_gnu();
    header.set_size(4);
    tar.append_data(&mut header, "darwin-arm64/helm", &b"helm"[..])
        .unwrap();
    let archive = tar.into_inner().unwrap().finish().unwrap();
    let files = vec![("/helm-v4.2.0-darwin-arm64.tar.gz".to_owned(), archive)];
    let releases = Releases::start(|_, _| ());
    let need = ClientVersions::default().helm(HelmMajor::Four);
    let from = |is_honest| ToolSettings {
        helm_url: makers(files.clone(), ".sha256sum", is_honest),
        ..releases.settings()
    };

    let refusal = get(from(false), need).await.unwrap_err();
    assert!(refusal.contains("its checksum is"), "{refusal}");
    let helm = get(from(true), need).await.unwrap();
    assert_eq!(fs::read(&helm).unwrap(), b"helm");
    assert_eq!(get(releases.settings(), need).await, Ok(helm));
}

#[tokio::test]
async fn a_controller_manager_is_of_its_api_servers_release_and_only_for_linux() {
    let releases = Releases::start(|_, _| ());
    let assets = TempDir::new().unwrap();
    fake_binary(assets.path(), "kube-apiserver", "Kubernetes v1.36.2");
    let path = "/v1.36.2/bin/linux/arm64/kube-controller-manager";
    let on = |platform: &str| ToolSettings {
        platform: platform.to_owned(),
        assets: Some(assets.path().to_owned()),
        kubernetes_url: makers(
            vec![(path.to_owned(), b"manager".to_vec())],
            ".sha256",
            true,
        ),
        ..releases.settings()
    };
    let need = Need::Server(Component::KubeControllerManager, Minor::new(36));
    let lack_on = |platform| Tools::new(on(platform), |_| ()).lack_of(need);

    let manager = get(on("linux-arm64"), need).await.unwrap();
    assert_eq!(fs::read(manager).unwrap(), b"manager");
    assert_eq!(lack_on("linux-arm64"), None);
    assert!(lack_on("darwin-arm64").unwrap().contains("--backend kind"));
    fake_binary(
        assets.path(),
        "kube-controller-manager",
        "Kubernetes v1.36.2",
    );
    assert_eq!(lack_on("darwin-arm64"), None);
}
