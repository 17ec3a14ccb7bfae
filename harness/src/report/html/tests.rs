use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, LazyLock},
    time::Duration,
};

use proptest::prelude::*;
use regex::Regex;
use rstest::rstest;
use serde_json::{Value, json};

use super::{CheckPage, Part, RunPage, Unfinished, diff, mark::Tone, page::Page, steps, values};
use crate::{
    check::{NotChecked, Report},
    model::{KnownNoise, Minor, SecretValue},
    record::{
        Coverage, Detail, Extent, Finding, Judged, NamedRecords, OrderRecord, Outcome,
        OutcomeGroup, PointRecord, PointResult, ProgramLog, RaceRecord, RunRecord, Site, StepBody,
        StepRecord, SweepRecord,
    },
    report::Exit,
    scenario::{Problem, Scenario, verbs::FaultKind},
    suite::{Baseline, Failure, Job, JobReport, Status},
    testing::{scenario, seeded},
};

const TOKEN: &str = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIifQ.made-up";

fn plain_scenario() -> Arc<Scenario> {
    Arc::new(scenario("steps: [restart: {}]").unwrap())
}

fn step(name: &str, body: StepBody) -> StepRecord {
    StepRecord {
        name: Some(name.to_owned()),
        cluster: None,
        servers: Vec::new(),
        user: None,
        recording: None,
        asks_about_change: false,
        duration: Duration::ZERO,
        noise: KnownNoise::default(),
        body,
    }
}

fn printing(text: &str) -> StepRecord {
    let outcome = Outcome::new(text).with(Detail::Program {
        exit: Some(0),
        stdout: text.to_owned(),
        stderr: String::new(),
    });
    let draw = None;
    step(text, StepBody::Outcomes(vec![Judged { outcome, draw }]))
}

fn race(actors: [&str; 2], coverage: Coverage) -> StepRecord {
    let acting = |name: &str| NamedRecords {
        name: name.to_owned(),
        steps: vec![printing(name)],
    };
    let order = Arc::new(OrderRecord {
        moves: vec![
            format!("{}:get:pods/a", actors[1]),
            format!("{}:update:pods/a", actors[0]),
        ],
        actors: actors.map(acting).into(),
        ..OrderRecord::default()
    });
    let group = OutcomeGroup {
        orders: 1,
        first: order.clone(),
        shortest: order,
        left_out: BTreeSet::new(),
    };
    let race = RaceRecord {
        actors: actors.map(str::to_owned).into(),
        arms: Vec::new(),
        coverage: Some(coverage),
        bystanders: BTreeSet::new(),
        groups: vec![group],
    };
    step("race", StepBody::Race(race))
}

/// A whole sweep with one point.
fn sweep(text: &str, result: PointResult) -> SweepRecord {
    let finding = Finding {
        difference: vec![text.to_owned()],
        points: vec![text.to_owned()],
        needs_no_fault: false,
        is_seen_once: false,
        ignored_because: None,
    };
    let has_finding = result == PointResult::Finding(0);
    let point = PointRecord {
        name: text.to_owned(),
        fault: Some(FaultKind::StaleWatch),
        site: Site {
            step: 1,
            occasion: text.to_owned(),
            variant: Some(text.to_owned()),
        },
        is_steady: true,
        result,
        duration: Duration::ZERO,
    };
    SweepRecord {
        extent: Some(Extent::Complete),
        noise: vec![text.to_owned()],
        points: vec![point],
        findings: Vec::from_iter(has_finding.then_some(finding)),
        ..SweepRecord::default()
    }
}

fn swept(sweep: SweepRecord) -> StepRecord {
    step("sweep", StepBody::Sweep(Box::new(sweep)))
}

fn report(
    scenario: &Arc<Scenario>,
    minor: u16,
    status: Status,
    steps: Vec<StepRecord>,
) -> JobReport {
    let job = Job {
        scenario: scenario.clone(),
        minor: Some(Minor::new(minor)),
    };
    let record = RunRecord {
        steps,
        unmet: Vec::new(),
        is_complete: true,
        secrets: BTreeSet::new(),
        programs: Vec::new(),
    };
    JobReport {
        record: (!record.steps.is_empty()).then_some(record),
        ..JobReport::new(job, status)
    }
}

fn passed() -> Status {
    Status::Passed(PathBuf::new())
}

