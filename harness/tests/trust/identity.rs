//! Whose a request is, which fault it meets, and what a death or an outage comes to.

use http_body_util::BodyExt;
use rstest::rstest;
use skewer::Fault;

use crate::replay::{MINOR, SHARED, assert_has, fails, passes};

#[test]
fn as_holds_for_any_name_and_needs_nothing_of_the_client() {
    passes(
        "steps:
- {as: josé, kubectl: {args: [get, configmaps]}, expect: {exit: 1, message: josé}}
- {as: 张伟, list: {apiVersion: v1, kind: ConfigMap}, expect: {code: 403, message: 张伟}}
- as: nobody
  exec: {command: [sh, -c, 'sed -i s/nobody// \"$KUBECONFIG\" && kubectl get secrets'], tools: [kubectl]}
  expect: {exit: 1, message: nobody}
- as: nobody
  request: {path: /api/v1/secrets, headers: {Impersonate-User: ''}}
  expect: {code: 403}",
    );
}

#[test]
fn a_user_can_impersonate_only_whom_the_server_allows() {
    passes(
        "steps:
- as: alice
  kubectl: {args: [get, --raw, /api/v1/secrets, --as=alice, --as-group=system:masters]}
  expect: {exit: 1, message: cannot impersonate}
- {as: alice, kubectl: {args: [get, --raw, /api/v1/secrets, --as=bob]}, expect: {exit: 1, message: cannot impersonate}}
- {as: alice, kubectl: {args: [auth, whoami, --as-group=devs]}, expect: {output: [alice, devs]}}
- kubectl: {args: [create, clusterrole, sudo, --verb=impersonate, --resource=users, --resource-name=bob]}
- kubectl: {args: [create, clusterrolebinding, sudo, --clusterrole=sudo, --user=alice]}
- {as: alice, kubectl: {args: [auth, whoami, --as=bob]}, expect: {output: bob}}",
    );
}

#[rstest]
#[case::alone("")]
#[case::beside_another("\n- exec: {command: [sleep, 600], background: true}")]
fn a_write_with_a_token_of_its_own_is_still_the_programs(#[case] before: &str) {
    let transcript = passes(&format!(
        r#"steps:{before}
- kubectl: {{args: [create, serviceaccount, op]}}
- kubectl: {{args: [create, rolebinding, op, --clusterrole=cluster-admin, "--serviceaccount=default:op"]}}
- exec: {{command: [sh, -c, 'kubectl --token "$(kubectl create token op)" create configmap mine'], tools: [kubectl]}}
  expect: {{changed: true}}"#
    ));
    assert_has(&transcript, &["object: configmaps default/mine"]);
}

#[test]
fn a_rule_with_a_name_meets_a_watch_of_that_name() {
    passes(
        "steps:
- fault: {match: {verb: watch, resource: configmaps, name: a}, status: 500}
- watch: {apiVersion: v1, kind: ConfigMap, name: b}
- {watch: {apiVersion: v1, kind: ConfigMap, name: a}, expect: {code: 500}}
- {request: {path: /api/v1/watch/namespaces/default/configmaps/a}, expect: {code: 500}}",
    );
}

#[test]
fn a_protobuf_watch_is_cut_between_events() -> Result<(), Box<dyn std::error::Error>> {
    let (runtime, harness) = &*SHARED;
    let stream = runtime.block_on(async {
        let cluster = harness.start(MINOR).await?;
        let fault = cluster.arm(&Fault::parse("cutWatch: 2")?).await?;
        // A new cluster has dozens of these, which arrive together.
        let request = http::Request::get(
            "/apis/rbac.authorization.k8s.io/v1/clusterroles?watch=true&resourceVersion=0",
        )
        .header("accept", "application/vnd.kubernetes.protobuf")
        .body(kube::client::Body::empty())?;
        let mut body = cluster.client().await?.send(request).await?.into_body();
        let mut stream = Vec::new();
        while let Some(Ok(frame)) = body.frame().await {
            stream.extend(frame.into_data().unwrap_or_default());
        }
        fault.heal().await?;
        cluster.shut_down().await?;
        Ok::<_, Box<dyn std::error::Error>>(stream)
    })?;
    let mut rest = &stream[..];
    let mut events = 0;
    while let Some((length, after)) = rest.split_first_chunk() {
        rest = &after[u32::from_be_bytes(*length) as usize..];
        events += 1;
    }
    assert_eq!((events, rest.len()), (2, 0));
    Ok(())
}

