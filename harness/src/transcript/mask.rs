//! Replaces what differs between identical runs. What the scenario itself wrote is never noise.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::{Arc, LazyLock},
    time::{Duration, SystemTime},
};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Entry, order};
use crate::{
    model::{KnownNoise, Noise},
    scenario::Scenario,
    support::pattern,
};

/// Values that are noise unless the scenario's own files have them.
static VALUES: LazyLock<[(Regex, &str); 7]> = LazyLock::new(|| {
    [
        (r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}", "<uid>"),
        (r"(?:127\.0\.0\.1|localhost|\[::1\]):[0-9]{4,5}", "<address>"),
        (r"(?-u:\b)10\.(?:96|244)\.[0-9]{1,3}\.[0-9]{1,3}", "<ip>"),
        // Helm's ways to print the time.
        (r"[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9][0-9] [0-9]{2}:[0-9]{2}:[0-9]{2} [0-9]{4}", "<time>"),
        (
            r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?: [+-][0-9]{4}(?: UTC)?)?",
            "<time>",
        ),
        // A PEM file, in base64 and plain.
        (r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{20,}=*", "<pem>"),
        (r"-----BEGIN [A-Z ]+-----(?:[A-Za-z0-9+/=\r\n ]|\\n)+-----END [A-Z ]+-----", "<pem>"),
    ]
    .map(|(text, mask)| (pattern(text), mask))
});

/// Noise that is known by the words around it.
static PHRASES: LazyLock<[(Regex, &str); 11]> = LazyLock::new(|| {
    [
        (
            r#"((?:[rR]esourceVersion|resource version)\\*"?(?:: ?|=)\\*"?)[1-9][0-9]*"#,
            "$1<rv>",
        ),
        (r"(<rv> \(|<rv>, current: )[0-9]+", "$1<rv>"),
        (
            r"(?m)^([IWEF])[0-9]{4} [0-9:.]{15} +[0-9]+ [^ ]+:[0-9]+\] ",
            "$1] ",
        ),
        (
            r#"((?:createdAt|modifiedAt)\\*"?[:=] ?\\*"?)[0-9]{10}"#,
            "$1<time>",
        ),
        // `kubectl diff` names its folders at random.
        (r"(LIVE|MERGED)-[0-9]+", "$1"),
        (
            r#"((?:Server Version: |"gitVersion": ?"))v1\.[0-9]+\.[0-9]+[^"\s]*"#,
            "$1<version>",
        ),
        // A column in the one line of the merged OpenAPI document.
        (r"\[1,[0-9]+\] \$root", "[<position>] $$root"),
        (r"(kube-api-access-)[a-z0-9]{5}", "$1<generated>"),
        (
            r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+",
            "<token>",
        ),
        (r"containerd://[0-9a-f]{64}", "<container>"),
        // A node port in kubectl's table of Services.
        (r"([0-9]:)3[0-9]{4}(/(?:TCP|UDP|SCTP))", "$1<port>$2"),
    ]
    .map(|(text, mask)| (pattern(text), mask))
});

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2})(?:\.[0-9]+)?(?:Z|[+-][0-9]{2}:[0-9]{2})",
    )
});

