apiVersion: skewer/v1
kind: Scenario
title: Faults in the proxy and at the control plane
steps:
  - list: &maps {apiVersion: v1, kind: ConfigMap}
    capture: {rv: .metadata.resourceVersion}
  - fault: {name: second, match: {verb: apply, manager: a, nth: 2}, status: 503, retryAfter: 3}
  - apply: &a {manager: a, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
  - apply: {manager: b, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}
  - apply: *a
    expect: {code: 503, reason: ServiceUnavailable}
  - apply: *a
  - fault: {name: lost, match: {verb: delete}, afterCommit: true, drop: true}
  - delete: *a
    expect: {message: closed without an answer, changed: true}
  - fault: {name: slow, match: {path: /livez}, delay: 2s}
  - kubectl: {args: [get, --raw, /livez, --request-timeout=1s]}
    expect: {oneOf: [{exit: 1, message: deadline exceeded}, {exit: 1, message: Client.Timeout}]}
  - fault: {name: cut, match: {resource: configmaps}, cutWatch: 2}
  - watch: {<<: *maps, resourceVersion: "${skewer.rv}", events: 3}
    expect: {message: closed during the watch, count: 2}
  - heal:

  - fault: {controlPlane: pauseEtcd}
  - request: {path: /livez/ping}
  - name: A read now hangs
    exec: {command: [timeout, 2, kubectl, get, --raw, /api/v1/namespaces/default/configmaps/b], tools: [kubectl]}
    expect: {exit: 124}
  - heal:
  - fault: {name: crash, controlPlane: kill}
  - list: *maps
    expect: {message: closed without an answer}
  - fault: {name: compaction, controlPlane: compactEtcd}
  - heal: {name: crash}
  - list: *maps
    expect: {count: 1}
  - list: {<<: *maps, resourceVersion: "${skewer.rv}", resourceVersionMatch: Exact}
    expect: {code: 410}
