apiVersion: skewer/v1
kind: Scenario
title: Release 2 takes over release 1's database, and keeps its password
clusters: {main: {workloads: ready}}
record: changes
steps:
  - helm: {args: [install, operator, ../chart, -n, operators, --create-namespace, --set, tag=1]}
  - route: {service: database-operator, namespace: operators, program: operator}
  - start:
      name: operator
      command: [operator, --release, 1, --listen, "127.0.0.1:$(SKEWER_PORT)", --cert-dir, $(SKEWER_CERT_DIR)]
    as: &account {serviceAccount: database-operator, namespace: operators}
  - apply: {file: database.yaml}
  - wait: {file: database.yaml, field: .status.ready, equals: true}
  - quiet: {}
  - get: &secret {apiVersion: v1, kind: Secret, name: shop}
    capture: {password: .data.password}

  - stop: {name: operator}
    expect: {exit: 0}
  - helm: {args: [upgrade, operator, ../chart, -n, operators, --reset-values, --wait]}
  - start:
      name: operator
      command: [operator, --release, 2, --listen, "127.0.0.1:$(SKEWER_PORT)", --cert-dir, $(SKEWER_CERT_DIR)]
    as: *account
  - wait: {file: database.yaml, field: .status.version, equals: "16.6"}
  - quiet: {}
  - name: The password is the same
    get: *secret
    expect:
      object: {data: {password: "${skewer.password}"}}
      assert: has(object.data.url)