/// Keys whose values the server or a client picks afresh each run.
const NOISY_KEYS: [(&str, &str); 6] = [
    ("resourceVersion", "<rv>"),
    ("lastTransitionTime", "<time>"),
    ("modifiedAt", "<time>"),
    ("createdAt", "<time>"),
    ("nodePort", "<port>"),
    ("healthCheckNodePort", "<port>"),
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Masks {
    /// What the scenario's files spell out.
    written: Arc<HashSet<String>>,
    /// One pass's folders, addresses and generated names, each with its mask.
    exact: BTreeMap<String, String>,
}

impl Masks {
    /// They know of no pass yet: see [`Self::knowing`].
    pub fn of(scenario: &Scenario) -> Self {
        let sources = scenario.sources();
        Self::sparing(sources.iter().map(|source| source.text.as_str()))
    }

    fn sparing<'a>(files: impl IntoIterator<Item = &'a str>) -> Self {
        static NUMBER_AFTER_KEY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:[nN]odePort|edAt)"?: *"?([0-9A-Za-z:.+-]+)"#));
        let mut written = HashSet::new();
        for text in files {
            let patterns = VALUES.iter().map(|(pattern, _)| pattern);
            for pattern in patterns.chain([&*TIMESTAMP]) {
                written.extend(pattern.find_iter(text).map(|it| it.as_str().to_owned()));
            }
            for found in NUMBER_AFTER_KEY.captures_iter(text) {
                written.insert(found[1].to_owned());
            }
        }
        Self {
            written: Arc::new(written),
            exact: BTreeMap::new(),
        }
    }

    /// The masks for a step or an order that ended with this much known.
    pub fn knowing(&self, noise: &KnownNoise) -> Self {
        let mut exact = BTreeMap::new();
        for noise in noise.to_vec() {
            let (text, mask) = match noise {
                Noise::TemporaryFolder(folder) => (folder, "<tmp>".to_owned()),
                // A folder as short as `/app` is more likely to be in a manifest than in a message.
                Noise::ScenarioFolder(it) if Path::new(&it).components().count() <= 2 => continue,
                Noise::ScenarioFolder(folder) => (folder, "<scenario>".to_owned()),
                // It is then masked as loopback is, so that back ends give the same transcript.
                Noise::Host(host) => (format!("{host}:"), "127.0.0.1:".to_owned()),
                Noise::GeneratedName { prefix, name } => (name, format!("{prefix}<generated>")),
            };
            exact.insert(text, mask);
        }
        Self {
            written: self.written.clone(),
            exact,
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // In reverse, a text comes before any that is its beginning.
        for (noise, mask) in self.exact.iter().rev() {
            if text.contains(noise) {
                text = text.replace(noise, mask);
            }
        }
        for (pattern, mask) in &*VALUES {
            let replace = |found: &Captures<'_>| self.unless_written(&found[0], mask);
            text = pattern.replace_all(&text, replace).into_owned();
        }
        let time = |found: &Captures<'_>| {
            if is_about_now(&found[1]) {
                self.unless_written(&found[0], "<time>")
            } else {
                found[0].to_owned()
            }
        };
        text = TIMESTAMP.replace_all(&text, time).into_owned();
        for (pattern, mask) in &*PHRASES {
            text = pattern.replace_all(&text, *mask).into_owned();
        }
        text
    }

    fn unless_written(&self, found: &str, mask: &str) -> String {
        if self.written.contains(found) {
            found.to_owned()
        } else {
            mask.to_owned()
        }
    }

    /// Masks a message or a program's output, and puts what comes in any order into one.
    pub fn output(&self, text: &str) -> String {
        // Ages first: they are found by their column, which other masks would shift.
        order::normalise(&self.text(&order::mask_ages(text)))
    }

    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| (self.text(key), self.value_of(key, value)))
                .collect(),
            other => other.clone(),
        }
    }

    /// Masks an entry's values, and leaves its own keys as they are.
    pub(super) fn values_of(&self, entry: &Entry) -> Entry {
        entry
            .iter()
            .map(|(key, value)| (key.clone(), self.value(value)))
            .collect()
    }

    fn value_of(&self, key: &str, value: &Value) -> Value {
        let scalar = match value {
            Value::String(text) if !text.is_empty() => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return self.value(value),
        };
        let mask = NOISY_KEYS
            .iter()
            .find(|(noisy, _)| *noisy == key && !self.written.contains(&scalar));
        mask.map_or_else(|| self.value(value), |(_, mask)| (*mask).into())
    }
}

