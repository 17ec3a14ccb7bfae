//! The API server's way out.

use crate::replay::{assert_has, fails, passes};

const API_SERVICE: &str = "
- apply:
    manifest:
      - {apiVersion: v1, kind: Service, metadata: {name: metrics}, spec: {ports: [{port: 443}]}}
      - &api
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.dials.example.com}
        spec: {group: dials.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: metrics, namespace: default}}";

#[test]
fn an_api_service_is_available_only_while_its_route_leads_somewhere() {
    let transcript = passes(&format!(
        "steps:
- aggregatedApi: {{name: dials, group: dials.example.com, version: v1, resources: [{{name: dials, kind: Dial}}]}}
- delete: {{apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.dials.example.com}}
{API_SERVICE}
- {{request: &dials {{path: /apis/dials.example.com/v1/dials}}, expect: {{code: 503}}}}
- route: {{service: metrics, fixture: dials}}
- request: *dials
- get: {{manifest: *api}}
  record: none
  expect: {{assert: \"object.status.conditions[0].status == 'True'\"}}"
    ));
    assert_has(
        &transcript,
        &["serves:\n  - apiservices.apiregistration.k8s.io v1.dials.example.com"],
    );
}

#[test]
fn a_route_that_nothing_leads_to_fails() {
    fails(
        &format!(
            "steps:{API_SERVICE}\n- admissionWebhook: {{name: judge}}\n- route: {{service: metrcis, fixture: judge}}"
        ),
        &["nothing ever led to this Service"],
    );
}

#[test]
fn a_program_that_does_not_listen_where_its_route_leads_fails() {
    fails(
        &format!(
            "steps:{API_SERVICE}
- route: {{service: metrics, program: it}}
- start: {{name: it, command: [sh, -c, 'echo up; exec sleep 600'], ready: {{output: up}}}}
  timeout: 2s"
        ),
        &["wait until it listens"],
    );
}
