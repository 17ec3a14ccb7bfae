apiVersion: skewer/v1
kind: Scenario
title: Reports pile up until etcd refuses every write
source: https://github.com/kyverno/kyverno/issues/8974
description: >
  etcd passes its quota and raises the NOSPACE alarm, which stays until it is disarmed. The API server
  still calls itself ready.
symptom: The whole cluster turns read-only with `database space exceeded`.
affects: Any cluster in which a controller stores more than etcd's quota
workaround: Raise the quota, or compact and defragment. Then disarm the alarm.
steps:
  - create: {manifest: &old {apiVersion: v1, kind: ConfigMap, metadata: {name: old-report}}}
  - fault: {controlPlane: etcdNoSpace}
  - create: {manifest: &new {apiVersion: v1, kind: ConfigMap, metadata: {name: new-report}}}
    expect: {code: 500, message: database space exceeded}
  - name: Reads work
    get: {manifest: *old}
  - name: So does a deletion, which etcd 3.4.16 refuses too
    delete: {manifest: *old}
  - name: But the alarm stays
    create: {manifest: *new}
    expect: {code: 500, message: database space exceeded}
  - name: And the server is ready
    request: {path: /readyz}
  - heal: {}
  - create: {manifest: *new}
