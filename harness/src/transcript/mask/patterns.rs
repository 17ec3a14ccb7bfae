//! Noise that is known by its shape, or by the words around it.

use std::{borrow::Cow, sync::LazyLock};

use base64::prelude::*;
use regex::{Captures, Regex};

use super::{Source, clock};
use crate::{scenario::Spelled, support::pattern};

/// The first group of the expression is masked, or all of it if it has none.
struct Pattern {
    regex: Regex,
    mask: &'static str,
    test: Test,
}

/// What else makes a match noise.
#[derive(Clone, Copy)]
enum Test {
    Always,
    /// The scenario's files do not have it.
    Unspelled,
    /// Nor do they, and it passes this.
    UnspelledAnd(fn(&str) -> bool),
    /// Nor do they have what it decodes to, which passes this.
    Base64Of(fn(&str) -> bool),
    /// A small number is in the files by chance, so it counts only as a step's own version.
    ResourceVersion,
}

const JWT: &str = r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+";

static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    use Test::*;
    let table: [(&str, &str, Test); _] = [
        // skewer's egress is no part of what is tested. Its reason for a refusal follows.
        (
            r"proxy error from \S+ while dialing \S+, code 502: 502 ",
            "",
            Always,
        ),
        (
            r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}",
            "<uid>",
            Unspelled,
        ),
        (
            r"(?:127\.0\.0\.1|localhost|\[::1\]):[0-9]{4,5}",
            "<address>",
            Unspelled,
        ),
        (
            r"(?-u:\b)10\.(?:96|244)\.[0-9]{1,3}\.[0-9]{1,3}",
            "<ip>",
            Unspelled,
        ),
        (
            r"[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9][0-9] [0-9]{2}:[0-9]{2}:[0-9]{2} (?:UTC )?[0-9]{4}",
            "<time>",
            UnspelledAnd(clock::is_from_helm),
        ),
        (
            r"[A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} (?:[+-][0-9]{4}|GMT|UTC)",
            "<time>",
            UnspelledAnd(clock::is_near_http),
        ),
        (
            r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?: [+-][0-9]{4}(?: UTC)?)?",
            "<time>",
            UnspelledAnd(clock::is_from_go),
        ),
        (
            r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{20,}=*",
            "<pem>",
            Base64Of(|_| true),
        ),
        (
            r"-----BEGIN [A-Z ]+-----(?:[A-Za-z0-9+/=\r\n ]|\\n)+-----END [A-Z ]+-----",
            "<pem>",
            Unspelled,
        ),
        (
            r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[+-][0-9]{2}:[0-9]{2})",
            "<time>",
            UnspelledAnd(clock::is_near_rfc_3339),
        ),
        // A token may last for any time.
        (
            r#"expirationTimestamp\\*"?: ?\\*"?([0-9T:-]{19}Z)"#,
            "<time>",
            Unspelled,
        ),
        (
            r#""(?:exp|iat|nbf|warnafter)\\*": ?([0-9]{10})(?-u:\b)"#,
            "<time>",
            Unspelled,
        ),
        (
            r#"(?:[rR]esourceVersion|[rR]esource [vV]ersion)\\*"?(?:: *|=|%3D| )\\*"?([1-9][0-9]*)"#,
            "<rv>",
            ResourceVersion,
        ),
        (r"(?:<rv> \(|<rv>, current: )([0-9]+)", "<rv>", Always),
        (
            r"ResourceVersion in (?:the precondition|record|precondition|object meta)(?: \(|: )([0-9]+)",
            "<rv>",
            Always,
        ),
        (
            r"(?m)^[IWEF]([0-9]{4} [0-9:.]{15} +[0-9]+ [^ ]+:[0-9]+)\] ",
            "",
            Unspelled,
        ),
        (
            r#"(?:createdAt|modifiedAt)\\*"?[:=] ?\\*"?([0-9]{10})"#,
            "<time>",
            UnspelledAnd(clock::is_near_seconds),
        ),
        (
            r"\.([0-9a-f]{16})(?-u:\b)",
            "<time>",
            UnspelledAnd(clock::is_near_hex_nanoseconds),
        ),
        (
            r"[a-z0-9]-([0-9]{8})(?-u:\b)",
            "<time>",
            UnspelledAnd(clock::is_near_minutes),
        ),
        (r"\(lasts ((?:[0-9]+[smhd])+|<invalid>)\)", "<age>", Always),
        (r"[0-9] \(((?:[0-9]+[smhd])+) ago\)", "<age>", Always),
        // `kubectl diff` names its folders at random.
        (r"(?:LIVE|MERGED)(-[0-9]+)", "", Unspelled),
        (
            r#"(?:Server Version: |"gitVersion": ?")(v1\.[0-9]+\.[0-9]+[^"\s]*)"#,
            "<version>",
            Always,
        ),
        // A column in the one line of the merged OpenAPI document.
        (r"\[(1,[0-9]+)\] \$root", "<position>", Always),
        (r"kube-api-access-([a-z0-9]{5})", "<generated>", Unspelled),
        (JWT, "<token>", Unspelled),
        (r"ZXlK[A-Za-z0-9+/]{60,}=*", "<token>", Base64Of(is_jwt)),
        // They all start with their own API version.
        (
            r"eyJ2IjoibWV0YS5rOHMuaW8vdjEi[A-Za-z0-9_-]+",
            "<continue>",
            Unspelled,
        ),
        (r"containerd://[0-9a-f]{64}", "<container>", Unspelled),
        // An API server names its lease after a hash of its machine's name.
        (r"apiserver-([a-z2-7]{26})(?-u:\b)", "<host>", Unspelled),
        // Node ports, in kubectl's table of Services, in YAML and JSON, and in `describe`.
        (r"[0-9]:(3[0-9]{4})/(?:TCP|UDP|SCTP)", "<port>", Unspelled),
        (
            r#"[nN]odePort\\*"?: *(?:\S+ +)??(3[0-9]{4})(?-u:\b)"#,
            "<port>",
            Unspelled,
        ),
    ];
    let compile = |(text, mask, test)| Pattern {
        regex: pattern(text),
        mask,
        test,
    };
    table.into_iter().map(compile).collect()
});

