apiVersion: skewer/v1
kind: Scenario
title: Without access to Secrets the operator does nothing, and it catches up once it has that
clusters: {main: {workloads: ready}}
steps:
  - include: install.yaml
  - patch:
      <<: &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: database-operator}
      json: [{op: replace, path: /rules/0/verbs, value: [create]}]
    record: changes
  - apply: {file: database.yaml}
  - quiet: {}
    expect: {output: cannot get resource "secrets", writes: 1}

  - patch: {<<: *role, json: [{op: replace, path: /rules/0/verbs, value: [get, create, patch]}]}
    record: changes
  - wait: {file: database.yaml, field: .status.ready, equals: true}
  - quiet: {}
    record: changes
