apiVersion: skewer/v1
kind: Scenario
title: A dead aggregated API blocks namespace deletion and makes Helm drop objects
source: https://github.com/kubernetes/kubernetes/issues/75788
description: >
  The namespace controller will not finish until it has listed every API group. Helm tolerates the
  partial discovery, so a template guarded by .Capabilities renders nothing and its object is deleted.
symptom: >
  A namespace stays `Terminating` with `unable to retrieve the complete list of server APIs`. A Helm
  upgrade that changes nothing succeeds and deletes objects.
affects: Kubernetes 1.25 to 1.34, with Helm 3 or 4
workaround: >
  Delete the APIService whose backend is gone, and the namespace follows. Hold Helm upgrades while an
  API that a chart asks about is unavailable.
kubernetes: ">=1.25"
clusters:
  main: {controllers: [namespace]}
steps:
  - aggregatedApi: {name: backend, group: gauges.example.com, version: v1, resources: [{name: dials, kind: Dial}]}
  - apply: {file: namespace.yaml}
  - helm: {version: 3, args: [install, three, ./chart]}
  - helm: {args: [install, four, ./chart]}

  - aggregatedApi: {name: backend, state: down}
  - wait: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.gauges.example.com, condition: Available=False}
    expect: {object: {status: {conditions: [{reason: FailedDiscoveryCheck}]}}}
  - discovery: {group: gauges.example.com}
    expect:
      - {kubernetes: "1.25", object: {legacy: {v1: 503 Service Unavailable}}}
      - {kubernetes: ">=1.29", object: {aggregated: {v1: {freshness: Stale, resources: []}}}}
  - name: With aggregated discovery, kubectl does not complain
    kubectl: {args: [api-resources, --api-group=gauges.example.com]}
    expect:
      - {kubernetes: "1.25", exit: 1, message: unable to retrieve the complete list of server APIs}
      - {kubernetes: ">=1.29", message: ""}
  - name: An upgrade with no change deletes the guarded object
    helm: {version: 3, args: [upgrade, three, ./chart]}
  - helm: {args: [upgrade, four, ./chart]}
  - list: {apiVersion: v1, kind: ConfigMap}
    expect: {object: {items: [{metadata: {name: four}}, {metadata: {name: three}}]}}

  - name: A namespace that never used the API cannot be deleted
    delete: &doomed {apiVersion: v1, kind: Namespace, name: doomed}
  - wait: {<<: *doomed, condition: NamespaceDeletionDiscoveryFailure}
  - name: Though its content is gone
    get: {apiVersion: v1, kind: ConfigMap, namespace: doomed, name: note}
    expect: {code: 404}
  - name: "Fix: delete the APIService"
    delete: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.gauges.example.com}
  - wait: {<<: *doomed, absent: true}
