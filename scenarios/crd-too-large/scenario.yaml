apiVersion: skewer/v1
kind: Scenario
title: A CRD grows too large for client-side apply
source: https://github.com/apache/solr-operator/issues/215
description: >
  Client-side apply keeps a copy of the manifest in an annotation, and the server allows an object
  256 KiB of annotations. The CRD itself is valid.
symptom: >
  kubectl apply fails with `metadata.annotations: Too long`, although the manifest has no annotations and
  passes a client-side dry-run.
affects: 1.29 to 1.34; the wording changes in 1.32
workaround: >
  Use kubectl apply --server-side, and keep its default field manager. Under another name it conflicts with
  the earlier client-side apply.
steps:
  - name: Client-side apply installs the CRD
    kubectl: {args: [apply, -f, crd-small.yaml]}
  - name: The next release adds a large version, and passes a client-side dry-run
    kubectl: {args: [apply, --dry-run=client, -f, crd-large.yaml]}
    expect: {exit: 0}
  - name: But the server refuses it
    kubectl: {args: [apply, -f, crd-large.yaml]}
    expect:
      - {kubernetes: "<=1.31", exit: 1, message: "metadata.annotations: Too long: must have at most 262144 bytes"}
      - {kubernetes: ">=1.32", exit: 1, message: "metadata.annotations: Too long: may not be more than 262144 bytes"}
  - name: Server-side apply under a new manager conflicts
    kubectl: {args: [apply, --server-side, --field-manager=deployer, --dry-run=server, -f, crd-large.yaml]}
    expect: {exit: 1, message: ['conflict with "kubectl-client-side-apply"', .spec.versions]}

  - name: "Workaround: server-side apply under the default manager"
    kubectl: {args: [apply, --server-side, -f, crd-large.yaml]}
    expect: {exit: 0}
  - name: The annotation is gone
    get: {file: crd-small.yaml}
    expect:
      absent: '.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]'
      owners: {.spec.versions: kubectl}
