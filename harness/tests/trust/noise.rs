//! Ordinary steps read the same on every run.

use crate::replay::{assert_has, passes};

#[track_caller]
fn assert_stable(body: &str, masks: &[&str]) {
    let first = passes(body);
    assert_eq!(first, passes(body));
    assert_has(&first, masks);
}

#[test]
fn what_kubectl_prints_of_a_service() {
    assert_stable(
        "steps:
- apply: {manifest: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}}
- kubectl: {args: [get, services, -o, yaml]}
- kubectl: {args: [get, service, web, -o, 'jsonpath={.spec.ports[0].nodePort}']}
- kubectl: {args: [get, service, web, -o, 'custom-columns=A:.kind,B:.spec.ports[0].nodePort']}
- kubectl: {args: [get, service, web, -o, 'jsonpath={.metadata.resourceVersion}']}
- kubectl: {args: [describe, service, web]}
- kubectl: {args: [create, deployment, web, --image=a]}
- wait: {nextSecond: true}
- kubectl: {args: [describe, deployment, web]}",
        &["nodePort: <port>", "stdout: <port>", "<port>/TCP", "CreationTimestamp:      <time>"],
    );
}

#[test]
fn versions_in_messages_and_pages() {
    assert_stable(
        "steps:
- create: {manifest: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}
  capture: {rv: .metadata.resourceVersion}
- patch: {manifest: *map, merge: {data: {resourceVersion: '${skewer.rv}'}}}
- request: {method: DELETE, path: /api/v1/namespaces/default/configmaps/c, body: {preconditions: {resourceVersion: '${skewer.rv}'}}}
  expect: {code: 409}
- {request: {path: '/api/v1/namespaces?limit=1'}, capture: {next: .metadata.continue}}
- request: {path: '/api/v1/namespaces?limit=1&continue=${skewer.next}'}",
        &[".data.resourceVersion: <rv>", "in record (<rv>)", "continue=<continue>"],
    );
}

#[test]
fn generated_names_that_no_step_saw() {
    assert_stable(
        "steps:
- create: {manifest: {apiVersion: v1, kind: Pod, metadata: {generateName: p-}, spec: {containers: []}}}
  expect: {code: 422}
- create:
    manifest:
      - {apiVersion: v1, kind: ConfigMap, metadata: {generateName: n-}, data: {a: '1', b: '2'}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {generateName: n-}, data: {a: '1'}}
- kubectl: {args: [get, configmaps]}
- list: {apiVersion: v1, kind: ConfigMap}",
        &["Pod \"p-<generated>\"", "n-<generated>  1  <age>\n    n-<generated>  2  <age>"],
    );
}

#[test]
fn tokens_and_their_expiry() {
    assert_stable(
        "steps:
- apply: {manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}}
- wait: {nextSecond: true}
- request: {method: POST, path: /api/v1/namespaces/default/serviceaccounts/a/token, body: {spec: {expirationSeconds: 604800}}}
  capture: {token: .status.token}
- apply: {manifest: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {token: '${skewer.token}'}}}
- kubectl: {args: [get, secret, s, -o, yaml]}",
        &["expirationTimestamp: <time>", ".data.token: <token>"],
    );
}

#[test]
fn what_controllers_name_and_report() {
    assert_stable(
        "clusters: {main: {controllers: [deployment, replicaset]}}
steps:
- kubectl: {args: [create, deployment, web, --image=a, --replicas=2]}
- wait: {apiVersion: apps/v1, kind: Deployment, name: web, field: .status.replicas, equals: 2}
- kubectl: {args: [get, pods]}
- exec:
    command: [sh, -c, 'until test $(kubectl get events -o name | wc -l) = 3; do sleep 0.05; done']
    tools: [kubectl]
- list: {apiVersion: v1, kind: Event}",
        &["-<generated>  0/1  Pending", "default/web.<time>"],
    );
}

#[test]
fn the_machines_name() {
    let transcript = passes(
        "steps:
- exec: {command: [uname, -n]}
- kubectl: {args: [get, leases, -n, kube-system, -o, name]}",
    );
    assert_has(&transcript, &["stdout: <host>", "apiserver-<host>"]);
}

#[test]
fn the_digest_of_an_owned_object_does_not_have_its_owners_uid() {
    let scenario = "steps:
- create: {manifest: {apiVersion: v1, kind: Secret, metadata: {name: owner}}}
  capture: {uid: .metadata.uid}
- create:
    manifest:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: Secret, name: owner, uid: '${skewer.uid}'}]}
  record: changes
- list: {apiVersion: v1, kind: ConfigMap}";
    assert_eq!(passes(scenario), passes(scenario));
}
