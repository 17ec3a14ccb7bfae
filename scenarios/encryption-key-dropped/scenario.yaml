apiVersion: skewer/v1
kind: Scenario
title: One object under a dropped key breaks every list of its kind
source: https://github.com/kubernetes/kubernetes/issues/66844
description: >
  An object is still stored under a key that the server no longer has. If it is a Secret, the server's
  own informer cannot list either, so the server never becomes ready.
symptom: During a key rotation, lists fail with `no matching key was found`, or the API server stays unready.
affects: Clusters that encrypt objects at rest
workaround: Put the old key back as the second one, rewrite every object, and only then drop it.
clusters:
  main: {apiServerFlags: {encryption-provider-config: {file: keys-old.yaml}}}
steps:
  - create:
      manifest: &item
        apiVersion: v1
        kind: PodTemplate
        metadata: {name: login}
        template: {spec: {containers: [{name: c, image: example.com/c}]}}
    record: summary
  - stored: {manifest: *item}
    expect: {object: {encryptedWith: "aesgcm:old"}}
  - name: The old key is dropped too early
    restart: &new-key {apiServerFlags: {encryption-provider-config: {file: keys-new.yaml}}}
  - name: A list in pages, as kubectl asks for it
    list: &all {apiVersion: v1, kind: PodTemplate, limit: 500}
    expect: {code: 500, message: no matching key was found}
  - name: Nor can the object be deleted
    delete: {manifest: *item}
    expect: {code: 500}
  - restart: {apiServerFlags: {encryption-provider-config: {file: keys-both.yaml}}}
  - name: A rewrite stores it under the first key
    replace: {manifest: *item}
    record: summary
  - stored: {manifest: *item}
    expect: {object: {encryptedWith: "aesgcm:new"}}
  - restart: *new-key
  - list: *all
    expect: {count: 1}
  - create: {manifest: {apiVersion: v1, kind: Secret, metadata: {name: login}}}
    record: summary
  - name: With a Secret under a key that it lacks, the server does not come up
    restart: {apiServerFlags: {encryption-provider-config: {file: keys-old.yaml}}}
    expect: {ready: false, output: no matching key was found}
