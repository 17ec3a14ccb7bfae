apiVersion: skewer/v1
kind: Scenario
title: A pod from a local image becomes Ready
clusters:
  main: {node: true, images: ["skewer-idle:1"]}
steps:
  - kubectl: {args: [create, deployment, idle, "--image=skewer-idle:1"]}
  - wait: {apiVersion: apps/v1, kind: Deployment, name: idle, condition: Available}
  - kubectl: {args: [get, pods, -o, "jsonpath={.items[*].status.conditions[?(@.type=='Ready')].status}"]}
    expect: {output: "True"}
  - name: A tunnel through the proxy reaches the container
    kubectl: {args: [exec, deployment/idle, --, /no-such-program]}
    expect: {oneOf: [{exit: 1, message: no such file or directory}, {exit: 1, message: not found}]}
  - wait: {apiVersion: apps/v1, kind: DaemonSet, namespace: kube-system, name: kube-proxy, field: .status.numberReady, equals: 1}
