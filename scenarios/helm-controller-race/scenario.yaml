apiVersion: skewer/v1
kind: Scenario
title: Helm and a controller race for one field
source: https://github.com/mesosphere/kommander-applications/issues/4833
description: >
  A chart holds a Deployment and a KubeFedConfig. Once the Deployment exists, its controller applies
  another spec.scope, and owns the field if it gets there before Helm. The reported fix turns
  server-side apply off for the install.
symptom: >
  The install fails with `Apply failed with 1 conflict: conflict with "controller-manager": .spec.scope`
  whenever the controller writes first. Uninstalling and installing again repeats the race.
affects: Helm 4, on Kubernetes 1.29 to 1.34
workaround: >
  Let the controller's object exist first, then install with --take-ownership and either
  --force-conflicts or --server-side=false. The reported fix, --server-side=false alone, can still fail
  because the object already exists.
kubernetes: ">=1.29"
steps:
  - apply: {file: crd.yaml}
  - branch:
      arms:
        install:
          - race:
              actors:
                helm:
                  - helm: &install {args: [install, kubefed, ./chart]}
                controller: &controller
                  - wait: &deployment {apiVersion: apps/v1, kind: Deployment, name: kubefed-controller-manager}
                  - apply: &config {file: controller-config.yaml, manager: controller-manager, force: true}
            expect:
              outcomes: 2
              sometimes:
                - {actor: helm, exit: 0}
                - actor: helm
                  message: &conflict 'Apply failed with 1 conflict: conflict with "controller-manager": .spec.scope'

        loop:
          - name: A controller that always wins
            controller: {<<: *config, watch: *deployment}
          - repeat:
              times: 3
              steps:
                - helm: *install
                  expect: &conflicts {exit: 1, message: *conflict}
                - &uninstall
                  helm: {args: [uninstall, kubefed]}
                - get: {file: controller-config.yaml}
                  expect: {code: 404}
          - name: No flag helps, since the object was not there when Helm looked
            helm: {args: [install, kubefed, ./chart, --take-ownership]}
            expect: *conflicts
          - *uninstall
          - helm: {args: [install, kubefed, ./chart, --force-conflicts]}
            expect: *conflicts

        reported-fix:
          - name: It ends the conflict, but leaves the same window open
            race:
              actors:
                helm:
                  - helm: {args: [install, kubefed, ./chart, --server-side=false]}
                controller: *controller
            expect:
              outcomes: 2
              always: {actor: helm, not: {message: conflict}}
              sometimes:
                - {actor: helm, exit: 0}
                - {actor: helm, message: kubefedconfigs.core.kubefed.io "kubefed" already exists}

        upgrade:
          - helm: {args: [install, kubefed, ./chart, --server-side=false]}
          - name: The report keeps server-side apply for upgrades
            race:
              actors:
                helm:
                  - helm: {args: [upgrade, kubefed, ./chart, --server-side=true]}
                controller:
                  - apply: *config
            expect:
              sometimes: [{actor: helm, exit: 0}, {actor: helm, message: *conflict}]

        controller-first:
          - apply: *config
          - branch:
              arms:
                plain:
                  - helm: *install
                    expect: &not-imported {exit: 1, message: exists and cannot be imported into the current release}
                  - helm: {args: [install, kubefed, ./chart, --server-side=false]}
                    expect: *not-imported
                take-ownership:
                  - helm: {args: [install, kubefed, ./chart, --take-ownership]}
                    expect: *conflicts
                force:
                  - helm: {args: [install, kubefed, ./chart, --take-ownership, --force-conflicts]}
                  - get: {file: controller-config.yaml}
                    expect: {owners: {.spec.scope: helm}, object: {metadata: {managedFields: [{operation: Apply}]}}}
                client-side:
                  - helm: {args: [install, kubefed, ./chart, --take-ownership, --server-side=false]}
                  - get: {file: controller-config.yaml}
                    expect: {owners: {.spec.scope: helm}, object: {metadata: {managedFields: [{operation: Update}]}}}
                same-value:
                  - helm: {args: [install, kubefed, ./chart, --take-ownership, --set, scope=Cluster]}
                  - get: {file: controller-config.yaml}
                    expect: {owners: {.spec.scope: [helm, controller-manager]}}
