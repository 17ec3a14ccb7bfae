//! What users are told about a bad scenario, and that the docs and the schema match the language.

use std::{fs, path::Path};

use rstest::rstest;
use serde_json::Value;

use super::{verbs::Action, *};
use crate::{model::Minor, testing::scenario};

const OBJECT: &str = "apiVersion: v1, kind: ConfigMap, name: a";

#[test]
fn a_typo_gets_file_line_caret_and_suggestion() {
    let problem = scenario("steps:\n  - apply: {file: a.yaml, dryrun: true}\n").unwrap_err();
    let expected = "\
error: unknown key `dryrun`
 --> test.scenario.yaml:4:27
  |
4 |   - apply: {file: a.yaml, dryrun: true}
  |                           ^^^^^^
  |
  = help: did you mean `dryRun`?";
    assert_eq!(problem.to_string(), expected);
}

#[rstest]
#[case("steps:\n- aply: {}", 4, "did you mean `apply`?")]
#[case("steps:\n- name: nothing", 4, "this step has no verb")]
#[case("steps:\n- restart:\n  upgrade: {to: 1.30}", 5, "this is its second")]
#[case(
    "steps:\n- get: {@}\n  expect:\n  - {kubernetes: '>=1.25'}\n  - {kubernetes: 1.33}",
    7,
    "would never be checked"
)]
#[case("steps:\n- get: {@}\n  expect: {object: {}}", 5, "nothing to check")]
#[case(
    "steps:\n- repeat: {times: 2, steps: [restart: ]}\n  expect: any",
    5,
    "no outcome of its own"
)]
#[case(
    "steps:\n- branch: {arms: {a: [restart: ]}}\n- restart:",
    5,
    "no step can follow a `branch`"
)]
#[case("steps:\n- fault: {match: {verb: get}}", 4, "this fault does nothing")]
#[case(
    "steps:\n- aggregatedApi: {name: a, state: down}",
    4,
    "`group` is missing"
)]
#[case("steps: []", 3, "at least one step")]
#[case("steps:\n- restart:\nsteps: []", 5, "duplicate")]
#[case(
    "steps:\n- get: {kind: Pod}",
    4,
    "all of `apiVersion`, `kind` and `name`"
)]
#[case("steps:\n- apply: {@}", 4, "expected `file` or `manifest`")]
#[case(
    "steps:\n- apply:\n    manifest:\n      apiVersion: v1\n      kind: Pod",
    6,
    "`metadata` is missing"
)]
#[case("steps:\n- get: {file: Cargo.tom}", 4, "did you mean `Cargo.toml`?")]
#[case("steps:\n- patch: {@}", 4, "merge, json, strategic")]
#[case(
    "steps:\n- get: {@}\n  expect:\n    code: teapot",
    6,
    "expected a whole number, found `teapot`"
)]
#[case(
    "steps:\n- get: {@}\n  expect: {exit: 1}",
    5,
    "this step has no `exit` to check"
)]
#[case("steps:\n- get: {@}\n  expect: {message: []}", 5, "nothing to check")]
#[case(
    "steps:\n- get: {@}\n  expect: [{code: 200}, {code: 404}]",
    5,
    "`kubernetes` is missing"
)]
#[case(
    "steps:\n- get: {@}\n  expect:\n    owners: {spec: a}",
    6,
    "`spec` is not a path"
)]
#[case("steps:\n- get: {@}\n  cluster: defualt", 5, "did you mean `default`?")]
#[case("steps:\n- get: {@}\n  timeout: soon", 5, "not a length of time")]
#[case(
    "steps:\n- get: {@}\n  capture: {uid: .metadata.uid}\n- exec: {command: ['${skewer.uuid}']}",
    6,
    "did you mean `uid`?"
)]
#[case("steps:\n- helm: {args: [], version: 2}", 4, "unknown value `2`")]
#[case("steps:\n- request: {path: '/a b'}", 4, "percent-encoded")]
#[case(
    "clusters:\n  a: {apiServerFlags: [--bind-address=0.0.0.0]}\nsteps: [restart: ]",
    4,
    "skewer sets `--bind-address`"
)]
fn mistakes_are_named_at_their_line(#[case] body: &str, #[case] line: usize, #[case] words: &str) {
    let problem = scenario(&body.replace('@', OBJECT)).unwrap_err();
    assert_eq!(
        problem.position().map(|(_, line)| line),
        Some(line),
        "{problem}"
    );
    assert!(problem.to_string().contains(words), "{problem}");
}

