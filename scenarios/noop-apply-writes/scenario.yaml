apiVersion: skewer/v1
kind: Scenario
title: Applying an unchanged manifest writes the object again
source: https://github.com/kubernetes/kubernetes/issues/124605
description: >
  A default missing from an atomic value, or an empty list that is never stored, looks like a change to
  the merge, which updates the time in managedFields. The content comes out the same, but up to 1.30 the
  new time is enough to cause a write.
symptom: >
  Each apply of the same manifest gives the object a new resourceVersion, and so wakes whatever watches it.
  Its content and generation stay the same.
affects: 1.29 and 1.30; fixed in 1.31
workaround: Write out the defaults inside atomic values, and leave out empty lists.
steps:
  - apply: {file: crd.yaml}
  - name: A manifest omits a default inside an atomic object
    apply: &no-default
      manifest: &beacon
        apiVersion: example.com/v1
        kind: Beacon
        metadata: {name: demo}
        spec: {target: {name: mast}}
    expect: {object: {spec: {target: {zone: north}}}}
  - name: Another has an empty list
    apply: &empty-list
      manifest:
        <<: &binding
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: {name: nobody}
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nothing}
        subjects: []
    expect: {absent: .subjects}
  - name: Times in managedFields are whole seconds
    wait: {nextSecond: true}
  - name: Apply the first again
    apply: *no-default
    expect:
      - {kubernetes: "<=1.30", changed: true, object: {metadata: {generation: 1}}}
      - {kubernetes: ">=1.31", changed: false}
  - name: And the second
    apply: *empty-list
    expect:
      - {kubernetes: "<=1.30", changed: true}
      - {kubernetes: ">=1.31", changed: false}

  - name: "Workaround: write out the default"
    apply: &with-default {manifest: {<<: *beacon, spec: {target: {name: mast, zone: north}}}}
  - name: And leave out the empty list
    apply: &no-list {manifest: *binding}
  - wait: {nextSecond: true}
  - name: Now neither is written again
    apply: *with-default
    expect: {changed: false}
  - apply: *no-list
    expect: {changed: false}