/// It has `text` wherever a failure can have a server's or a program's words.
fn failed(text: &str) -> Status {
    Status::Failed(Failure {
        unmet: vec![Problem::new(text).help(text)],
        baseline: Some(Baseline::Missing),
        programs: vec![ProgramLog {
            name: "operator".to_owned(),
            stdout: text.to_owned(),
            stderr: text.to_owned(),
            refusals: vec![text.to_owned()],
        }],
        transcript: String::new(),
        proposal: None,
    })
}

fn page_of(reports: &[JobReport], part: Part, exit: Exit) -> String {
    let page = RunPage {
        reports,
        orphans: &[],
        exit,
        elapsed: Duration::ZERO,
        part,
        next_command: &|_, _| "skewer run".to_owned(),
    };
    page.text()
}

fn page(reports: &[JobReport]) -> String {
    page_of(reports, Part::All, Exit::of(reports).unwrap_or(Exit::Usage))
}

fn check_page(report: &Report, exit: Exit) -> String {
    let page = CheckPage {
        report,
        minors: &[Minor::new(34)],
        exit,
        elapsed: Duration::ZERO,
    };
    page.text()
}

/// The first group of each match.
fn found(regex: &str, page: &str) -> Vec<String> {
    let regex = Regex::new(regex).unwrap();
    Vec::from_iter(regex.captures_iter(page).map(|it| it[1].to_owned()))
}