#[test]
fn unquoted_versions_and_arguments_keep_their_spelling() {
    let scenario =
        scenario("clusters: {a: {version: 1.30}}\nsteps: [kubectl: {args: [1.10, no, 007]}]")
            .unwrap();
    assert_eq!(scenario.clusters[0].spec.version, Some(Minor::new(30)));
    let Action::Kubectl(kubectl) = &scenario.steps[0].action else {
        panic!("not kubectl")
    };
    assert_eq!(
        kubectl.args,
        ["1.10", "no", "007"].map(|word| Word(word.to_owned()))
    );
}

fn objects_in(files: &[(&str, &str)]) -> Result<Vec<String>, Problem> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let scenario = scenario(&format!("steps: [apply: {{file: {:?}}}]", folder.path()))?;
    let Action::Apply(apply) = &scenario.steps[0].action else {
        panic!("not apply")
    };
    Ok(apply
        .objects
        .iter()
        .map(|object| object["metadata"]["name"].as_str().unwrap().to_owned())
        .collect())
}

fn named(name: &str) -> String {
    format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#)
}

#[test]
fn a_folder_gives_its_documents_and_lists_in_order() {
    let documents = format!(
        "\u{feff}---\r\n{}\r\n---\r\n---\r\n{}\r\n",
        named("a"),
        named("b")
    );
    let list = format!(
        r#"{{"apiVersion": "v1", "kind": "List", "items": [{}, {}]}}"#,
        named("c"),
        named("d")
    );
    let names = objects_in(&[
        ("2.json", &list),
        ("1.yaml", &documents),
        ("notes.txt", "{"),
    ])
    .unwrap();
    assert_eq!(names, ["a", "b", "c", "d"]);
}

#[test]
fn a_mistake_in_a_manifest_points_into_the_manifest() {
    let problem = objects_in(&[(
        "bad.yaml",
        &format!("{}\n---\napiVersion: v1\n", named("a")),
    )])
    .unwrap_err();
    let (path, line) = problem.position().unwrap();
    assert_eq!(
        (path.ends_with("bad.yaml"), line, problem.message()),
        (true, 3, "`kind` is missing")
    );
}

#[test]
fn a_bundle_of_fifty_megabytes_loads() {
    let property = |index| {
        format!(
            "  field{index}:\n    type: string\n    description: {}\n",
            "word ".repeat(100)
        )
    };
    let document = format!(
        "---\napiVersion: v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{}",
        (0..100).map(property).collect::<String>()
    );
    let copies = 50_000_000 / document.len() + 1;
    assert_eq!(
        objects_in(&[("bundle.yaml", &document.repeat(copies))])
            .unwrap()
            .len(),
        copies
    );
}

#[test]
fn the_reference_names_every_key_of_the_schema() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let manual: String = fs::read_dir(docs)
        .unwrap()
        .filter_map(|page| fs::read_to_string(page.unwrap().path()).ok())
        .collect();
    let schema = json_schema();
    let mut missing = Vec::new();
    let mut pending = vec![&schema];
    while let Some(value) = pending.pop() {
        for (key, _) in value["properties"].as_object().into_iter().flatten() {
            if !manual.contains(&format!("`{key}`")) && !manual.contains(&format!("{key}:")) {
                missing.push(key);
            }
        }
        match value {
            Value::Object(map) => pending.extend(map.values()),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    assert!(missing.is_empty(), "docs/ does not mention {missing:?}");
}
