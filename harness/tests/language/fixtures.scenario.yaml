apiVersion: skewer/v1
kind: Scenario
title: Each fixture in each state
steps:
  - aggregatedApi: {name: gauges, group: gauges.example.com, version: v1, resources: [{name: dials, kind: Dial}], objects: dial.yaml}
  - get: {file: dial.yaml}
    expect: {object: {reading: 7}}
  - list: {apiVersion: gauges.example.com/v1, kind: Dial, namespace: other}
    expect: {count: 0}
  - &v3
    openapi: {version: v3, group: gauges.example.com}
    expect: {object: {usable: true}}
  - aggregatedApi: {name: gauges, corruption: danglingReference}
  - {<<: *v3, expect: {output: "Dial.spec refers to #/components/schemas/com.example.gauges.v1.DialSpec"}}
  - aggregatedApi: {name: gauges, corruption: truncatedJson}
  - {<<: *v3, expect: {output: cannot be decoded}}
  - aggregatedApi: {name: gauges, corruption: emptyResourceList}
  - discovery: {group: gauges.example.com}
    expect: {object: {legacy: {v1: []}, aggregated: {v1: {freshness: Current, resources: []}}}}
  - aggregatedApi: {name: gauges, corruption: null, discovery: dial-discovery.json}
  - discovery: {group: gauges.example.com}
    expect: {object: {aggregated: {v1: {resources: [knobs]}}}}
  - aggregatedApi: {name: gauges, state: untrusted, discovery: null}
  - get: {file: dial.yaml}
    expect: {code: 503, message: unknown authority}
  - aggregatedApi: {name: gauges, state: error, status: 502}
  - wait: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.gauges.example.com, condition: Available=False}
  - aggregatedApi: {name: gauges, state: up}
  - get: {file: dial.yaml}

  - apply: {file: timer-crd.yaml}
  - conversionWebhook:
      name: converter
      crd: timers.example.com
      showCalls: true
      rules:
        - from: v1
          to: v2
          edits:
            - {move: .spec.period, to: .spec.every.seconds}
            - {transform: .spec.every.seconds, replace: s$, type: number}
            - {drop: .spec.note}
        - from: v2
          to: v1
          edits:
            - {move: .spec.every.seconds, to: .spec.period}
            - {transform: .spec.period, replace: $, with: s}
            - {drop: .spec.every}
  - name: The conversion loses the note
    create: {manifest: &timer {apiVersion: example.com/v1, kind: Timer, metadata: {name: egg}, spec: {period: 30s, note: soft}}}
    expect: {object: {spec: {period: 30s}}, absent: .spec.note}
  - stored: {manifest: *timer}
    expect: {object: {spec: {every: {seconds: 30}}}}
  - patch: {manifest: *timer, apiVersion: example.com/v2, manager: tuner, merge: {spec: {every: {seconds: 45}}}}
  - conversionWebhook: {name: converter, state: untrusted}
  - get: {manifest: *timer}
    expect: {code: 500, message: unknown authority}

  - admissionWebhook:
      name: gate
      resources: configmaps
      operations: [CREATE, DELETE]
      timeoutSeconds: 1
      showCalls: true
      rules:
        - {when: {operation: DELETE}, deny: it stays, code: 403}
        - {when: {object: {data: {slow: "yes"}}}, delay: 5s}
        - {warn: noted, patch: [{op: add, path: /data, value: {added: "1"}}]}
  - create: {manifest: &note {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}}
    expect: {warning: noted, object: {data: {added: "1"}}}
  - delete: {manifest: *note}
    expect: {code: 403, message: it stays}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: slow}, data: {slow: "yes"}}}
    expect: {oneOf: &timeouts [{message: deadline exceeded}, {message: Client.Timeout}]}
  - admissionWebhook: {name: gate, state: hang}
  - delete: {manifest: *note}
    expect: {oneOf: *timeouts}
  - admissionWebhook: {name: gate, state: down}
  - delete: {manifest: *note}
    expect: {code: 500, message: connection refused}
  - admissionWebhook: {name: gate, failurePolicy: Ignore}
  - delete: {manifest: *note}

  - aggregatedApi: {name: gauges, state: hang}
  - get: {file: dial.yaml}
    expect: {code: 503}
