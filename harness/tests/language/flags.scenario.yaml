apiVersion: skewer/v1
kind: Scenario
title: A flag names a file, and a server that refuses its flags can be expected
steps:
  - restart: {apiServerFlags: {encryption-provider-config: {file: key.yaml}}}
  - create: {manifest: &secret {apiVersion: v1, kind: Secret, metadata: {name: login}}}
  - stored: {manifest: *secret}
    expect: {object: {encryptedWith: "secretbox:only"}}
  - restart: {featureGates: {NoSuchGate: true}}
    expect: {ready: false, message: unrecognized feature gate}
  - get: {manifest: *secret}
    expect: {message: without an answer}
  - restart: {featureGates: {NoSuchGate: null}}
  - get: {manifest: *secret}
