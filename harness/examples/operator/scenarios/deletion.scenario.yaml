apiVersion: skewer/v1
kind: Scenario
title: A deleted database's backup schedule goes too, even if the first tries fail
clusters: {main: {workloads: ready}}
steps:
  - include: install.yaml
  - apply: {file: database.yaml}
  - wait: {file: database.yaml, field: .status.ready, equals: true}
  - quiet: {}
    record: summary

  - fault: {match: {program: operator, verb: delete, resource: configmaps, times: 2}, status: 500}
  - delete: {file: database.yaml}
  - wait: {file: database.yaml, absent: true}
  - quiet: {}
  - list: {apiVersion: v1, kind: ConfigMap, namespace: operators}
    expect: {count: 0}
