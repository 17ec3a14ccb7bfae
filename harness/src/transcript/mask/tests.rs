//! What is masked, and what is not.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::*;
use k8s_openapi::jiff::Timestamp;
use proptest::prelude::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::model::{Noise, NoiseLog};

const UID: &str = "0b0c8f3e-5d0a-4c59-9f0e-2f6f4f1f9a11";
const JWT: &str = "eyJhbGciOiJSUzI1NiIsImtpZCI6ImEifQ.eyJzdWIiOiJzb21lb25lIn0.c2lnbmF0dXJl";

fn masks(files: &str, noise: impl IntoIterator<Item = Noise>) -> Masks {
    let log = NoiseLog::default();
    for noise in noise {
        log.add(noise);
    }
    let masks = Masks {
        spelled: Spelled::of([files.to_owned()]).into(),
        ..Masks::default()
    };
    masks.knowing(&log.so_far())
}

fn secret(plain: &str) -> Noise {
    Noise::Secret(SecretValue::of_bytes(plain.as_bytes()))
}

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
#[case("  Resource Version:  212", "  Resource Version:  <rv>")]
#[case(
    "the ResourceVersion in the precondition (205) does not match the ResourceVersion in record (206)",
    "the ResourceVersion in the precondition (<rv>) does not match the ResourceVersion in record (<rv>)"
)]
#[case("E1225 06:00:01.123456    4242 fieldmanager.go:155] boom", "E] boom")]
#[case("  - nodePort: 31234", "  - nodePort: <port>")]
#[case("NodePort:    <unset>  31234/TCP", "NodePort:    <unset>  <port>/TCP")]
#[case("HealthCheck NodePort:   31234", "HealthCheck NodePort:   <port>")]
#[case(
    "?continue=eyJ2IjoibWV0YS5rOHMuaW8vdjEiLCJydiI6MjA1fQ&a",
    "?continue=<continue>&a"
)]
#[case(
    r#""expirationTimestamp": "2999-01-01T00:00:00Z""#,
    r#""expirationTimestamp": "<time>""#
)]
#[case(r#"{"exp":4102444800}"#, r#"{"exp":<time>}"#)]
#[case("1 (5s ago)", "1 (<age> ago)")]
fn noise_is_masked(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(Masks::default().output(text), expected);
}

#[rstest]
fn what_only_looks_like_noise_stays(
    #[values(
        "?resourceVersion=0",
        "expires 2001-02-03T04:05:06Z, 2001-02-03 04:05:06",
        "Sat Feb  3 04:05:06 2001, Sat, 03 Feb 2001 04:05:06 +0000",
        "replicas: 3, port 8080, 110.96.0.1, size: 31234",
        "build-20010203 a.0123456789abcdef createdAt: 1000000000"
    )]
    text: &str,
) {
    assert_eq!(Masks::default().output(text), text);
}

#[rstest]
fn the_time_is_masked_however_it_is_printed(
    #[values(
        "%a %b %e %T %Y",
        "%a %b %e %T UTC %Y",
        "%a, %d %b %Y %T +0000",
        "%F %T.5 +0000 UTC",
        "%Y/%m/%d %T",
        "%FT%TZ"
    )]
    format: &str,
) {
    let now = Timestamp::try_from(SystemTime::now()).unwrap();
    assert_eq!(
        Masks::default().output(&now.strftime(format).to_string()),
        "<time>"
    );
}

#[test]
fn names_that_come_from_the_clock_are_masked() {
    let now = UNIX_EPOCH.elapsed().unwrap();
    let job = format!("nightly-{}", now.as_secs() / 60);
    let masks = masks("", [Noise::NamePrefix(format!("{job}-"))]);
    let event = format!("{job}-x7k2p.{:x}", now.as_nanos());
    assert_eq!(masks.output(&event), "nightly-<time>-<generated>.<time>");
}

#[test]
fn a_token_is_masked_in_base64_too() {
    let text = format!("{JWT} {}", BASE64_STANDARD.encode(JWT));
    assert_eq!(Masks::default().output(&text), "<token> <token>");
    assert_eq!(masks(JWT, []).output(&text), text);
}

#[test]
fn what_the_scenario_wrote_stays() {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let service = |id: &str, at: &str, port: Value, query: &str| {
        let spec = json!({"ports": [{"nodePort": port}], "id": id, "at": at, "query": query});
        json!({"kind": "Service", "metadata": {}, "spec": spec})
    };
    let written = service(UID, &now, 30080.into(), "resourceVersion=7");
    let masked = service("<uid>", "<time>", "<port>".into(), "resourceVersion=<rv>");
    assert_eq!(Masks::default().value(&written), masked);
    assert_eq!(masks(&written.to_string(), []).value(&written), written);
}

#[test]
fn a_key_is_noise_only_where_the_server_fills_it() {
    let own = json!({"resourceVersion": "7", "createdAt": "here", "nodePort": 30080, "lastTransitionTime": "soon"});
    let object = |version: &str| {
        let reference = json!({"kind": "Pod", "resourceVersion": version});
        json!({"kind": "Lamp", "metadata": {"resourceVersion": version}, "data": own, "about": reference})
    };
    assert_eq!(Masks::default().value(&object("7")), object("<rv>"));
    let after_capture = masks("", [Noise::ResourceVersion("7".into())]);
    assert_eq!(
        after_capture.value(&object("7"))["data"]["resourceVersion"],
        "<rv>"
    );
}

