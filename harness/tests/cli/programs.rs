//! What a failure says about started programs, and about noise.

use crate::project::Project;

#[test]
fn a_failure_shows_and_saves_the_output_and_the_refused_requests() {
    let project = Project::with(
        "steps:
- create: {manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: agent}}}
- start:
    name: agent
    command: [sh, -c, 'kubectl get secrets; echo gave up; exec sleep 600']
    tools: [kubectl]
    ready: {output: gave up}
  as: {serviceAccount: agent}
- get: {apiVersion: v1, kind: ConfigMap, name: result}",
    );
    project.skewer("run --logs logs", 1).said(&[
        "the end of the standard output of `agent`:\n  gave up",
        "requests of `agent` that were refused:\n  list secrets in default → 403",
    ]);
    let folder = format!("logs/{}", project.listing("logs")[0]);
    assert_eq!(
        project.read(&format!("{folder}/program-1.agent.stdout.log")),
        "gave up\n"
    );
    assert!(
        project
            .read(&format!("{folder}/program-1.agent.refused.log"))
            .contains("403")
    );
}

#[test]
fn the_mask_that_a_repeat_prints_makes_it_pass() {
    let project = Project::with("steps: [exec: {command: [sh, random.sh], tools: [kubectl]}]");
    project.write(
        "scenarios/random.sh",
        "random() { od -An -N8 -tx8 /dev/urandom | tr -d ' '; }
         kubectl create secret generic worker-$(random) --from-literal=password=$(random)
         kubectl create configmap settings --from-literal=seed=$(random) --from-literal=mode=fast
         echo session $(random)",
    );
    let stderr = project
        .skewer("run --update --repeat 2", 1)
        .said(&["run 2 differs from run 1"])
        .stderr;
    let (_, rest) = stderr.split_once("\nmask:\n").unwrap();
    let (masks, _) = rest.split_once("\n\n").unwrap();
    assert_eq!(masks.lines().count(), 4, "{masks}");

    project.write(
        "skewer.yaml",
        &format!("apiVersion: skewer/v1\nkind: Project\nmask:\n{masks}"),
    );
    project.skewer("run --update --repeat 3", 0);
    assert!(
        project
            .read("snapshots/one@1.34.snap")
            .contains(".data.mode: fast")
    );
}
