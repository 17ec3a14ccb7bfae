apiVersion: skewer/v1
kind: Scenario
title: A compaction between two pages ends a list with 410
source: https://github.com/argoproj/argo-cd/issues/6113
description: >
  The continue token names a revision that etcd has discarded. The refusal carries a new token, for a
  client that can do without a consistent list.
symptom: On a large cluster a cache never finishes its first list, with `continue parameter is too old`.
affects: Clients that take longer over a paged list than etcd keeps its history
workaround: Read the pages before working on them, take larger ones, or list without pages after a 410.
steps:
  - create: {file: items.yaml}
    record: summary
  - list: {apiVersion: v1, kind: ConfigMap, limit: 1}
    capture: {next: .metadata.continue}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: d}}}
  - fault: {controlPlane: compactEtcd}
  - name: The second page is gone
    list: {apiVersion: v1, kind: ConfigMap, limit: 1, continue: "${skewer.next}"}
    expect: {code: 410, message: continue parameter is too old}
    capture: {rest: .metadata.continue}
  - name: The refusal's own token goes on in the present
    list: {apiVersion: v1, kind: ConfigMap, continue: "${skewer.rest}"}
    expect: {count: 3}
  - name: A list without pages works
    list: {apiVersion: v1, kind: ConfigMap}
    expect: {count: 4}
