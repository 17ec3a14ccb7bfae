apiVersion: skewer/v1
kind: Scenario
title: A chart names an API that the server no longer has
source: https://github.com/fluxcd/helm-controller/issues/936
description: >
  It looked like broken capability detection. In fact the user pinned chart version 3.0.0, meaning the
  app's version, and that chart hard-codes autoscaling/v2beta1.
symptom: >
  The install fails with `no matches for kind "HorizontalPodAutoscaler" in version
  "autoscaling/v2beta1"`.
affects: Kubernetes 1.25 and later, with Helm 3 or 4
workaround: >
  Pin the chart's version, not the app's. Chart 6.2.0 asks .Capabilities and renders autoscaling/v2.
kubernetes: ">=1.26"
steps:
  - name: The server has only v2 and v1
    discovery: {group: autoscaling}
    expect: {object: {versions: [v2, v1]}}
  - name: Chart 3.0.0 never asks
    helm: {args: [install, web, ./chart-3.0.0]}
    expect: &no-match
      exit: 1
      message: no matches for kind "HorizontalPodAutoscaler" in version "autoscaling/v2beta1"
  - name: Helm 3 says the same
    helm: {version: 3, args: [install, web, ./chart-3.0.0]}
    expect: *no-match
  - name: Chart 6.2.0, whose appVersion is 3.0.0, asks .Capabilities and works
    helm: {args: [install, web, ./chart-6.2.0]}
  - helm: {args: [get, manifest, web]}
    expect: {output: "apiVersion: autoscaling/v2\n"}
