//! Throwaway certificates and tokens, and the TLS settings that use them.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier,
    client::WantsClientCert,
    pki_types::{CertificateDer, PrivateKeyDer},
    server::WebPkiClientVerifier,
};
use rustls_platform_verifier::BuilderVerifierExt;

use super::unverified::AnyCertificate;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PkiError {
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Configure(#[from] rustls::Error),
    #[error("the system gave no random bytes")]
    Random,
}

/// A certificate authority. Keys are ECDSA, which takes no time to generate.
pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: rcgen::Certificate,
}

/// A certificate and its key, valid for both server and client authentication.
pub(crate) struct Identity {
    certificate: rcgen::Certificate,
    key: KeyPair,
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum algorithms, but kube and testcontainers build with it"
)]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Every TLS setting names its provider. Left to themselves, rustls, reqwest and kube use or
/// install the process's default, which is for the program that links skewer to choose.
fn client_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, PkiError> {
    Ok(ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?)
}

/// Settings for a client that trusts these authorities alone. With none, it reads the system's
/// certificate store, which blocks.
pub(crate) fn client_trusting(
    authorities: &[CertificateDer<'static>],
) -> Result<ClientConfig, PkiError> {
    let builder = if authorities.is_empty() {
        client_builder()?.with_platform_verifier()?
    } else {
        let mut roots = RootCertStore::empty();
        for authority in authorities {
            roots.add(authority.clone())?;
        }
        client_builder()?.with_root_certificates(roots)
    };
    Ok(builder.with_no_client_auth())
}

/// Settings for a client of a program that skewer has started, on loopback.
pub(crate) fn client_of_local_program(
    identity: Option<&Identity>,
) -> Result<ClientConfig, PkiError> {
    let verifier = Arc::new(AnyCertificate(provider()));
    with_identity(
        client_builder()?
            .dangerous()
            .with_custom_certificate_verifier(verifier),
        identity,
    )
}

fn with_identity(
    builder: ConfigBuilder<ClientConfig, WantsClientCert>,
    identity: Option<&Identity>,
) -> Result<ClientConfig, PkiError> {
    Ok(match identity {
        Some(identity) => {
            builder.with_client_auth_cert(identity.chain(), identity.private_key())?
        }
        None => builder.with_no_client_auth(),
    })
}

impl Authority {
    pub fn new(name: &str) -> Result<Self, PkiError> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: params.self_signed(&key)?,
            issuer: Issuer::new(params, key),
        })
    }

    /// A certificate for `name` that is valid for loopback and for `hosts`.
    pub fn issue(&self, name: &str, hosts: &[String]) -> Result<Identity, PkiError> {
        let mut names = vec!["localhost".to_owned(), "127.0.0.1".to_owned()];
        names.extend_from_slice(hosts);
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        let key = KeyPair::generate()?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.issuer)?,
            key,
        })
    }

    pub fn pem(&self) -> String {
        self.certificate.pem()
    }

    pub fn key_pem(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// Settings for a client that trusts this authority alone.
    pub fn client_config(&self, identity: Option<&Identity>) -> Result<ClientConfig, PkiError> {
        with_identity(
            client_builder()?.with_root_certificates(self.roots()?),
            identity,
        )
    }

    /// Settings for a server that admits only clients whose certificates this authority signed.
    pub fn mutual_server_config(&self, identity: &Identity) -> Result<ServerConfig, PkiError> {
        let verifier =
            WebPkiClientVerifier::builder_with_provider(self.roots()?.into(), provider());
        let verifier = verifier
            .build()
            .map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(identity.chain(), identity.private_key())?)
    }

    fn roots(&self) -> Result<RootCertStore, PkiError> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.der().clone())?;
        Ok(roots)
    }
}

impl Identity {
    pub fn pem(&self) -> String {
        self.certificate.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    pub fn server_config(&self) -> Result<ServerConfig, PkiError> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        Ok(builder
            .with_no_client_auth()
            .with_single_cert(self.chain(), self.private_key())?)
    }

    fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.certificate.der().clone()]
    }

    fn private_key(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::Pkcs8(self.key.serialize_der().into())
    }
}

/// A bearer token that cannot be guessed.
pub(crate) fn token() -> Result<String, PkiError> {
    let mut bytes = [0; 16];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| PkiError::Random)?;
    Ok(hex::encode(bytes))
}
