//! `skewer record`.

use std::{fs::File, process::Stdio};

use crate::project::{Finished, Project};

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: MODE}}";

fn record(project: &Project, script: &str, expected_exit: i32) -> Finished {
    project.write("repro.sh", script);
    project.skewer("record --out out -- bash repro.sh", expected_exit)
}

fn steps(project: &Project) -> Vec<serde_json::Value> {
    let text = project.read("out/scenario.yaml");
    let scenario: serde_json::Value = serde_yaml::from_str(&text).expect("a scenario");
    scenario["steps"].as_array().expect("steps").clone()
}

#[test]
fn calls_become_steps_with_their_input_as_it_was_and_their_failures() {
    let project = Project::new();
    project.write("a b.yaml", &SETTINGS.replace("MODE", "fast"));
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: c, version: 1.0.0}",
    );
    project.write("chart/templates/a.yaml", "{{ fail .Values.why }}");
    project.write("chart/.env", "a secret");
    let script = r#"
        apply() { kubectl apply --server-side "$@"; }
        apply -f 'a b.yaml' --field-manager=one
        sed -i.bak s/fast/safe/ 'a b.yaml'
        sleep 0.1; sleep 0.2
        apply -f 'a b.yaml' --field-manager=two
        echo "the script saw $?"
        kubectl get cm settings -o json | sed 's/fast/${skewer.text}/' | kubectl replace -f -
        helm install chart chart -f <(echo 'why: it is broken')
        kubectl create namespace other
        kubectl config set-context --current --namespace other
        kubectl create cm early --from-file=late.txt
        echo here >late.txt
        kubectl create cm late --from-file=late.txt
        secret='---\n{apiVersion: v1, kind: Secret, metadata: {name: %s}}\n'
        printf -- "$secret" 'a, namespace: default' b >two.yaml
        kubectl create -Rf two.yaml
        kubectl get secret b
        rm -r chart 'a b.yaml' late.txt
    "#;
    let recorded = record(&project, script, 0).said(&[
        "without uid and resourceVersion",
        "the copy of chart lacks 1 hidden or built file, such as .env",
        "`kubectl config set-context --current --namespace other` is not a step",
        "Wrote 10 calls into out; 3 of them failed",
        "REPLAYED",
        "skewer run out --update",
    ]);
    assert!(recorded.stdout.contains("the script saw 1"));

    let steps = steps(&project);
    assert_eq!(steps[1]["wait"]["for"], "300ms");
    assert_eq!(steps[2]["kubectl"]["args"][3], "step-3/a b.yaml");
    let conflict = r#"error: Apply failed with 1 conflict: conflict with "one": .data.mode"#;
    assert_eq!(steps[2]["expect"]["message"], conflict);
    assert!(steps[5]["expect"].to_string().contains("it is broken"));
    assert_eq!(steps[8]["kubectl"]["args"][4], "--namespace=other");
    assert_eq!(project.listing("out/chart"), ["Chart.yaml", "templates"]);
    assert_eq!(project.listing("tmp"), [""; 0]);

    project.write("out/step-3/a b.yaml", &SETTINGS.replace("MODE", "fast"));
    project
        .skewer("run out --update", 1)
        .said(&["expected exit status 1"]);
}

#[test]
fn what_was_not_captured_is_named_and_a_replay_that_needs_it_fails() {
    let project = Project::new();
    let fetched = project.skewer("fetch --component kubectl", 0);
    let kubectl = fetched.stdout.trim();
    let script = format!(
        r#"
        '{kubectl}' create cm past-the-shim
        kubectl get cm past-the-shim
        kubectl get cm --watch >watched &
        until [ -s watched ]; do :; done
        "#
    );
    record(&project, &script, 1).said(&[
        "`kubectl get cm --watch` is not a step: it did not end by itself",
        "no step makes this write of another client: create configmaps default/past-the-shim",
        "expected the step to succeed",
        "does not replay as it was recorded",
    ]);
    assert!(
        project
            .read("out/scenario.yaml")
            .contains("# Note: no step")
    );
    assert_eq!(project.listing("tmp"), [""; 0]);
}

#[test]
fn a_refused_call_fails_the_recording_and_files_that_came_meanwhile_stay() {
    let project = Project::new();
    let script = r#"
        cd out
        echo first >a.txt
        kubectl create cm a --from-file=a.txt
        echo second >a.txt
        kubectl get cm --kubeconfig elsewhere || echo "refused with $?"
        kubectl create cm b --from-literal=$'a=caf\xe9'
    "#;
    let recorded = record(&project, script, 1).said(&[
        "was refused: it is aimed at elsewhere",
        "an argument that is not UTF-8",
        "Wrote 1 call into out/scenario-",
        "lacks 2 calls that skewer refused",
    ]);
    assert!(recorded.stdout.contains("refused with 3"));
    assert_eq!(project.read("out/a.txt"), "second\n");
}

#[test]
fn without_a_command_it_records_a_shell() {
    let project = Project::new();
    project.write("typed", "kubectl delete namespace default\n");
    let typed = File::open(project.path("typed")).unwrap();
    Finished::of(project.command("record -o out").stdin(Stdio::from(typed))).exited(0);
    let message = steps(&project)[0]["expect"]["message"].to_string();
    assert!(message.contains("this namespace may not be deleted"));
}

#[test]
fn it_refuses_what_it_cannot_do_before_it_boots() {
    let project = Project::new();
    project.write("full/notes.txt", "mine");
    for (arguments, cause) in [
        ("--out full -- true", "full is not empty"),
        ("--out a@b -- true", "cannot name a scenario"),
        ("--out out -- no-such-program", "there is no program"),
        ("--out out --k8s 1.33,1.34 -- true", "takes one version"),
        ("--out out --cluster={controller} -- true", "`controllers`"),
    ] {
        project
            .skewer(&format!("record {arguments}"), 2)
            .said(&[cause]);
    }
    assert_eq!(project.listing(""), ["full", "tmp"]);
}
