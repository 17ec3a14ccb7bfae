apiVersion: skewer/v1
kind: Scenario
title: A watch cannot resume across a control-plane upgrade
source: https://github.com/kubernetes/kubernetes/issues/35068
description: >
  A new server's watch cache begins at etcd's current revision, so an earlier resourceVersion is too
  old although nothing was compacted and no watched object changed.
symptom: >
  Each reconnect gets `200 OK` and then a single error event, 410 with `too old resource version`.
affects: Kubernetes 1.33 upgraded to 1.34, and 1.24 to 1.25
workaround: >
  On a 410, list again and watch from that list's resourceVersion.
clusters:
  main: {version: 1.33}
steps:
  - apply: {file: configmap.yaml}
  - list: &configmaps {apiVersion: v1, kind: ConfigMap}
    capture: {rv: .metadata.resourceVersion}
  - watch: &resume {<<: *configmaps, resourceVersion: "${skewer.rv}"}
    expect: {count: 0}
  - create: {manifest: {apiVersion: v1, kind: Secret, metadata: {name: unrelated}}}
  - upgrade: {to: 1.34}
  - name: The refusal comes inside a 200, each time the client reconnects
    repeat:
      times: 2
      steps:
        - watch: *resume
          expect: {code: 200, reason: Expired, message: too old resource version, object: {events: [{object: {code: 410}}]}}
  - name: etcd still has that revision
    list: {<<: *resume, resourceVersionMatch: Exact}
  - name: A version from the future times out as a list
    list: &future {<<: *configmaps, resourceVersion: 999999}
    expect: {code: 504, message: Too large resource version}
  - name: But as a watch it is silent
    watch: *future
    expect: {count: 0}
  - name: "Fix: list again, and watch from there"
    list: *configmaps
    capture: {rv: .metadata.resourceVersion}
  - patch: {file: configmap.yaml, merge: {metadata: {labels: {touched: "yes"}}}}
  - watch: {<<: *resume, events: 1}
    expect: {object: {events: [{type: MODIFIED}]}}