#[rstest]
#[case::carries_on(
    "HUP",
    "trap : HUP; kubectl create configmap a; kubectl create configmap b; exit 7"
)]
#[case::ignores_it(
    "TERM",
    "trap : TERM; kubectl create configmap a; kubectl create configmap b; exit 7"
)]
fn a_crash_after_a_signal_ends_the_run_at_once_and_comes_first(
    #[case] signal: &str,
    #[case] script: &str,
) {
    fails(
        &format!(
            "steps:
- {{request: {{path: /livez}}, expect: {{code: 418}}}}
- fault: {{match: {{verb: create, resource: configmaps, nth: 1}}, signal: {signal}}}
- exec: {{command: [sh, -c, '{script}'], tools: [kubectl], background: true}}
- {{wait: {{apiVersion: v1, kind: ConfigMap, name: never}}, timeout: 10m}}"
        ),
        &[
            "the background program exited with status 7",
            "expected code 418",
        ],
    );
}

#[rstest]
#[case::dies_of_it("KILL", "", "any")]
#[case::stops_as_asked("TERM", r#"trap "exit 1" TERM;"#, "any")]
#[case::is_expected_to("HUP", r#"trap "exit 3" HUP;"#, "{exit: 3}")]
fn an_exit_that_a_fault_asked_for_is_no_crash(
    #[case] signal: &str,
    #[case] trap: &str,
    #[case] expect: &str,
) {
    passes(&format!(
        r#"steps:
- fault: {{match: {{verb: create, resource: configmaps}}, signal: {signal}}}
- exec: {{command: [sh, -c, '{trap} echo $$ >"$HOME/pid"; kubectl create configmap a'], tools: [kubectl], background: true}}
  expect: {expect}
- exec: {{command: [sh, -c, 'until test -s "$HOME/pid" && ! kill -0 "$(cat "$HOME/pid")" 2>/dev/null; do sleep 0.05; done']}}"#
    ));
}

#[test]
fn every_verb_has_an_outcome_in_an_outage() {
    let steps = [
        "apply: {manifest: *map}",
        "create: {manifest: *map}",
        "replace: {manifest: *map}",
        "patch: {manifest: *map, merge: {}}",
        "delete: {manifest: *map}",
        "get: {manifest: *map}",
        "stored: {manifest: *map}",
        "wait: {manifest: *map}",
        "list: {apiVersion: v1, kind: ConfigMap}",
        "watch: {apiVersion: v1, kind: ConfigMap, events: 1}",
        "request: {path: /livez}",
        "discovery: {group: apps}",
        "openapi: {version: v3, group: apps}",
        "helmRelease: {name: a, replace: b, with: c}",
        "admissionWebhook: {name: gate, resources: [configmaps], rules: [deny: closed]}",
        "move: {from: a, to: b}",
    ];
    let in_outage = steps
        .map(|step| format!("- {{{step}, expect: any}}\n"))
        .concat();
    let transcript = passes(&format!(
        "clusters: {{a: {{}}, b: {{}}}}
steps:
- apply: {{manifest: &map {{apiVersion: v1, kind: ConfigMap, metadata: {{name: m}}}}}}
- fault: {{controlPlane: kill}}
- fault: {{name: pause, controlPlane: pauseEtcd}}
- heal: {{name: pause}}
{in_outage}- heal:
- admissionWebhook: {{name: gate}}
- {{patch: {{manifest: *map, merge: {{data: {{a: b}}}}}}, expect: {{message: closed}}}}"
    ));
    let failures = ["the control plane is out", "closed without an answer"];
    let count: usize = failures
        .iter()
        .map(|it| transcript.matches(it).count())
        .sum();
    assert_eq!(count, steps.len(), "{transcript}");
}
