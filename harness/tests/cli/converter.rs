//! Stands in for a user's conversion webhook, in which `spec.old` at v1 is `spec.new` at v2.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::Path,
    sync::Arc,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};

#[expect(deprecated, reason = "ring is the provider that skewer builds with")]
fn tls_config(folder: &Path) -> Arc<ServerConfig> {
    let chain = vec![CertificateDer::from_pem_file(folder.join("tls.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key")).unwrap();
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    Arc::new(config)
}

/// Serves until the tests end: with TLS if there is a folder of `certificates`.
pub fn serve(listener: TcpListener, certificates: Option<&Path>, is_lossy: bool) {
    let tls = certificates.map(tls_config);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = tls.clone().map(|tls| ServerConnection::new(tls).unwrap());
            stream.set_nodelay(true).unwrap();
            std::thread::spawn(move || match tls {
                Some(tls) => answer_all(StreamOwned::new(tls, stream), is_lossy),
                None => answer_all(stream, is_lossy),
            });
        }
    });
}

fn answer_all(stream: impl Read + Write, is_lossy: bool) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let head: Vec<String> = stream
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: "))?;
        let mut body = vec![0; length.parse().ok()?];
        assert_eq!(head[0], "POST /crds/convert HTTP/1.1");
        stream.read_exact(&mut body).ok()?;
        let answer = convert(&serde_json::from_slice(&body).ok()?, is_lossy).to_string();
        let response = format!(
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{answer}",
            answer.len()
        );
        stream.get_mut().write_all(response.as_bytes()).ok()?;
        stream.get_mut().flush().ok()?;
    }
}

fn convert(review: &Value, is_lossy: bool) -> Value {
    let request = &review["request"];
    let mut objects = request["objects"].clone();
    let is_up = request["desiredAPIVersion"] == "example.com/v2";
    for object in objects.as_array_mut().unwrap() {
        object["apiVersion"] = request["desiredAPIVersion"].clone();
        let (from, to) = if is_up {
            ("old", "new")
        } else {
            ("new", "old")
        };
        let value = object
            .get_mut("spec")
            .and_then(|spec| spec.as_object_mut()?.remove(from));
        if !is_lossy && let Some(value) = value {
            object["spec"][to] = value;
        }
    }
    let response = json!({
        "uid": request["uid"],
        "result": {"status": "Success"},
        "convertedObjects": objects,
    });
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}
