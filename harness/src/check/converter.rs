//! Who converts for the CRDs that have a webhook.

use super::repro::ReproStep;
use crate::scenario::{
    Word,
    verbs::{ConversionWebhook, RealWebhook, State},
};

/// The fixture that every conversion webhook is pointed at.
pub(super) const CONVERTER: &str = "converter";

pub(crate) enum Converter {
    Nobody,
    Url {
        url: String,
        ca_file: Option<String>,
        real: RealWebhook,
    },
    Command(Vec<String>),
}

impl Converter {
    pub(super) fn is_given(&self) -> bool {
        !matches!(self, Self::Nobody)
    }

    pub(super) fn step(&self) -> ReproStep {
        let mut webhook = ConversionWebhook {
            name: CONVERTER.to_owned(),
            ..ConversionWebhook::default()
        };
        let name = match self {
            Self::Nobody => {
                webhook.state = State::Down;
                "The conversion webhook is a closed port"
            }
            Self::Url { url, ca_file, real } => {
                webhook.url = Some(url.clone());
                webhook.ca_file = ca_file.clone();
                webhook.real = Some(real.clone());
                "Use the real conversion webhook"
            }
            Self::Command(words) => {
                webhook.command = words.iter().cloned().map(Word).collect();
                "Start the real conversion webhook"
            }
        };
        ReproStep::new(name, webhook)
    }
}
