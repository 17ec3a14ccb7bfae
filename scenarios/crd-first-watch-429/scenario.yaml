apiVersion: skewer/v1
kind: Scenario
title: A watch on a custom resource gets 429 while its cache is cold
source: https://github.com/operator-framework/java-operator-sdk/issues/2526
description: >
  The server fills a custom resource's watch cache on first use. Up to 1.30 a watch waits for that, and
  from 1.31 it is turned away. For a new CRD this is a race; a conversion webhook that is down keeps the
  cache cold, and so gives the same answer every time.
symptom: >
  A watch or a list without a limit, often the first after a CRD is installed, fails with
  `429 TooManyRequests` and `storage is (re)initializing`. A client that does not retry gives up.
affects: Kubernetes 1.31 and later
workaround: >
  Retry after the time in Retry-After. If the 429 lasts, repair what keeps the cache from filling: from
  1.33 the message names it, and before that `kubectl get` does.
steps:
  - apply: {file: crd.yaml}
  # The server starts the caches in order, so that of v1 would be ready in time.
  - name: The first request for the resource is a watch
    request: {method: GET, path: "/apis/example.com/v2/crates?watch=true&timeoutSeconds=1"}
    expect:
      - {kubernetes: "<=1.30", code: 200}
      - {kubernetes: ">=1.31", oneOf: [{code: 200}, {code: 429, message: &cold storage is (re)initializing}]}
  - name: "Workaround: watch again"
    watch: &crates {apiVersion: example.com/v2, kind: Crate}
    expect: {code: 200, count: 0}

  - apply: {file: crate.yaml}
  - conversionWebhook: {name: converter, crd: crates.example.com, state: down}
  - name: With v2 as the storage version, the cache needs the webhook to read the stored Crate
    patch:
      file: crd.yaml
      json:
        - {op: replace, path: /spec/versions/0/storage, value: false}
        - {op: replace, path: /spec/versions/1/storage, value: true}
  - name: From 1.31 a plain list is turned away too
    list: *crates
    expect: &turned-away
      - {kubernetes: "<=1.30", code: 500, message: &cause "conversion webhook for example.com/v1, Kind=Crate failed"}
      - &bare {kubernetes: 1.31..1.32, code: 429, message: *cold, not: {message: *cause}}
      - &explained {kubernetes: ">=1.33", code: 429, message: [*cold, *cause]}
  - name: So is a list from the cache, as an informer sends it
    list: &cached {<<: *crates, resourceVersion: "0"}
    expect: *turned-away
  - name: A list with a limit, as kubectl sends it, goes to etcd and gives the cause
    request: {method: GET, path: "/apis/example.com/v2/crates?limit=500"}
    expect: {code: 500, message: *cause}
  - request: {method: GET, path: "/apis/example.com/v2/crates?watch=true&timeoutSeconds=1"}
    expect:
      - {kubernetes: "<=1.30", code: 503, message: context deadline exceeded}
      - *bare
      - *explained
  - name: A get at v1 needs neither the cache nor the webhook
    get: {file: crate.yaml}
    expect: {code: 200}

  - name: "Fix: bring the webhook back"
    conversionWebhook: {name: converter, state: up}
  - list: *cached
    expect: {count: 1}
  - watch: {<<: *crates, events: 1}
    expect: {object: {events: [{type: ADDED}]}}
