//! A validating webhook: a database cannot shrink.

use std::{io, net::SocketAddr, path::Path, sync::Arc};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem, pem::PemObject},
};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::database::Database;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the certificate or its key: {0}")]
    Certificate(#[from] pem::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Listen(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

pub async fn serve(address: SocketAddr, cert_dir: &Path) -> Result<(), Error> {
    let chain =
        CertificateDer::pem_file_iter(cert_dir.join("tls.crt"))?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(cert_dir.join("tls.key"))?;
    #[expect(deprecated, reason = "kube uses ring too")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    let tls = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind(address).await?;
    loop {
        let handshake = tls.accept(listener.accept().await?.0);
        tokio::spawn(async move {
            let stream = TokioIo::new(handshake.await?);
            http1::Builder::new()
                .serve_connection(stream, service_fn(answer))
                .await?;
            Ok::<_, Error>(())
        });
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Error> {
    let body = request.into_body().collect().await?.to_bytes();
    let review: AdmissionReview<Database> = serde_json::from_slice(&body)?;
    let verdict = match review.try_into() {
        Ok(request) => judge(&request),
        Err(error) => AdmissionResponse::invalid(error),
    };
    Ok(Response::new(
        serde_json::to_vec(&verdict.into_review())?.into(),
    ))
}

fn judge(request: &AdmissionRequest<Database>) -> AdmissionResponse {
    let allowed = AdmissionResponse::from(request);
    match (&request.old_object, &request.object) {
        (Some(old), Some(new)) if new.spec.gigabytes < old.spec.gigabytes => allowed.deny(format!(
            "a database cannot shrink from {} GB",
            old.spec.gigabytes
        )),
        _ => allowed,
    }
}