fn is_jwt(text: &str) -> bool {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| pattern(JWT));
    WHOLE.is_match(text)
}

impl Test {
    fn is_noise(self, found: &str, spelled: &Spelled, source: Source) -> bool {
        match self {
            Self::Always => true,
            Self::Unspelled => !spelled.has(&found.replace("\\n", "\n")),
            Self::UnspelledAnd(test) => test(found) && !spelled.has(found),
            Self::Base64Of(test) => {
                let bytes = BASE64_STANDARD.decode(found).unwrap_or_default();
                let plain = String::from_utf8_lossy(&bytes);
                test(&plain) && !spelled.has(found) && (plain.is_empty() || !spelled.has(&plain))
            }
            Self::ResourceVersion => {
                source == Source::Output || !spelled.has_pair("resourceVersion", found)
            }
        }
    }
}

pub(super) fn mask(mut text: String, spelled: &Spelled, source: Source) -> String {
    for Pattern { regex, mask, test } in &*PATTERNS {
        let is_noise = |found: &str| test.is_noise(found, spelled, source);
        text = mask_where(regex, text, mask, is_noise);
    }
    text
}

/// Replaces the first group of each match, or all of it, if that is noise.
pub(super) fn mask_where(
    regex: &Regex,
    text: String,
    mask: &str,
    is_noise: impl Fn(&str) -> bool,
) -> String {
    let replace = |found: &Captures<'_>| {
        let whole = found.get_match();
        let part = found.get(1).unwrap_or(whole);
        if !is_noise(part.as_str()) {
            return whole.as_str().to_owned();
        }
        let before = &text[whole.start()..part.start()];
        format!("{before}{mask}{}", &text[part.end()..whole.end()])
    };
    match regex.replace_all(&text, replace) {
        Cow::Owned(masked) => masked,
        Cow::Borrowed(_) => text,
    }
}
