# Every key of every verb, spelled as skewer writes it. It is read and written back, but never run.
apiVersion: skewer/v1
kind: Scenario
clusters: {a: , b: {servers: [one, two]}}
steps:
  - name: With every key of a step
    apply: {file: object.yaml, apiVersion: v2, namespace: n, manager: m, force: true, dryRun: true, subresource: status}
    cluster: b
    server: [two, one]
    as: jo
    timeout: 3s
    settle: false
    record: changes
    expect:
      code: 200
      reason: Invalid
      message: [one, {matches: t.o}]
      warning: one
      object: {data: {a: b}}
      assert: has(object.data)
      absent: [.spec]
      managers: [m]
      owners: {.data.a: [m]}
      changed: true
      not: {code: 404}
      oneOf: [{code: 200}, {code: 201}]
    capture: {uid: .metadata.uid}
  - create: {manifest: {apiVersion: v1, kind: Pod, metadata: {name: p}}, manager: m, dryRun: true}
    expect: [{kubernetes: ">=1.30", code: 201}, {kubernetes: "<1.30", code: 422}]
  - replace: {file: object.yaml, manager: m, dryRun: true, subresource: status}
    expect: any
  - patch: {apiVersion: v1, kind: Pod, name: p, namespace: n, merge: {a: null}, manager: m, dryRun: true, subresource: status}
  - patch: {file: object.yaml, json: [{op: remove, path: /a}]}
  - patch: {file: object.yaml, strategic: {a: b}}
  - delete: {file: object.yaml, manager: m, dryRun: true, propagation: Orphan}
  - get: {file: object.yaml, subresource: scale}
  - list: {apiVersion: v1, kind: Pod, namespace: n, labelSelector: a=b, fieldSelector: c=d, resourceVersion: "1", resourceVersionMatch: Exact, limit: 2, continue: token}
    expect: {count: 1}
  - watch: {apiVersion: v1, kind: Pod, name: p, namespace: n, labelSelector: a=b, resourceVersion: "1", events: 2, for: 1s}
  - request: {method: PUT, path: /a, headers: {Accept: text/plain}, body: {a: b}}
  - discovery: {group: apps}
  - openapi: {version: v3, encoding: protobuf, group: apps/v1, definitions: [a]}
  - stored: {file: object.yaml}
  - logs: {match: [a]}
  - wait: {file: object.yaml, condition: Ready=False}
  - wait: {file: object.yaml, field: .data.a, equals: b}
  - wait: {file: object.yaml, absent: true}
  - wait: {nextSecond: true}
  - wait: {apiVersion: v1, kind: Pod, labelSelector: a=b, fieldSelector: c=d, count: 2}
  - wait: {for: 2s}
  - kubectl: {args: [get, "1.10"], version: "1.30", stdin: text, keepCache: true}
    expect: {exit: 1, output: text}
    capture: {said: stdout}
  - helm: {args: [list], version: 3, stdin: text}
  - helmRelease: {name: r, namespace: n, replace: a, with: b}
  - exec: {command: [sh], env: {A: b}, tools: [kubectl, helm4], stdin: text}
  - exec: {command: [sh], background: true}
  - start: {name: one, command: [sh], env: {A: b}, tools: [kubectl], stdin: text, ready: {output: up}, restart: true}
  - start: {name: two, command: [sh], ready: {listening: true}}
  - quiet: {for: 2s}
    expect: {writes: 0}
  - stop: {name: two, signal: INT}
  - wait: {program: two}
  - workload: {kind: Job, name: hook-*, namespace: n, state: failed}
  - upgrade: {to: "1.34", apiServerFlags: {a: b, c: {file: authority.pem}, d: null}, featureGates: {A: true, B: null}}
    expect: {ready: false}
  - restart: {apiServerFlags: {a: b}, featureGates: {A: false}}
  - backup: {name: night}
  - restore: {name: night}
  - load: {name: noise, concurrency: 2, create: {file: object.yaml}}
  - load: {concurrency: 2, request: {path: /a}}
  - aggregatedApi:
      name: api
      state: error
      status: 503
      group: example.com
      version: v1
      resources: [{name: dials, kind: ConfigMap, namespaced: false}]
      objects: object.yaml
      discovery: document.json
      openapiV2: document.json
      openapiV3: document.json
      corruption: truncatedJson
  - conversionWebhook:
      name: rules
      state: error
      status: 500
      crd: [dials.example.com]
      showCalls: true
      rules:
        - from: v1
          to: v2
          kind: Dial
          edits:
            - {move: .spec.a, to: .spec.b}
            - {set: .spec.c, value: 1}
            - {append: .spec.d, value: 1}
            - {drop: .spec.e}
            - {transform: .spec.f, replace: a, with: b, type: number}
  - conversionWebhook: {name: remote, url: "https://127.0.0.1:1", caFile: authority.pem}
  - conversionWebhook: {name: local, command: [convert], port: 9443}
  - admissionWebhook: {name: there, url: "https://127.0.0.1:1", caFile: authority.pem}
  - admissionWebhook: {name: here, command: [admit], port: 9443, path: /validate}
  - route: {service: s, namespace: n, program: one, port: 9443, ownCertificate: true}
  - route: {service: s, fixture: here}
  - admissionWebhook:
      name: admit
      state: error
      status: 500
      resources: [configmaps]
      operations: [DELETE]
      mutating: true
      failurePolicy: Ignore
      timeoutSeconds: 2
      showCalls: true
      rules:
        - when: {operation: [CREATE], dryRun: false, object: {a: b}, absent: [.spec]}
          deny: never
          code: 403
          warn: [careful]
          delay: 1s
        - patch: [{op: remove, path: /a}]
        - edits: [{drop: .spec.e}]
  - fault:
      name: refused
      match: {verb: [get], resource: pods, name: p, namespace: n, manager: m, program: one, user: jo, nth: 2, times: 3}
      status: 429
      message: later
      reason: TooManyRequests
      retryAfter: 1
      delay: 1s
  - fault: {match: {path: /apis}, drop: true, afterCommit: true}
  - fault: {signal: KILL}
  - fault: {cutWatch: 1}
  - fault: {holdEvents: true}
  - fault: {rotateToken: one}
  - fault: {controlPlane: pauseEtcd}
  - heal: {name: refused}
  - controller:
      manager: m
      file: object.yaml
      watch: {apiVersion: v1, kind: Pod, name: p}
      force: true
      subresource: status
  - controller: {manager: other, file: object.yaml, method: update}
  - controller: {manager: m, stop: true}
  - move:
      from: a
      to: b
      namespace: n
      crds: [dials.example.com]
      gate: {crd: dials.example.com, accept: [v1]}
      pause: {kind: Dial, version: v1}
      dryRun: true
  - repeat: {times: 2, steps: [restart: {}]}
  - branch:
      arms:
        calm: [restart: {}]
        swept:
          - sweep:
              program: one
              patience: 10s
              faults: [crash, timeTravel]
              hold: 2s
              maxPoints: 5
              seed: 7
              parallel: 1
              only: a point
              ignore: [{fault: crash, point: pods, difference: [is missing], reason: known}]
              steps: [delete: {file: object.yaml}]
              then: [get: {file: object.yaml}]
            expect: {findings: 1}
        racing:
          - race:
              actors: {one: [get: {file: object.yaml}], two: [delete: {file: object.yaml}], three: {program: one, for: 2s}}
              then: [get: {file: object.yaml}]
              maxOrders: 5
              seed: 7
              allowDeadlock: true
            expect: {outcomes: 2, always: {code: 404}, sometimes: {actor: one, code: 200}}
