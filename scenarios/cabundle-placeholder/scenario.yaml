apiVersion: skewer/v1
kind: Scenario
title: A CRD with a placeholder caBundle cannot be applied twice
source: https://github.com/kubernetes/kubernetes/issues/125569
description: >
  The manifest has a newline for its caBundle, and an injector overwrites that with a certificate.
  Applying the manifest again puts the newline back. Up to 1.30 the server stores it and can then no
  longer serve the resource; from 1.31 it refuses to trade a valid bundle for an invalid one.
symptom: >
  An unchanged CRD is refused with `unable to load root certificates: unable to parse bytes as PEM
  block`. Up to 1.30 it is accepted, and requests for the resource fail with `error resolving resource`.
affects: Kubernetes 1.31 and later refuse the apply; 1.29 and 1.30 break the resource
workaround: >
  Leave caBundle out of the manifest. The first client-side apply without it removes the injected
  bundle, so the injector has to write once more.
steps:
  - name: A source for the certificate
    conversionWebhook: {name: converter}
  - kubectl: &placeholder {args: [apply, -f, crd-placeholder.yaml]}
  - get: {file: crd-placeholder.yaml}
    expect:
      - {kubernetes: "<=1.30", object: {status: {conditions: [{}, {type: Established, status: "True"}]}}}
      - {kubernetes: ">=1.31", object: {status: {conditions: [{}, {status: "False", reason: InvalidCABundle}]}}}
  - list: &turbines {apiVersion: example.com/v1, kind: Turbine}
    expect:
      - {kubernetes: "<=1.33", code: 500, message: error resolving resource}
      - {kubernetes: ">=1.34", count: 0}
  - &inject
    name: The injector writes the certificate
    patch:
      file: crd-placeholder.yaml
      manager: ca-injector
      merge: {spec: {conversion: {webhook: {clientConfig: {caBundle: "${skewer.converter.caBundle}"}}}}}
    expect: {changed: true}
  - &served
    list: *turbines
    expect: {count: 0}

  - name: The same manifest again, as a forced dry-run
    apply: {file: crd-placeholder.yaml, manager: deployer, force: true, dryRun: true}
    expect:
      - {kubernetes: "<=1.30", changed: true}
      - {kubernetes: 1.31..1.33, code: 422, message: "Invalid value: []byte{0xa}: unable to load root certificates"}
      - {kubernetes: ">=1.34", code: 422, message: 'Invalid value: "Cg==": unable to load root certificates'}
  - name: And client-side
    kubectl: *placeholder
    expect:
      - {kubernetes: "<=1.30", output: configured}
      - {kubernetes: ">=1.31", exit: 1, message: unable to parse bytes as PEM block}
  - list: *turbines
    expect:
      - {kubernetes: "<=1.30", code: 500, message: error resolving resource}
      - {kubernetes: ">=1.31", count: 0}

  - name: "Fix: leave caBundle out, which removes it one last time"
    kubectl: &no-bundle {args: [apply, -f, crd-no-bundle.yaml]}
    expect: {output: configured}
  - *inject
  - kubectl: *no-bundle
    expect: {output: unchanged, changed: false}
  - *served
