apiVersion: skewer/v1
kind: Scenario
title: During a rolling upgrade, discovery names a group that the older server lacks
source: https://github.com/kubernetes/kubernetes/issues/96486
description: >
  The newer server registers its APIService in the shared etcd. The older one lists it, and cannot
  serve it.
symptom: Clients behind a load balancer get 404 for a group that discovery has just named.
affects: Control planes with several API servers, while those are of two minors
workaround: Finish the upgrade before using a new API, and let clients tolerate a group that fails.
clusters:
  main: {version: 1.33, servers: [a, b]}
steps:
  - upgrade: {to: 1.34}
    server: b
  - name: The older server names the new group
    server: a
    request: {path: /apis}
    record: summary
    expect: {assert: "object.groups.exists(it, it.name == 'resource.k8s.io')"}
  - name: But it does not serve it
    server: a
    request: &group {path: /apis/resource.k8s.io/v1/deviceclasses}
    expect: {code: 404}
  - name: The newer one does
    server: b
    request: *group
  - name: Behind a load balancer, kubectl finds the kind on one server and asks the other for it
    server: [b, b, a]
    kubectl: {args: [get, deviceclasses]}
    expect: {exit: 1, message: the server could not find the requested resource}
  - name: The upgrade is finished
    server: a
    upgrade: {to: 1.34}
  - server: a
    request: *group
