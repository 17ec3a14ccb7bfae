apiVersion: skewer/v1
kind: Scenario
title: What the API server reaches at a Service
record: changes
steps:
  - apply: {file: services.yaml}
    record: none
  - name: Without a route it is refused at once
    create: &note {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, labels: {judge: me}}}}
    timeout: 5s
    expect: {code: 500, message: skewer has no route for the Service default/hooks}
  - name: So is any other machine
    create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, labels: {judge: elsewhere}}}}
    expect: {code: 500, message: skewer lets the API server reach only this machine}

  - admissionWebhook: {name: judge, rules: [{warn: judged}]}
  - route: {service: hooks, fixture: judge}
  - create: *note
    expect: {warning: judged}
  - name: The caBundle outlasts an update that drops it
    replace: {file: services.yaml}
    record: none
  - patch: {<<: *note, merge: {data: {a: b}}}
    expect: {warning: judged}
  - admissionWebhook: {name: judge, state: down}
  - patch: {<<: *note, merge: {data: {a: c}}}
    expect: {code: 500, message: connection refused}

  - conversionWebhook: {name: converter, rules: [{from: v1, to: v2, edits: [{set: .spec.converted, value: true}]}]}
  - route: {service: converter, fixture: converter}
  - create: {manifest: {apiVersion: example.com/v1, kind: Timer, metadata: {name: egg}}}
  - get: {apiVersion: example.com/v2, kind: Timer, name: egg}
    expect: {object: {spec: {converted: true}}}
