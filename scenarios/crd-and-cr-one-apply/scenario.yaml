apiVersion: skewer/v1
kind: Scenario
title: One kubectl apply cannot install a CRD and its first object
source: https://github.com/kubernetes/kubectl/issues/1179
description: >
  kubectl looks up every kind before it sends anything, so a kind whose CRD is in the same apply is never
  found. If its cache remembers the kind from an earlier install, the object races the CRD instead.
symptom: >
  kubectl creates the CRD, then fails with `no matches for kind "Crate" in version "example.com/v1"` and
  `ensure CRDs are installed first`. The same command works the second time.
affects: 1.25 and 1.29 to 1.34; the cause is in kubectl
workaround: Apply the CRDs alone, wait until they are Established and in discovery, then apply the rest.
steps:
  - name: The dry-run fails
    kubectl: {args: [apply, --dry-run=server, -f, bundle]}
    expect: &no-match {exit: 1, message: no matches for kind "Crate" in version "example.com/v1"}
  - name: The real apply creates only the CRD
    kubectl: {args: [apply, -f, bundle]}
    expect: *no-match
  - name: A second one creates the object
    kubectl: {args: [apply, -f, bundle]}
    expect: &created {output: crate.example.com/first created}

  - name: Start again
    delete: &crd {file: bundle/1-crd.yaml}
  - name: Server-side apply fails the same way
    kubectl: {args: [apply, --server-side, -f, bundle]}
    expect: *no-match

  - name: Start again
    delete: *crd
  - name: "Workaround: apply the CRD alone"
    kubectl: {args: [apply, -f, bundle/1-crd.yaml]}
  - wait: {<<: *crd, condition: Established}
  - discovery: {group: example.com}
    expect: {object: {legacy: {v1: [crates]}}}
  - name: Then the object
    kubectl: {args: [apply, -f, bundle/2-crate.yaml], keepCache: true}
    expect: *created

  - name: Start again, with the kind still in kubectl's cache
    delete: *crd
  - name: The object is now sent, and may arrive before the server serves its kind
    kubectl: {args: [apply, --server-side, -f, bundle], keepCache: true}
    expect:
      oneOf:
        - {exit: 1, message: the server could not find the requested resource}
        - {output: crate.example.com/first serverside-applied}
