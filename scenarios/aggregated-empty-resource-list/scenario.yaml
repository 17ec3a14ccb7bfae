apiVersion: skewer/v1
kind: Scenario
title: A healthy aggregated API lists no resources
source: https://github.com/kedacore/keda/issues/4224
description: >
  An adapter that has nothing to serve yet returns an empty resource list, and still counts as
  available. A client that fetches each group version by itself takes that list for a failure, while
  one that gets aggregated discovery does not. The reports also saw an error logged by every command,
  which the clients here no longer do.
symptom: >
  kubectl api-resources fails with `received empty response for: gauges.example.com/v1`, although the
  APIService says `all checks passed`.
affects: Kubernetes 1.24 and 1.25, which have no aggregated discovery; not 1.29 to 1.34
workaround: Have the backend list at least one resource.
steps:
  - aggregatedApi:
      name: adapter
      group: gauges.example.com
      version: v1
      resources: [{name: dials, kind: Dial}]
      corruption: emptyResourceList
  - wait: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.gauges.example.com, condition: Available}
    expect: {object: {status: {conditions: [{reason: Passed}]}}}
  - discovery: {group: gauges.example.com}
    expect:
      - {kubernetes: "<=1.25", object: {legacy: {v1: []}}}
      - {kubernetes: ">=1.29", object: {legacy: {v1: []}, aggregated: {v1: {freshness: Current, resources: []}}}}
  - name: Without aggregated discovery, listing the resources fails
    kubectl: &resources {args: [api-resources, --api-group=gauges.example.com, -o, name]}
    expect:
      - {kubernetes: "<=1.25", exit: 1, message: "received empty response for: gauges.example.com/v1"}
      - {kubernetes: ">=1.29", exit: 0, message: ""}
  - name: Other commands work without a warning
    kubectl: {args: [get, namespace, default, -o, name]}
    expect: &quiet {exit: 0, message: ""}
  - helm: {version: 3, args: [install, three, ./chart]}
    expect: *quiet
  - helm: {args: [install, four, ./chart]}
    expect: *quiet

  - name: "Fix: list a resource"
    aggregatedApi: {name: adapter, corruption: none}
  - kubectl: *resources
    expect: {output: dials.gauges.example.com}
