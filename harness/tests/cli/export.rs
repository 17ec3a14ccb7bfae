//! `export`, `catalogue` and `completions`.

use std::{fs, process::Command};

use skewer::{Harness, Minor};

use crate::project::{Finished, Project, REPOSITORY};

#[tokio::test(flavor = "multi_thread")]
async fn an_exported_script_reproduces_the_first_report_with_kubectl_alone() {
    let project = Project::copying("ssa-version-bump");
    project
        .skewer("export scenarios/ssa-version-bump --out bug", 0)
        .said(&["left out `logs` on line"]);
    project
        .skewer("export scenarios/ssa-version-bump --out bug", 2)
        .said(&["bug is not empty"]);
    fs::remove_dir_all(project.path("scenarios")).unwrap();
    assert!(
        project
            .read("bug/report.md")
            .starts_with("# A version bump fails under server-side apply\n")
    );

    let kubectl = project.skewer("fetch --component kubectl", 0).stdout;
    let kubectl_folder = kubectl.trim().trim_end_matches("/kubectl");
    let mut script = Command::new(project.path("bug/repro.sh"));
    script
        .env("PATH", format!("{kubectl_folder}:/usr/bin:/bin"))
        .env_remove("KUBECONFIG");
    Finished::of(&mut script)
        .exited(1)
        .said(&["KUBECONFIG: set it"]);

    let harness = Harness::new().unwrap();
    let cluster = harness.start(Minor::new(34)).await.unwrap();
    project.write("kubeconfig", &cluster.kubeconfig());
    let ran = Finished::of(script.env("KUBECONFIG", project.path("kubeconfig"))).exited(0);
    let failure = ".spec.accessPolicy: field not declared in schema\n[exit 1]";
    assert_eq!(ran.stderr.matches(failure).count(), 4, "{}", ran.stderr);
    assert_eq!(ran.stderr.matches("[exit").count(), 4, "{}", ran.stderr);
    cluster.shut_down().await.unwrap();
}

#[test]
fn a_scenarios_text_stays_text_in_its_script() {
    let project = Project::with(concat!(
        r#"title: "two\ntouch lines"
steps:
- name: $(touch name) 'a' `touch b`
  exec: {command: [printf, '%s|', "$(touch c)", "it's"]}
- branch: {arms: {"a;b": [exec: {command: [cat], stdin: "$x"}], "#,
        "other: [fault: {match: {verb: get}, drop: true}]}}",
    ));
    project
        .skewer("export scenarios/one.scenario.yaml", 0)
        .said(&["left out `fault` on line 7"]);
    let ran = Finished::of(
        Command::new(project.path("one-export/repro.sh"))
            .arg("a;b")
            .env("KUBECONFIG", "none"),
    );
    assert_eq!(
        ran.exited(0).stdout,
        "\n# $(touch name) 'a' `touch b`\n$(touch c)|it's|$x"
    );
    assert_eq!(
        project.listing("one-export"),
        ["report.md", "repro.sh", "steps"]
    );
}

#[test]
fn the_catalogue_is_current_and_quotes_only_what_was_recorded() {
    let project = Project::new();
    let mut catalogue = project.command("catalogue --link-base ../");
    let page = Finished::of(catalogue.current_dir(REPOSITORY))
        .exited(0)
        .stdout;
    assert!(
        fs::read_to_string(format!("{REPOSITORY}/docs/catalogue.md")).unwrap() == page,
        "run `make catalogue`"
    );

    let snapshots: Vec<_> = fs::read_dir(format!("{REPOSITORY}/snapshots"))
        .unwrap()
        .flatten()
        .collect();
    for entry in page.split("\n## ").skip(1) {
        let fact = |label: &str| {
            let found = entry
                .lines()
                .find_map(|line| line.strip_prefix(&format!("- **{label}:** ")));
            found.unwrap_or_else(|| panic!("no {label} in: {entry}"))
        };
        // `fact` fails the test if the entry lacks the label.
        for label in ["Cause", "Affects", "Workaround", "Source"] {
            fact(label);
        }
        let link = fact("Scenario");
        let name = &link[1..link.find(']').unwrap()];
        let own = snapshots.iter().filter(|file| {
            file.file_name().to_string_lossy().split(['@', '.']).next() == Some(name)
        });
        let recorded: String = own
            .map(|file| fs::read_to_string(file.path()).unwrap())
            .collect();
        for quoted in fact("Symptom").split('`').skip(1).step_by(2) {
            assert!(recorded.contains(quoted), "{name}: {quoted}");
        }
    }
}

#[test]
fn bash_completes_a_flag() {
    let project = Project::new();
    project.write("completions", &project.skewer("completions bash", 0).stdout);
    let ask = ". ./completions; COMP_WORDS=(skewer run --sha); COMP_CWORD=2; \
        _skewer skewer --sha run; echo \"${COMPREPLY[@]}\"";
    let mut bash = Command::new("bash");
    bash.args(["-c", ask]).current_dir(project.path(""));
    assert_eq!(Finished::of(&mut bash).stdout, "--shard\n");
}
