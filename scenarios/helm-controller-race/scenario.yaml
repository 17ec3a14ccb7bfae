apiVersion: skewer/v1
kind: Scenario
title: Helm and a controller race for one field
source: https://github.com/mesosphere/kommander-applications/issues/4833
description: >
  A chart holds a KubeFedConfig whose spec.scope the chart's own controller also applies. Here the
  controller has written before the install.
kubernetes: ">=1.29"
steps:
  - apply: {file: crd.yaml}
  - &controller-writes
    name: The controller gets there first
    apply: {file: controller-config.yaml, manager: controller-manager}
  - name: Helm will not adopt the object
    helm: {args: [install, kubefed, ./chart]}
    expect: &not-imported {exit: 1, message: exists and cannot be imported into the current release}
  - name: With or without server-side apply
    helm: {args: [install, kubefed, ./chart, --server-side=false]}
    expect: *not-imported
  - name: Taking ownership leads to the conflict
    helm: {args: [install, kubefed, ./chart, --take-ownership]}
    expect:
      exit: 1
      message: 'Apply failed with 1 conflict: conflict with "controller-manager": .spec.scope'
  - &uninstall
    helm: {args: [uninstall, kubefed]}

  - *controller-writes
  - name: Forcing the conflict gets through
    helm: {args: [install, kubefed, ./chart, --take-ownership, --force-conflicts]}
  - get: {file: controller-config.yaml}
    expect:
      owners: {.spec.scope: helm}
      object: {metadata: {managedFields: [{manager: helm, operation: Apply}]}}
  - *uninstall

  - *controller-writes
  - name: So does client-side patching
    helm: {args: [install, kubefed, ./chart, --take-ownership, --server-side=false]}
  - get: {file: controller-config.yaml}
    expect:
      owners: {.spec.scope: helm}
      object: {metadata: {managedFields: [{manager: helm, operation: Update}]}}
  - *uninstall

  - *controller-writes
  - name: If both want the same value, they share the field
    helm: {args: [install, kubefed, ./chart, --take-ownership, --set, scope=Cluster]}
  - get: {file: controller-config.yaml}
    expect: {owners: {.spec.scope: [helm, controller-manager]}}
