apiVersion: skewer/v1
kind: Scenario
title: Simulated workloads under Helm and kubectl
clusters: {main: {workloads: ready}}
record: changes
mask:
  - {kind: Secret, path: .data.password}
steps:
  - helm: {version: 3, args: [install, three, ./shop, --wait, --wait-for-jobs]}
  - helm: {version: 4, args: [install, four, ./shop, --wait, --wait-for-jobs]}
    record: summary
  - name: The chart makes a new password at every upgrade
    helm: {version: 4, args: [upgrade, four, ./shop, --wait, --set, tag=2]}
  - kubectl: {args: [rollout, status, deployment/four, statefulset/four, daemonset/four]}

  - workload: {kind: Job, name: three-migrate, state: failed}
  - helm: {version: 3, args: [upgrade, three, ./shop, --set, tag=2]}
    record: summary
    expect: {exit: 1, message: BackoffLimitExceeded}

  - workload: {kind: Deployment, name: four, state: failed}
  - kubectl: {args: [rollout, status, deployment/four]}
    expect: {exit: 1, message: exceeded its progress deadline}
  - workload: {kind: Deployment, name: four, state: pending}
  - kubectl: {args: [wait, deployment/four, --for, condition=Available, --timeout, 0s]}
    expect: {exit: 1}
  - workload: {kind: Deployment, name: four, state: ready}
  - helm: {version: 4, args: [uninstall, four, --wait]}
    record: summary