#[test]
fn keys_that_read_the_same_are_all_kept_in_one_order() {
    let expected = json!({"<ip>": "allow", "<ip> (2)": "deny"}).to_string();
    for (first, second) in [("allow", "deny"), ("deny", "allow")] {
        let map = json!({"10.96.0.1": first, "10.96.0.2": second});
        assert_eq!(Masks::default().value(&map).to_string(), expected);
    }
}

#[test]
fn a_table_reads_the_same_whatever_its_widths() {
    let narrow = "NAME   CLUSTER-IP   PORT(S)        AGE\nweb    10.96.0.1    80:31234/TCP   7s";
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
    noise.learn_from(&json!({"items": [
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

#[test]
fn a_prefix_gives_away_the_names_that_the_server_could_make_of_it() {
    let masks = masks("port: https", [Noise::NamePrefix("web-".into())]);
    assert_eq!(
        masks.output("pod/web-x7k2p web-3-x7k2p. web-admin web-https db-x7k2p"),
        "pod/web-<generated> web-3-<generated>. web-admin web-https db-x7k2p"
    );
}

#[rstest]
#[case("build-7", "on build-7, not build-70", "on <host>, not build-70")]
#[case("test", "test", "<host>")]
#[case("test", "a test of hostname=test", "a test of hostname=<host>")]
#[case("web", &format!("web web_{UID}"), "web <host>_<uid>")]
#[case("localhost", "localhost", "localhost")]
fn the_machines_name_is_masked_where_it_means_the_machine(
    #[case] machine: &str,
    #[case] text: &str,
    #[case] expected: &str,
) {
    let masks = masks("name: web", [Noise::MachineName(machine.into())]);
    assert_eq!(masks.output(text), expected);
}

#[test]
fn a_secret_reads_as_one_digest_in_every_form() {
    let masks = masks("", [secret("pa\"ssword")]);
    let base64 = BASE64_STANDARD.encode("pa\"ssword");
    let in_secret = masks.value(&json!({"kind": "Secret", "metadata": {}, "data": {"a": base64}}));
    let mask = in_secret["data"]["a"].as_str().unwrap();
    assert!(mask.starts_with("<secret "), "{mask}");
    let text = format!(r#"{base64} pa"ssword "pa\"ssword""#);
    assert_eq!(masks.output(&text), format!(r#"{mask} {mask} "{mask}""#));
}

#[test]
fn a_secret_is_hidden_where_go_escapes_it_or_a_message_cuts_it() {
    let masks = masks("", [secret("a&b<c>d and a good deal more")]).keeping(Kept::AllButSecrets);
    let text = r"a\u0026b\u003cc\u003ed and a good deal more, a&b<c>d and a go…";
    assert_eq!(masks.without_secrets(text), "<secret>, <secret>…");
}

#[test]
fn an_expiry_is_masked_but_a_date_that_a_person_wrote_is_not() {
    let text = "2999-01-01 04:05:06 +0000 UTC, 2999-01-01 00:00:00";
    assert_eq!(Masks::default().output(text), "<time>, 2999-01-01 00:00:00");
}

#[test]
fn a_secret_is_hidden_in_its_object_even_if_it_is_short_or_was_never_seen() {
    let object = |base64: &str| json!({"kind": "Secret", "metadata": {}, "data": {"a": base64}});
    let [one, two] = ["MQ==", "Mg=="].map(|it| Masks::default().value(&object(it)).to_string());
    assert!(one != two && !one.contains("MQ=="), "{one} {two}");
    assert_eq!(masks("pin: 1", []).value(&object("MQ==")), object("MQ=="));
}

#[test]
fn a_name_that_is_also_in_a_secret_stays() {
    let masks = masks(
        "helm install shop; {{ .Release.Name }}-db",
        ["shop-db", "default", "true"].map(secret),
    );
    assert_eq!(
        masks.output("default/shop-db: true"),
        "default/shop-db: true"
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
    fn masking_twice_changes_nothing_more(text in "(\\PC{0,8}|127.0.0.1:4000|resourceVersion=7|\n|\\* |Warning: | a-x7k2p | hunter22 ){0,8}") {
        let masks = masks("", [Noise::NamePrefix("a-".into()), secret("hunter22")]);
        let once = masks.output(&text);
        prop_assert_eq!(masks.output(&once), once);
    }

    #[test]
    fn no_secret_is_left_in_any_text(value in "[!-~]{8,30}", before in "\\PC{0,5}", after in "\\PC{0,5}") {
        let base64 = BASE64_STANDARD.encode(&value);
        let masked = masks("", [secret(&value)]).output(&format!("{before} {value} {base64} {after}"));
        prop_assert!(!masked.contains(&value) && !masked.contains(&base64), "{masked}");
    }
}
