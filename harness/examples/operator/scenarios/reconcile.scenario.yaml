apiVersion: skewer/v1
kind: Scenario
title: A database gets a password and servers, and can only grow
clusters: {main: {workloads: ready}}
steps:
  - include: install.yaml
  - apply: {file: database.yaml}
  - wait: {file: database.yaml, field: .status.ready, equals: true}
  - quiet: {}

  - name: Once it is ready, the operator leaves it alone
    quiet: {for: 2s}
    expect: {writes: 0}

  - name: The webhook refuses a smaller disk
    patch: {file: database.yaml, merge: {spec: {gigabytes: 5}}}
    expect: {code: 400, message: cannot shrink from 10 GB}

  - name: Servers that do not come up show in the status
    workload: {kind: StatefulSet, name: shop, state: pending}
  - wait: {file: database.yaml, field: .status.ready, equals: false}
  - quiet: {}
    expect: {writes: 1}