/// A date far from today did not come from a clock, so it stays.
fn is_about_now(timestamp: &str) -> bool {
    let Ok(time) = humantime::parse_rfc3339_weak(timestamp) else {
        return false;
    };
    let distance = SystemTime::now()
        .duration_since(time)
        .unwrap_or_else(|ahead| ahead.duration());
    distance < Duration::from_secs(2 * 24 * 60 * 60)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::model::NoiseLog;

    const UID: &str = "0b0c8f3e-5d0a-4c59-9f0e-2f6f4f1f9a11";

    #[rstest]
    #[case("dial tcp 127.0.0.1:40123: refused", "dial tcp <address>: refused")]
    #[case(
        "too old resource version: 199 (201)",
        "too old resource version: <rv> (<rv>)"
    )]
    #[case(
        r#"{\"resourceVersion\":\"212\"}"#,
        r#"{\"resourceVersion\":\"<rv>\"}"#
    )]
    #[case("?resourceVersion=0", "?resourceVersion=0")]
    #[case("E1225 06:00:01.123456    4242 fieldmanager.go:155] boom", "E] boom")]
    #[case("LAST DEPLOYED: Fri Dec  5 06:00:00 2026", "LAST DEPLOYED: <time>")]
    #[case("expires 2001-02-03T04:05:06Z", "expires 2001-02-03T04:05:06Z")]
    #[case(
        "replicas: 3, port 8080, 110.96.0.1",
        "replicas: 3, port 8080, 110.96.0.1"
    )]
    fn noise_is_masked_and_the_rest_is_not(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(Masks::default().text(text), expected);
    }

    #[test]
    fn what_the_scenario_wrote_stays() {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let object = json!({"id": UID, "at": now, "nodePort": 30080, "day": "2020-01-01 00:00:00"});
        assert_eq!(
            Masks::default().value(&object),
            json!({"id": "<uid>", "at": "<time>", "nodePort": "<port>", "day": "<time>"})
        );
        assert_eq!(
            Masks::sparing([object.to_string().as_str()]).value(&object),
            object
        );
    }

    #[test]
    fn a_table_reads_the_same_whatever_its_widths() {
        let narrow =
            "NAME   CLUSTER-IP   PORT(S)        AGE\nweb    10.96.0.1    80:31234/TCP   7s";
        let wide =
            "NAME   CLUSTER-IP      PORT(S)        AGE\nweb    10.96.200.123   80:30001/TCP   2m5s";
        for table in [narrow, wide] {
            assert_eq!(
                Masks::default().output(table),
                "NAME  CLUSTER-IP  PORT(S)  AGE\nweb  <ip>  80:<port>/TCP  <age>"
            );
        }
    }

    #[test]
    fn only_generated_names_are_learnt() {
        let noise = NoiseLog::default();
        let too_early = noise.so_far();
        noise.learn_names_in(&json!({"items": [
            {"metadata": {"generateName": "note-", "name": "note-x7k2p"}},
            {"metadata": {"generateName": "note-", "name": "note-chosen"}},
        ]}));
        let masked = |known| {
            Masks::default()
                .knowing(&known)
                .text("note-x7k2p note-chosen")
        };
        assert_eq!(masked(noise.so_far()), "note-<generated> note-chosen");
        assert_eq!(masked(too_early), "note-x7k2p note-chosen");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn runs_that_differ_in_noise_read_the_same(
            uid in "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}",
            port in 1024..65535u32,
            version in 1..u32::MAX,
            age in 0..3600u64,
        ) {
            let time = humantime::format_rfc3339_micros(SystemTime::now() - Duration::from_secs(age));
            let text = format!("{uid} at {time} via localhost:{port} resourceVersion: \"{version}\"");
            prop_assert_eq!(Masks::default().output(&text), "<uid> at <time> via <address> resourceVersion: \"<rv>\"");
        }

        #[test]
        fn masking_twice_changes_nothing_more(text in "(\\PC{0,8}|127.0.0.1:4000|resourceVersion=7|\n|\\* |Warning: ){0,8}") {
            let once = Masks::default().output(&text);
            prop_assert_eq!(Masks::default().output(&once), once);
        }
    }
}
