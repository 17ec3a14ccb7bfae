apiVersion: skewer/v1
kind: Scenario
title: One aggregated API breaks OpenAPI for the whole cluster
source: https://github.com/kubernetes-sigs/metrics-server/issues/1868
description: >
  The server merges every aggregated API's OpenAPI v2 into one document, so illegal keys from one
  backend stop it from encoding that document as protobuf. The backend here is a stand-in for
  metrics-server. The report also saw a 503 from the backend itself, which a stand-in cannot show.
symptom: >
  A client that validates against OpenAPI v2, such as kubectl applying a List, fails with `error
  validating data: the server is currently unable to handle the request`. The server logs `Error in
  OpenAPI handler`.
affects: Kubernetes 1.29 to 1.34
workaround: >
  Roll the backend back. The server's log names a broken definition, and so the API that it came from.
kubernetes: ">=1.29"
steps:
  - aggregatedApi:
      name: metrics-server
      group: metrics.k8s.io
      version: v1beta1
      resources: [{name: pods, kind: PodMetrics}]
  - &json
    openapi: {version: v2, group: metrics.k8s.io}
    expect: &healthy {object: {usable: true, names: [io.k8s.metrics.v1beta1.PodMetrics]}}
  - &protobuf
    openapi: {version: v2, group: metrics.k8s.io, encoding: protobuf}
    expect: *healthy

  - name: The backend is upgraded
    aggregatedApi: {name: metrics-server, corruption: leakedGoFields}
  - <<: *json
    name: JSON is still served, with the leaked keys in it
    expect: {object: {usable: false}, output: "illegal keys ArbitraryKeys, SchemaProps, SwaggerSchemaProps"}
  - <<: *protobuf
    name: Protobuf is not
    expect: {code: 503, message: ""}
  - logs: {match: Error in OpenAPI handler}
    expect: {output: "has invalid properties: ArbitraryKeys, SchemaProps, SwaggerSchemaProps"}
  - name: A plain apply validates on the server, and works
    kubectl: {args: [apply, -f, configmap.yaml]}
  - name: So does Helm
    helm: {args: [install, shop, ./chart]}
  - name: A List is validated against the protobuf document
    kubectl: {args: [apply, -f, list.yaml]}
    expect: {exit: 1, message: "error validating data: the server is currently unable to handle the request"}

  - name: The backend is rolled back
    aggregatedApi: {name: metrics-server, corruption: none}
  - *protobuf
  - kubectl: {args: [apply, -f, list.yaml]}
