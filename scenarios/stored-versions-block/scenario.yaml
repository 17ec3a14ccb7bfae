apiVersion: skewer/v1
kind: Scenario
title: storedVersions blocks a CRD update, and trimming it by hand strands the objects
source: https://github.com/kubernetes-sigs/gateway-api/issues/3509
description: >
  A CRD must keep every version in its status.storedVersions. The server never compares that list with
  etcd, so trimming it lets a version go while objects are still stored at it.
symptom: >
  The CRD update fails with `status.storedVersions[0]: Invalid value: "v1alpha1"`. Once the list is trimmed
  it succeeds, but get, list and delete fail with `request to convert CR from an invalid group/version`.
  From 1.31 a list without a limit gets `429 TooManyRequests` and `storage is (re)initializing` instead.
affects: 1.29 to 1.34; the message explains itself from 1.33
workaround: >
  While the CRD has both versions, write every object again; an empty patch will do. Only then trim
  storedVersions and drop the old version.
steps:
  - apply: {file: crd-v1alpha1.yaml}
  - create:
      manifest: {apiVersion: example.com/v1alpha1, kind: Ladder, metadata: {name: demo}, spec: {size: 1}}
  - name: The next release stores v1
    apply: {file: crd-both.yaml}
    expect: {object: {status: {storedVersions: [v1alpha1, v1]}}}
  - name: The one after that drops v1alpha1, and fails its dry-run
    apply: {file: crd-v1.yaml, dryRun: true}
    expect: &refused
      - {kubernetes: "<=1.32", code: 422, message: '"v1alpha1": must appear in spec.versions'}
      - {kubernetes: ">=1.33", code: 422, message: v1alpha1 was previously a storage version}
  - name: And the real apply
    apply: {file: crd-v1.yaml}
    expect: *refused

  - branch:
      arms:
        shortcut:
          - name: Trim the list and leave the object alone
            patch: &trim {file: crd-both.yaml, subresource: status, merge: {status: {storedVersions: [v1]}}}
          - name: The update goes through
            apply: {file: crd-v1.yaml}
            expect: {code: 200}
          - name: But the object cannot be read
            get: &ladder {apiVersion: example.com/v1, kind: Ladder, name: demo}
            expect: &stranded
              code: 500
              message: &cause "request to convert CR from an invalid group/version: example.com/v1alpha1"
          - name: Or listed
            list: {apiVersion: example.com/v1, kind: Ladder}
            # From 1.31 the list needs the watch cache, which the object keeps from filling.
            expect:
              - {kubernetes: "<=1.30", code: 500, message: *cause}
              - {kubernetes: 1.31..1.32, code: 429, message: &cold storage is (re)initializing}
              - {kubernetes: ">=1.33", code: 429, message: [*cold, *cause]}
          - name: Or deleted
            delete: *ladder
            expect: *stranded
          - name: Bringing v1alpha1 back recovers it
            apply: {file: crd-both.yaml}
          - get: *ladder
            expect: &intact {object: {spec: {size: 1}}}

        workaround:
          - stored: *ladder
            expect: {object: {apiVersion: example.com/v1alpha1}}
          - name: An empty patch stores the object at v1
            patch: {<<: *ladder, merge: {}}
            expect: {changed: true}
          - stored: *ladder
            expect: {object: {apiVersion: example.com/v1}}
          - name: Now it is safe to trim the list
            patch: *trim
          - name: And to drop v1alpha1
            apply: {file: crd-v1.yaml}
          - get: *ladder
            expect: *intact
