apiVersion: skewer/v1
kind: Scenario
title: After the control plane drops an API, even the fixed chart cannot upgrade the release
source: https://github.com/fluxcd/helm-controller/issues/936
description: >
  Helm must map the manifest stored with the last revision before it changes anything, and that
  manifest still names autoscaling/v2beta1.
symptom: >
  An upgrade to a chart that names only served APIs fails with `unable to build kubernetes objects from
  current release manifest`.
affects: Kubernetes 1.24 upgraded to 1.25, with Helm 3 or 4
workaround: >
  Upgrade the release to the fixed chart before you upgrade the control plane.
clusters:
  main: {version: 1.24}
steps:
  - name: On 1.24 the old chart installs, with a warning
    helm: {args: [install, web, ./chart-3.0.0]}
    expect: {warning: autoscaling/v2beta1 HorizontalPodAutoscaler is deprecated}
  - helm: {args: [install, early, ./chart-3.0.0]}
  - name: "Workaround: upgrade the chart before the cluster"
    helm: {args: [upgrade, early, ./chart-6.2.0]}
  - upgrade: {to: 1.25}
  - name: The object itself is fine
    get: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: web}
  - name: But its release is stuck
    helm: {args: [upgrade, web, ./chart-6.2.0]}
    expect: &stuck
      exit: 1
      message:
        - unable to build kubernetes objects from current release manifest
        - no matches for kind "HorizontalPodAutoscaler" in version "autoscaling/v2beta1"
  - name: With Helm 3 too
    helm: {version: 3, args: [upgrade, web, ./chart-6.2.0]}
    expect: *stuck
  - name: The release that was upgraded in time is not
    helm: {args: [upgrade, early, ./chart-6.2.0]}
