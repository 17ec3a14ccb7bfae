apiVersion: skewer/v1
kind: Scenario
title: New labels on a volumeClaimTemplate block a chart's upgrade
source: https://github.com/pajikos/home-assistant-helm-chart/issues/167
description: >
  `volumeClaimTemplates` cannot change, and that includes its labels. Helm has already changed the rest
  of the release when the StatefulSet is refused.
symptom: "`helm upgrade` fails for every existing installation with `updates to statefulset spec for fields other than`."
affects: Charts that put release or version labels on a claim template
workaround: Delete the StatefulSet with `--cascade=orphan`, and upgrade again. Its pods are adopted.
clusters:
  main: {controllers: [statefulset, garbagecollector]}
steps:
  - helm: {args: [install, store, ./chart, --set, release=old]}
  - wait: &pod {apiVersion: v1, kind: Pod, name: store-0}
    capture: {pod: .metadata.uid}
  - name: The upgrade is refused
    helm: &upgrade {args: [upgrade, store, ./chart, --set, release=new]}
    expect: {exit: 1, message: updates to statefulset spec for fields other than}
  - name: But the rest of the release was upgraded
    get: {apiVersion: v1, kind: ConfigMap, name: store}
    expect: {object: {data: {release: new}}}
  - name: Delete the StatefulSet and leave its pod
    delete: {apiVersion: apps/v1, kind: StatefulSet, name: store, propagation: Orphan}
  - wait: {apiVersion: apps/v1, kind: StatefulSet, name: store, absent: true}
  - helm: *upgrade
  - name: The same pod is adopted
    wait: {<<: *pod, field: ".metadata.ownerReferences[0].name", equals: store}
    expect: {object: {metadata: {uid: "${skewer.pod}"}}}
