apiVersion: skewer/v1
kind: Scenario
title: A hotfix by hand blocks the next deployment
steps:
  - name: A GitOps tool deploys the settings
    apply:
      manager: gitops
      manifest: &settings
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings}
        data: {mode: fast}
  - name: Someone changes them by hand
    patch: {manifest: *settings, manager: on-call, merge: {data: {mode: safe}}}
  - name: The next deployment is refused
    apply: {manifest: *settings, manager: gitops}
    expect: {code: 409, message: conflict with "on-call"}
  - name: Forcing it takes the field back
    apply: {manifest: *settings, manager: gitops, force: true}
    expect: {owners: {.data.mode: gitops}}
