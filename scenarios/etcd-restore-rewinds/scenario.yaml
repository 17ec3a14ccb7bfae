apiVersion: skewer/v1
kind: Scenario
title: After a restore of etcd, watchers miss changes in silence
source: https://github.com/kubernetes/kubernetes/issues/107457
description: >
  A restore takes etcd's revisions back. A watch from a revision in the future is accepted, and waits.
symptom: Controllers act on old state for hours, with no error.
affects: Every client that watches across a restore
workaround: Restart the API servers and every controller, or restore with `etcdutl`'s `--bump-revision`.
steps:
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: early}}}
  - backup: {name: night}
  - create: {manifest: &late {apiVersion: v1, kind: ConfigMap, metadata: {name: late}}}
  - name: A day's writes
    record: none
    repeat:
      times: 100
      steps:
        - patch: {manifest: *late, merge: {data: {busy: "yes"}}}
        - patch: {manifest: *late, merge: {data: null}}
  - name: A controller has seen the latest revision
    watch: &maps {apiVersion: v1, kind: ConfigMap, events: 2}
    capture: {seen: ".events[1].object.metadata.resourceVersion"}
  - restore: {name: night}
  - name: The server's cache still has what is gone
    list: {apiVersion: v1, kind: ConfigMap, resourceVersion: "0"}
    expect: {count: 2}
  - name: etcd does not
    stored: {manifest: *late}
    expect: {message: no such object}
  - restart: {}
  - list: {apiVersion: v1, kind: ConfigMap}
    expect: {count: 1}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: fresh}}}
  - name: The controller's watch is accepted, and misses it
    watch: {apiVersion: v1, kind: ConfigMap, resourceVersion: "${skewer.seen}", for: 1s}
    expect: {code: 200, count: 0}
