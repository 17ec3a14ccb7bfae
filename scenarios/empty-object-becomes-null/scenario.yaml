apiVersion: skewer/v1
kind: Scenario
title: Server-side apply turns an emptied object into null
source: https://github.com/kubernetes/kubernetes/issues/117447
description: >
  Removing an object's last field leaves null in the merged result, not the {} in the manifest, and the
  CRD's schema refuses null. Whether a manifest is valid thus depends on the one before it.
symptom: >
  A manifest with no null in it, which applied before, fails with
  `spec.dimmer in body must be of type object: "null"`.
affects: 1.29 to 1.34
workaround: >
  Apply once without the object, then again with it empty. A nullable field also stops the error, but then
  null is stored.
steps:
  - apply: {file: crd.yaml}
  - name: An empty object is valid
    apply:
      manifest: &empty
        apiVersion: example.com/v1
        kind: Lantern
        metadata: {name: demo}
        spec: {size: 1, dimmer: {}}
    expect: &is-empty {object: {spec: {dimmer: {}}}, absent: .spec.dimmer.level}
  - name: Give it a field
    apply: &fill {manifest: {<<: *empty, spec: {size: 1, dimmer: {level: 4}}}}
  - name: Now the first manifest fails its dry-run
    apply: {manifest: *empty, dryRun: true}
    expect: &refused {code: 422, message: 'spec.dimmer in body must be of type object: "null"'}
  - name: And the real apply
    apply: {manifest: *empty}
    expect: *refused

  - name: "Workaround: leave the object out"
    apply: {manifest: {<<: *empty, spec: {size: 1}}}
    expect: {absent: .spec.dimmer}
  - name: Then bring it back empty
    apply: {manifest: *empty}
    expect: *is-empty

  - name: Or make the field nullable
    patch:
      file: crd.yaml
      json:
        - op: add
          path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/dimmer/nullable
          value: true
  - apply: *fill
  - name: Emptying it then succeeds, but stores null
    apply: {manifest: *empty}
    expect: {object: {spec: {dimmer: null}}}
