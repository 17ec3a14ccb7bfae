apiVersion: skewer/v1
kind: Scenario
title: The plain verbs, captures and clients
steps:
  - create:
      manifest: {apiVersion: v1, kind: ConfigMap, metadata: {generateName: note-}, data: {a: "1"}}
    capture: {note: .metadata.name, uid: .metadata.uid}
  - list: {apiVersion: v1, kind: ConfigMap}
    expect: {count: 1}
    capture: {rv: .metadata.resourceVersion}
  - replace:
      manager: a b&force=true
      manifest: &note {apiVersion: v1, kind: ConfigMap, metadata: {name: "${skewer.note}"}, data: {b: "$${skewer.text}"}}
    expect: {changed: true, absent: .data.a, owners: {.data.b: a b&force=true}, object: {metadata: {uid: "${skewer.uid}"}}}
  - patch: {manifest: *note, strategic: {data: {c: "3"}}, dryRun: true}
    expect: {changed: true}
  - patch: {manifest: *note, merge: {}}
    expect: {changed: false}
  - stored: {manifest: *note}
    expect: {absent: .data.c}
  - delete: {manifest: *note, dryRun: true}
  - delete: {manifest: *note}
  - wait: {manifest: *note, absent: true}
  - watch: {apiVersion: v1, kind: ConfigMap, resourceVersion: "${skewer.rv}", events: 2}
    expect: {object: {events: [{type: MODIFIED}, {type: DELETED}]}}
  - get: {manifest: *note}
    expect: {code: 404, reason: NotFound}
  - get: {apiVersion: autoscaling/v9, kind: HorizontalPodAutoscaler, name: a}
    expect: {code: 404}
  - request: {method: POST, path: /api/v1/namespaces, body: {metadata: {name: shop}}}
    expect: {code: 201}
  - wait: {apiVersion: v1, kind: Namespace, name: shop, field: .status.phase, equals: Active}
  - name: kubectl sends built-in kinds as protobuf
    kubectl: {args: [create, service, clusterip, web, --tcp=80]}
    expect: {changed: true}
  - kubectl: {args: [get, configmaps, -n, kube-system, extension-apiserver-authentication]}
  - kubectl: {args: [get, service, web, -o, yaml, --show-managed-fields]}
    expect: {owners: {".spec.ports[0].port": kubectl-create}}
  - exec: {command: [sh, -c, 'kubectl get namespace "$(cat)" -o name'], tools: [kubectl], stdin: shop}
    capture: {printed: stdout}
  - exec: {command: [sh, -c, 'echo "$WORD"; exit 7'], env: {WORD: "${skewer.printed}"}}
    expect: {exit: 7, output: namespace/shop}
  - exec: {command: [sh, -c, "kubectl create namespace later && exec sleep 600"], tools: [kubectl], background: true}
  - wait: {apiVersion: v1, kind: Namespace, name: later}
  - wait: {nextSecond: true}
  - exec: {command: [sh, -c, "exit $(($$ % 2))"]}
    expect: {oneOf: [{exit: 0}, {exit: 1}]}
