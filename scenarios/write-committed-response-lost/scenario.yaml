apiVersion: skewer/v1
kind: Scenario
title: The client's idea of a write differs from what was stored
source: https://github.com/kubevirt/kubevirtci/pull/489
description: >
  An error after the commit looks like an error before it, so a retry meets its own object or, with a
  generated name, makes a second one. Every fault here is injected, the etcdserver texts too.
symptom: >
  A create fails with `EOF` or `etcdserver: request timed out`, and its retry with `AlreadyExists`. With
  a generated name, kubectl prints one object and stores two.
affects: Any client that retries a create; kubectl on Kubernetes 1.29 to 1.34
workaround: >
  Give the object a fixed name and use server-side apply, which is safe to repeat.
steps:
  - name: The answer is lost
    fault: {name: lost, match: &first-create {verb: create, resource: configmaps, nth: 1}, afterCommit: true, drop: true}
  - kubectl: &create {args: [create, -f, named.yaml]}
    expect: {exit: 1, message: EOF, changed: true}
  - &rerun
    kubectl: *create
    expect: {exit: 1, message: AlreadyExists}
  - &clear
    delete: {file: named.yaml}

  - name: The answer is an error
    fault: &timeout {name: timeout, match: *first-create, afterCommit: true, status: 500, message: "etcdserver: request timed out"}
  - kubectl: *create
    expect: {exit: 1, message: "etcdserver: request timed out", changed: true}
  - *rerun
  - *clear

  - name: With Retry-After, kubectl retries by itself and meets its own object
    fault: {<<: *timeout, retryAfter: 1}
  - *rerun
  - *clear
  - name: "Fix: server-side apply survives the retry"
    fault: {<<: *timeout, retryAfter: 1, match: {verb: apply, nth: 1}}
  - kubectl: {args: [apply, --server-side, -f, named.yaml]}
  - *clear
  - name: With a generated name, it prints one name and stores two objects
    fault: {<<: *timeout, retryAfter: 1}
  - kubectl: {args: [create, -f, generated.yaml]}
  - list: {apiVersion: v1, kind: ConfigMap}
    expect: {count: 2}

  - name: Throttled twice, it gets through
    fault: &throttle {name: throttle, match: {verb: create, times: 2}, status: 429, message: slow down, retryAfter: 1}
  - kubectl: *create
  - *clear
  - name: Throttled for good, it gives up after eleven tries
    fault: {<<: *throttle, match: {verb: create}, retryAfter: 0}
  - &throttled
    kubectl: *create
    expect: {exit: 1, message: [TooManyRequests, slow down]}
  - name: Without the header, after one
    fault: {name: throttle, match: {verb: create}, status: 429, message: slow down}
  - *throttled
