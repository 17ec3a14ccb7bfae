apiVersion: skewer/v1
kind: Scenario
title: Started programs, and what quiet records of them
steps:
  - start: &mirror {name: mirror, command: [sh, mirror.sh], tools: [kubectl]}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {mirror: me}}}}
  - wait: {apiVersion: v1, kind: Secret, labelSelector: copy=done}
    expect: {assert: "object.items.map(it, it.metadata.name) == ['a']"}
  - name: Its create and its label are one change
    quiet: {}
    expect: {writes: 1}

  - name: A fault for the program spares the steps
    fault: {match: {program: mirror, verb: create}, status: 503}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {mirror: me}}}}
  - wait: {program: mirror}
    expect: {exit: 1, message: {matches: "failed to create secret .*injected"}}
  - quiet: {}
    expect: {writes: 0}
  - heal:

  - name: Killed after a write, it is started again and goes on
    fault: {match: {program: mirror, verb: create, name: b, nth: 1}, afterCommit: true, signal: KILL}
  - start: {<<: *mirror, restart: true}
  - wait: {apiVersion: v1, kind: Secret, labelSelector: copy=done, count: 2}
  - quiet: {}

  - fault: {name: stale, match: {program: mirror, resource: configmaps}, holdEvents: true}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {mirror: me}}}}
  - quiet: {}
    expect: {writes: 0}
  - heal: {name: stale}
  - wait: {apiVersion: v1, kind: Secret, labelSelector: copy=done, count: 3}
  - quiet: {}
    record: changes
  - stop: {name: mirror}
    expect: {exit: 143}
