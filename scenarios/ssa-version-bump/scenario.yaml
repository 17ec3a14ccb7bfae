apiVersion: skewer/v1
kind: Scenario
title: A version bump fails under server-side apply
source: https://github.com/fluxcd/flux2/issues/5715
description: >
  The new version of a CRD adds a field with a default. To work out ownership, the server reads the
  defaulted object at the version in the old managedFields entry, whose schema lacks that field.
symptom: >
  Once the manifest moves to the new version, apply fails with `.spec.accessPolicy: field not declared
  in schema`, although the manifest has no such field.
affects: Kubernetes 1.29 to 1.34
workaround: >
  Rewrite the apiVersion of the old managedFields entry with a JSON patch. A client-side apply also gets
  through, but erases every owner.
kubernetes: ">=1.25"
steps:
  - apply: {file: crd.yaml}
  - name: Flux applies the object at v1beta1
    apply: {file: server-v1beta1.yaml, manager: kustomize-controller}
    expect: {warning: policy.linkerd.io/v1beta1 Server is deprecated}
  - name: The same object at v1beta3 fails its dry-run
    apply: {file: server-v1beta3.yaml, manager: kustomize-controller, dryRun: true}
    expect: &refused {code: 500, message: ".spec.accessPolicy: field not declared in schema"}
  - name: And the real apply
    apply: {file: server-v1beta3.yaml, manager: kustomize-controller}
    expect: *refused
  - name: Force does not help
    apply: {file: server-v1beta3.yaml, manager: kustomize-controller, force: true}
    expect: *refused
  - name: Nor does another manager
    apply: {file: server-v1beta3.yaml, manager: someone-else}
    expect: *refused

  - name: "The reporter's workaround: client-side apply gets through"
    kubectl: {args: [apply, -f, server-v1beta3.yaml]}
  - name: But it erased every owner
    get: {file: server-v1beta3.yaml}
    expect: {managers: []}
  - name: Only the server's log says why
    logs: {match: "[SHOULD NOT HAPPEN] failed to update managedFields"}
    expect: {output: ".spec.accessPolicy: field not declared in schema"}
  - name: With no old entry left, server-side apply works
    apply: {file: server-v1beta3.yaml, manager: kustomize-controller}

  - name: Start again, to try Flux's later fix
    delete: {file: server-v1beta3.yaml}
  - apply: {file: server-v1beta1.yaml, manager: kustomize-controller}
  - name: Flux rewrites the version in the managedFields entry
    patch:
      file: server-v1beta3.yaml
      manager: kustomize-controller
      json: [{op: replace, path: /metadata/managedFields/0/apiVersion, value: policy.linkerd.io/v1beta3}]
    expect: {managers: kustomize-controller}
  - name: Then the apply works, and ownership is intact
    apply: {file: server-v1beta3.yaml, manager: kustomize-controller}
    expect: {owners: {.spec.port: kustomize-controller}}
