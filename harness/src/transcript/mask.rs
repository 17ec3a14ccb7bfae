//! Replaces what differs between identical runs. What the scenario itself wrote is never noise.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use regex::{Captures, Regex};
use serde_json::Value;

use super::order;
use crate::{model::Json, support::pattern};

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
    written: HashSet<String>,
    /// This run's folders, addresses and generated names.
    exact: BTreeMap<String, String>,
}

impl Masks {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a str>) -> Self {
        static NUMBER_AFTER_KEY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:[nN]odePort|edAt)"?: *"?([0-9A-Za-z:.+-]+)"#));
        let mut written = HashSet::new();
        for text in files {
            let patterns = VALUES
                .iter()
                .map(|(pattern, _)| pattern)
                .chain([&*TIMESTAMP]);
            written.extend(
                patterns
                    .flat_map(|pattern| pattern.find_iter(text))
                    .map(|found| found.as_str().to_owned()),
            );
            written.extend(
                NUMBER_AFTER_KEY
                    .captures_iter(text)
                    .map(|found| found[1].to_owned()),
            );
        }
        Self {
            written,
            exact: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, noise: impl Into<String>, mask: impl Into<String>) {
        self.exact.insert(noise.into(), mask.into());
    }

    /// Takes over what an earlier pass learnt.
    pub fn adopt(&mut self, earlier: &Self) {
        self.exact.extend(earlier.exact.clone());
    }

    /// Masks `host:port` as loopback addresses are, so that back ends give the same transcript.
    pub fn add_host(&mut self, host: &str) {
        self.add(format!("{host}:"), "127.0.0.1:");
    }

    /// Learns the names that the server generated, in an object or a list of them.
    pub fn learn(&mut self, object: &Value) {
        object["items"]
            .items()
            .iter()
            .for_each(|item| self.learn(item));
        self.learn_name(
            object["metadata"]["generateName"].text(),
            object["metadata"]["name"].text(),
        );
    }

    pub fn learn_name(&mut self, prefix: &str, name: &str) {
        // The server adds five characters, cutting the prefix if it must.
        let kept = name.len().checked_sub(5).and_then(|end| name.get(..end));
        if kept.is_some_and(|kept| {
            !kept.is_empty() && (kept == prefix || (name.len() == 63 && prefix.starts_with(kept)))
        }) {
            self.add(name, format!("{prefix}<generated>"));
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
        let unless_written = |found: &str, mask: &str| {
            if self.written.contains(found) {
                found
            } else {
                mask
            }
            .to_owned()
        };
        for (pattern, mask) in &*VALUES {
            text = pattern
                .replace_all(&text, |found: &Captures<'_>| {
                    unless_written(&found[0], mask)
                })
                .into_owned();
        }
        let time = |found: &Captures<'_>| {
            if is_about_now(&found[1]) {
                unless_written(&found[0], "<time>")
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
            Masks::new([object.to_string().as_str()]).value(&object),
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
        let mut masks = Masks::default();
        masks.learn(&json!({"items": [
            {"metadata": {"generateName": "note-", "name": "note-x7k2p"}},
            {"metadata": {"generateName": "note-", "name": "note-chosen"}},
        ]}));
        assert_eq!(
            masks.text("note-x7k2p note-chosen"),
            "note-<generated> note-chosen"
        );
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