fn tone_of_verdict(page: &str) -> String {
    found(r#"<h1 class="(\w+)""#, page).concat()
}

/// Pages that have `text` wherever a user, a server or a program has a say.
fn pages_with(text: &str) -> String {
    let mut scenario = scenario("steps: [restart: {}]").unwrap();
    scenario.title = text.to_owned();
    scenario.report = Some(text.to_owned());
    let scenario = Arc::new(scenario);
    let arm = NamedRecords {
        name: text.to_owned(),
        steps: vec![race([text, "other"], Coverage::Complete)],
    };
    let steps = vec![
        printing(text),
        step(text, StepBody::Branch(vec![arm])),
        swept(sweep(text, PointResult::Finding(0))),
    ];
    let run = page(&[
        report(
            &scenario,
            30,
            Status::Updated(text.into()),
            vec![printing("")],
        ),
        report(&scenario, 31, failed(text), steps),
        report(&scenario, 32, Status::Broken(text.to_owned()), Vec::new()),
        report(&scenario, 33, Status::Skipped(text.to_owned()), Vec::new()),
    ]);
    let fields = json!({text: text});
    let entry = json!({
        "object": text, "status": text, "message": text, "fields": fields, "added": fields,
        "removed": fields, "changed": {text: format!("{text} → {text}")}, "owners": {text: [text]},
    });
    let write = Page {
        command: "run",
        verdict: Tone::Held.mark("Passed"),
        totals: Vec::new(),
        elapsed: None,
        content: steps::entry(entry.as_object().unwrap()),
    };
    [
        run,
        write.text(),
        check_page(&unfinished_check(text), Exit::Environment),
        Unfinished::Environment(text).text("run"),
        Unfinished::BadInput(&[Problem::new(text)]).text("run"),
    ]
    .concat()
}

fn unfinished_check(text: &str) -> Report {
    let gap = NotChecked {
        crd: text.to_owned(),
        what: text.to_owned(),
        reason: text.to_owned(),
    };
    Report {
        problems: vec![text.to_owned()],
        not_checked: [gap].into(),
        ..Report::default()
    }
}

static OWN_TAGS: LazyLock<BTreeSet<String>> = LazyLock::new(|| tags(&pages_with("plain")));

/// Each tag as it is written, with the one attribute that holds a user's words left empty.
fn tags(page: &str) -> BTreeSet<String> {
    let title = Regex::new(r#" title="[^"<>]*""#).unwrap();
    BTreeSet::from_iter(found("(<[^>]*>)", &title.replace_all(page, " title")))
}

#[rstest]
#[case("<script>alert(1)</script>", "&lt;script&gt;alert(1)&lt;/script&gt;")]
#[case("\" onmouseover=\"alert(1)", "&quot; onmouseover=&quot;alert(1)")]
#[case(
    "</pre></style><!-- &lt;",
    "&lt;/pre&gt;&lt;/style&gt;&lt;!-- &amp;lt;"
)]
#[case("javascript:alert(1)", "javascript:alert(1)")]
#[case("a\u{202e}b\0c", r"a\u{202e}b\u{0}c")]
fn a_hostile_text_is_shown_and_adds_no_markup(#[case] text: &str, #[case] shown: &str) {
    let pages = pages_with(text);
    assert!(pages.contains(&format!(r#"<p class="title">{shown}</p>"#)));
    assert_eq!(Vec::from_iter(tags(&pages).difference(&OWN_TAGS)), [""; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn no_text_adds_markup(text in r#"<(<|>|"|'|&|/|=| |\n|-|!|→|é|\x00|\x1b|img|script|src){0,12}"#) {
        let pages = pages_with(&text);
        prop_assert!(tags(&pages).is_subset(&OWN_TAGS), "{:?}", tags(&pages).difference(&OWN_TAGS));
        let is_hidden = |it: char| it.is_control() && it != '\n';
        prop_assert!(!pages.contains(is_hidden));
    }
}

#[test]
fn a_page_forbids_scripts_and_links_only_to_itself_and_the_source() {
    let pages = pages_with("https://example.com/1");
    assert!(pages.contains(r#"Content-Security-Policy" content="default-src 'none';"#));
    for loader in ["<script", " src=", "url(", "@import"] {
        assert!(!pages.contains(loader), "{loader}");
    }
    let ids = found(r#" id="([^"]*)""#, &pages);
    let mut others = BTreeSet::from_iter(found(r#" href="([^"]*)""#, &pages));
    others.retain(|link| !ids.iter().any(|id| *link == format!("#{id}")));
    assert_eq!(Vec::from_iter(others), ["data:,", "https://example.com/1"]);
}

#[rstest]
#[case::passed(passed(), "held", "held")]
#[case::failed(failed("no"), "failed", "failed")]
#[case::broken(Status::Broken("no etcd".into()), "broken", "broken")]
#[case::interrupted(Status::Interrupted, "broken", "absent")]
#[case::skipped(Status::Skipped("too old".into()), "partial", "absent")]
#[case::updated(Status::Updated(PathBuf::new()), "noted", "noted")]
#[case::not_compared(Status::Shown, "noted", "noted")]
fn only_a_pass_is_green(#[case] status: Status, #[case] verdict: &str, #[case] cell: &str) {
    let scenario = plain_scenario();
    let page = page(&[
        report(&scenario, 33, passed(), vec![printing("a")]),
        report(&scenario, 34, status, vec![printing("a")]),
    ]);
    assert_eq!(tone_of_verdict(&page), verdict);
    let cells = found(r#"<td><a [^>]*><span class="mark (\w+)""#, &page);
    assert_eq!(cells, ["held", cell]);
}

#[rstest]
#[case::all(Part::All, Exit::Held, "held")]
#[case::shard(Part::OneShard, Exit::Held, "partial")]
#[case::orphans(Part::All, Exit::Failed, "failed")]
#[case::clean_up(Part::All, Exit::Environment, "broken")]
fn passes_alone_make_no_run_green(#[case] part: Part, #[case] exit: Exit, #[case] tone: &str) {
    let reports = [report(&plain_scenario(), 34, passed(), vec![printing("a")])];
    assert_eq!(tone_of_verdict(&page_of(&reports, part, exit)), tone);
    assert_ne!(tone_of_verdict(&page_of(&[], part, exit)), "held");
}

#[rstest]
#[case::whole_race(race(["a", "b"], Coverage::Complete), "held")]
#[case::sampled_race(race(["a", "b"], Coverage::Sampled { budget: 1, seed: 1 }), "partial")]
#[case::whole_sweep(swept(sweep("a", PointResult::Recovered)), "held")]
#[case::not_reached(swept(sweep("a", PointResult::NotReached)), "partial")]
#[case::unconfirmed(swept(sweep("a", PointResult::Unconfirmed(Vec::new()))), "partial")]
#[case::shard(swept(SweepRecord { is_one_shard: true, ..sweep("a", PointResult::Recovered) }), "partial")]
fn a_pass_with_gaps_is_not_green(#[case] step: StepRecord, #[case] tone: &str) {
    let page = page(&[report(&plain_scenario(), 34, passed(), vec![step])]);
    assert_eq!(tone_of_verdict(&page), tone);
}

#[test]
fn a_check_is_green_only_if_all_was_checked() {
    let tone = |report: &Report, exit| tone_of_verdict(&check_page(report, exit));
    assert_eq!(tone(&Report::default(), Exit::Held), "held");
    assert_eq!(tone(&Report::default(), Exit::Environment), "broken");
    let mut report = unfinished_check("a");
    assert_eq!(tone(&report, Exit::Environment), "broken");
    report.problems.clear();
    assert_eq!(tone(&report, Exit::Held), "partial");
    assert!(!check_page(&report, Exit::Held).contains("mark held"));
}

#[rstest]
#[case::secret("q7Zr-made-up")]
#[case::token(TOKEN)]
#[case::own_mask("key-12345")]
fn what_a_transcript_masks_is_nowhere(#[case] hidden: &str) {
    let scenario = scenario("mask: [text: 'key-[0-9]+']\nsteps: [restart: {}]");
    let text = format!("before {hidden} after");
    let steps = vec![
        printing(&text),
        swept(sweep(&text, PointResult::Unconfirmed(vec![text.clone()]))),
    ];
    let mut report = report(&Arc::new(scenario.unwrap()), 34, failed(&text), steps);
    report.record.as_mut().unwrap().secrets = [SecretValue::of_bytes(b"q7Zr-made-up")].into();
    let page = page(&[report]);
    assert!(page.contains("help: before &lt;"), "{page}");
    assert!(!page.contains(hidden), "{page}");
}

#[rstest]
#[case::start_of_key("got -----BEGIN PRIVATE KEY-----\nMIImadeup\nAAAAmadeup…")]
#[case::start_in_json(r#"got "-----BEGIN PRIVATE KEY-----\nMIImadeup\nAAAAmadeup\…"#)]
#[case::end_of_key("timed out\nMIImadeup\nAAAAmadeup==\n-----END PRIVATE KEY-----")]
#[case::start_of_token("got eyJhbGciOiJSUzI1NiJ9.eyJmadeup…")]
fn a_key_or_token_that_a_message_cuts_is_hidden_too(#[case] message: &str) {
    let page = page(&[report(&plain_scenario(), 34, failed(message), Vec::new())]);
    assert!(!page.contains("madeup"), "{page}");
    assert!(page.contains("&lt;pem&gt;") || page.contains("&lt;token&gt;"));
}

#[test]
fn an_error_of_the_environment_has_no_token() {
    let broken = Status::Broken(TOKEN.to_owned());
    for page in [
        page(&[report(&plain_scenario(), 34, broken, Vec::new())]),
        Unfinished::Environment(TOKEN).text("run"),
    ] {
        assert!(page.contains("&lt;token&gt;") && !page.contains(TOKEN));
    }
}

#[test]
fn versions_that_read_alike_share_a_transcript_and_the_others_get_a_diff() {
    let scenario = plain_scenario();
    let at = |minor, text| report(&scenario, minor, passed(), vec![printing(text)]);
    let page = page(&[at(32, "old"), at(33, "old"), at(34, "new")]);
    let parts = found(r#"<summary><b>[^<]*</b> <span class="on">([^<]*)"#, &page);
    assert_eq!(parts, ["from 1.33 to 1.34", "on 1.32, 1.33", "on 1.34"]);
    assert!(page.contains("do: <mark>old</mark>") && page.contains("do: <mark>new</mark>"));
}

#[test]
fn a_request_is_in_its_actors_lane_though_one_name_begins_the_other() {
    let steps = vec![race(["a", "a:b"], Coverage::Complete)];
    let page = page(&[report(&plain_scenario(), 34, passed(), steps)]);
    let rows = found(r#"<tr>(<td>.*?)</tr>"#, &page);
    assert!(rows[0].starts_with("<td></td>") && rows[0].contains("<b>get</b>"));
    assert!(rows[1].ends_with("<td></td>") && rows[1].contains("<b>update</b>"));
}

#[rstest]
#[case(json!({"outcomes": 3}))]
#[case(json!({"outcomes": [{"orders": 3}]}))]
#[case(json!({"arms": {"a": 3}}))]
#[case(json!({"owners": [3]}))]
#[case(json!({"aKeyOfTheFuture": {"a": [3]}}))]
fn a_value_without_a_look_of_its_own_is_still_shown(#[case] entry: Value) {
    let markup = steps::entry(entry.as_object().unwrap()).into_string();
    assert!(markup.contains("<code>3</code>"), "{markup}");
}

#[test]
fn a_cut_says_how_much_is_missing() {
    let text = "€".repeat(10_000);
    assert!(values::bounded(&text).ends_with("€… (and 13617 more bytes)"));
    let side = |text| diff::Side { name: "a", text };
    let lines = "line\n".repeat(1500);
    let markup = diff::diff(side(""), side(&lines)).into_string();
    assert!(markup.contains("and 502 more lines"));
}
