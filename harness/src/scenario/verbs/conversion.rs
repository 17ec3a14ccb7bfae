//! `conversionWebhook`.

use std::num::NonZeroU16;

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{
    Edit, Export, Form, Keys, Plain, State, Traits, Verb, at_most_one_of, checks,
    edit::check_edits, fixture,
};
use crate::scenario::{
    context::Context,
    decode::{OneOrMany, Word},
    source::{Problem, Source},
    yaml::Node,
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ConversionWebhook {
    /// The fixture's name. A later step with the same name changes only the keys that it has.
    pub name: String,
    /// The default is `up`.
    #[serde(default)]
    pub state: State,
    /// The HTTP status for `state: error`. The default is 500.
    pub status: Option<u16>,
    /// The CRDs to point at it, by name.
    #[serde(default)]
    pub crd: OneOrMany<String>,
    /// What to do between two versions. With no rule for a pair, only `apiVersion` changes.
    #[serde(default)]
    pub rules: Vec<ConversionRule>,
    /// Hand each request on to the real webhook at this URL.
    pub url: Option<String>,
    /// With `url`, a PEM file with the authority that signed that webhook's certificate.
    pub ca_file: Option<String>,
    /// Start a real webhook with this program and its arguments, and hand each request on to it.
    #[serde(default)]
    pub command: Vec<Word>,
    /// With `command`, the port on loopback at which it listens. The default is its $SKEWER_PORT.
    pub port: Option<NonZeroU16>,
    /// `url` and `caFile`, read and checked.
    #[serde(skip)]
    pub real: Option<RealWebhook>,
    /// Show in each step what the webhook received.
    #[serde(default)]
    pub show_calls: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConversionRule {
    /// The version that objects arrive at, such as `v1beta1`.
    pub from: String,
    /// The version that they are wanted at.
    pub to: String,
    /// Only objects of this kind.
    pub kind: Option<String>,
    /// Changes to make, in order.
    pub edits: Vec<Edit>,
}

/// Where a webhook of the user's listens.
#[derive(Clone, Debug)]
pub(crate) struct RealWebhook {
    pub url: Url,
    /// The authorities to trust. With none, the system's are trusted.
    pub authorities: Vec<CertificateDer<'static>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RealWebhookError {
    #[error("`{0}` is not an http or https URL")]
    Url(String),
    #[error("the authority's file has no PEM certificate")]
    NoCertificate,
    #[error("the authority's file has a certificate that cannot be used: {0}")]
    BadCertificate(#[from] rustls::Error),
}

impl RealWebhook {
    /// Checks the keys that name a webhook of the user's, and reads `url` and `caFile`.
    pub(super) fn in_step(node: &Node, cx: &Context<'_>) -> Result<Option<Self>, Problem> {
        at_most_one_of(node, &["rules", "url", "command"])?;
        for (key, needed) in [("caFile", "url"), ("port", "command")] {
            if node.get(key).is_some() {
                node.require(needed)?;
            }
        }
        let Some(url) = node.get("url").filter(|url| !url.is_template()) else {
            return Ok(None);
        };
        let read = |file: String| Source::read(&cx.locate(&file, node.at("caFile").span)?);
        let authority = node.optional("caFile")?.map(read).transpose();
        let authority = authority.map_err(|problem| problem.or_at(node.at("caFile").span))?;
        let real = Self::new(
            &url.decode::<String>()?,
            authority.as_ref().map(|file| file.text.as_str()),
        );
        Ok(Some(real.map_err(|error| url.problem(error.to_string()))?))
    }
    pub fn new(url: &str, authority_pem: Option<&str>) -> Result<Self, RealWebhookError> {
        let url = match Url::parse(url) {
            Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => parsed,
            _ => return Err(RealWebhookError::Url(url.to_owned())),
        };
        let authorities = authority_pem.map(authorities_in).transpose()?;
        Ok(Self {
            url,
            authorities: authorities.unwrap_or_default(),
        })
    }
}

fn authorities_in(pem: &str) -> Result<Vec<CertificateDer<'static>>, RealWebhookError> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let certificates = parsed.unwrap_or_default();
    if certificates.is_empty() {
        return Err(RealWebhookError::NoCertificate);
    }
    for certificate in &certificates {
        RootCertStore::empty().add(certificate.clone())?;
    }
    Ok(certificates)
}

impl Plain for ConversionWebhook {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        check_edits(node)?;
        self.real = RealWebhook::in_step(node, cx)?;
        fixture::declare(&self.name, self.status, node, cx)
    }
}

impl ConversionRule {
    fn keys(&self) -> Keys {
        let edits: serde_json::Value = self.edits.iter().map(Edit::keys).collect();
        Keys::new()
            .value("from", &*self.from)
            .value("to", &*self.to)
            .text("kind", &self.kind)
            .value("edits", edits)
    }
}

impl Verb for ConversionWebhook {
    const FORM: Form = Form::Fixture;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        fixture::common_keys(&self.name, self.state, self.status)
            .list("crd", self.crd.0.clone())
            .list("rules", self.rules.iter().map(ConversionRule::keys))
            .text("url", &self.url)
            .text("caFile", &self.ca_file)
            .list("command", &self.command)
            .optional("port", self.port.map(u16::from))
            .flag("showCalls", self.show_calls)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
