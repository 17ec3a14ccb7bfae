//! Noise that only the run itself can know.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::{LazyLock, OnceLock},
};

use regex::{Captures, Regex};

use super::{SecretFinder, own, patterns::mask_where};
use crate::{
    model::{KnownNoise, Noise, SUFFIX_LENGTH, SecretValue},
    scenario::Spelled,
    support::pattern,
};

/// The server leaves vowels and the digits that look like them out of the names that it makes.
const SUFFIX_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";

#[derive(Debug, Default)]
pub(super) struct Learnt {
    /// Folders, addresses and generated names, each with its mask.
    exact: BTreeMap<String, String>,
    /// Each `generateName`, by as much of it as the server keeps.
    prefixes: BTreeMap<String, String>,
    machine: Option<String>,
    pub ports: BTreeSet<u64>,
    pub resource_versions: BTreeSet<String>,
    /// The values that each masked field has had, oldest first.
    masked_fields: BTreeMap<String, Vec<String>>,
    /// The same by value, with how many came before it.
    pub masked_values: BTreeMap<String, usize>,
    secrets: Vec<SecretValue>,
    /// Most masks are never asked to find one.
    secret_finder: OnceLock<SecretFinder>,
}

impl Learnt {
    pub fn of(known: &KnownNoise) -> Self {
        let mut learnt = Self::default();
        for noise in known.to_vec() {
            learnt.add(noise);
        }
        learnt
    }

    fn add(&mut self, noise: Noise) {
        let mut add_exact = |text, mask: &str| {
            self.exact.insert(text, mask.to_owned());
        };
        match noise {
            Noise::TemporaryFolder(folder) => add_exact(folder, "<tmp>"),
            // A folder as short as `/app` is more likely to be in a manifest than in a message.
            Noise::ScenarioFolder(it) if Path::new(&it).components().count() <= 2 => {}
            Noise::ScenarioFolder(folder) => add_exact(folder, "<scenario>"),
            // It is then masked as loopback is, so that back ends give the same transcript.
            Noise::Host(host) => add_exact(format!("{host}:"), "127.0.0.1:"),
            Noise::GeneratedName { prefix, name } => {
                add_exact(name, &format!("{prefix}<generated>"))
            }
            Noise::NamePrefix(prefix) => {
                self.prefixes
                    .insert(Noise::kept_of_prefix(&prefix).to_owned(), prefix);
            }
            // These mean something else wherever they stand.
            Noise::MachineName(name) if matches!(&*name, "" | "localhost" | "default") => {}
            Noise::MachineName(name) => self.machine = Some(name),
            Noise::Port(port) => {
                self.ports.insert(port);
            }
            Noise::ResourceVersion(version) => {
                self.resource_versions.insert(version);
            }
            Noise::Secret(value) => self.secrets.push(value),
            Noise::Masked { place, value } => {
                let plain = place
                    .starts_with("Secret ")
                    .then(|| SecretValue::of_base64(&value).plain)
                    .flatten();
                let values = self.masked_fields.entry(place).or_default();
                for form in plain.as_deref().into_iter().chain([value.as_str()]) {
                    // The greatest, so that the order of the objects makes no difference.
                    let earlier = self.masked_values.entry(form.to_owned()).or_default();
                    *earlier = values.len().max(*earlier);
                }
                values.push(value);
            }
        }
    }

    pub fn label_at(&self, place: &str, value: &str) -> String {
        let mut values = self.masked_fields.get(place).into_iter().flatten();
        own::label(values.position(|it| it == value).unwrap_or(0))
    }

    pub fn secrets(&self) -> &SecretFinder {
        self.secret_finder
            .get_or_init(|| SecretFinder::of(&self.secrets))
    }

    pub fn mask_names(&self, text: &str, spelled: &Spelled) -> String {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern("[a-z0-9][-a-z0-9.]{4,}[a-z0-9]"));
        let mut text = text.to_owned();
        // In reverse, a text comes before any that is its beginning.
        for (noise, mask) in self.exact.iter().rev() {
            if text.contains(noise) {
                text = text.replace(noise, mask);
            }
        }
        if self.prefixes.is_empty() {
            return text;
        }
        let mask = |found: &Captures<'_>| self.mask_suffix(&found[0], spelled);
        NAME.replace_all(&text, mask).into_owned()
    }

    /// An Event's name has more after a dot.
    fn mask_suffix(&self, word: &str, spelled: &Spelled) -> String {
        let dots = word.match_indices('.').map(|(index, _)| index);
        for end in dots.chain([word.len()]) {
            let (name, rest) = word.split_at(end);
            let (start, suffix) = name.split_at(end.saturating_sub(SUFFIX_LENGTH));
            // An indexed Job puts the index between its own name and the suffix.
            let unindexed = start
                .trim_end_matches('-')
                .trim_end_matches(|c: char| c.is_ascii_digit());
            let prefix = match self.prefixes.get(start) {
                Some(prefix) => prefix,
                None if self.prefixes.contains_key(unindexed) => start,
                None => continue,
            };
            if suffix.chars().all(|c| SUFFIX_ALPHABET.contains(c)) && !spelled.has_words_of(suffix)
            {
                return format!("{prefix}<generated>{rest}");
            }
        }
        word.to_owned()
    }

    pub fn mask_ports_and_host(&self, text: String, spelled: &Spelled) -> String {
        static PORT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:^|[\s:=,'"\[])([0-9]{5})(?-u:\b)"#));
        let is_learnt = |found: &str| {
            found.parse().is_ok_and(|port| self.ports.contains(&port)) && !spelled.has(found)
        };
        let text = mask_where(&PORT, text, "<port>", is_learnt);
        match &self.machine {
            Some(machine) if text.contains(machine) => mask_machine(&text, machine, spelled),
            _ => text,
        }
    }
}

/// A machine may be called `test` or `node`. Such a name is masked only where it stands alone, or
/// as a leader's or a host's name does.
fn mask_machine(text: &str, machine: &str, spelled: &Spelled) -> String {
    static SAYS_HOST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:[hH]ost(?:name)?|[iI]nstance|[iI]dentity)"?[:=] *"?$"#));
    const LOOK_BACK_BYTES: usize = 40;
    let is_a_word = machine.chars().all(char::is_alphabetic);
    let is_spelled = spelled.has(machine);
    let continues_a_name = |c: char| c.is_alphanumeric() || c == '-';
    let mut masked = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(machine) {
        let before = &text[text.floor_char_boundary(start.saturating_sub(LOOK_BACK_BYTES))..start];
        let after = &text[start + machine.len()..];
        let is_whole = !before.ends_with(continues_a_name) && !after.starts_with(continues_a_name);
        let is_a_host = !is_a_word || text.trim() == machine || SAYS_HOST.is_match(before);
        if is_whole && (after.starts_with("_<uid>") || (is_a_host && !is_spelled)) {
            masked += &text[done..start];
            masked += "<host>";
            done = start + machine.len();
        }
    }
    masked + &text[done..]
}
