apiVersion: skewer/v1
kind: Scenario
title: Each step sees the write before it
steps:
  - apply: {file: lamp-crd.yaml}
  - watch: {apiVersion: example.com/v1, kind: Lamp}
    expect: {count: 0}
  - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: elsewhere}}}
  - name: The cache hears nothing of that write, and a watch does not wait for it
    watch: {apiVersion: example.com/v1, kind: Lamp}
    expect: {count: 0}
  - repeat:
      times: 10
      steps:
        - patch: {file: lamp-crd.yaml, json: [{op: replace, path: &maximum /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/watts/maximum, value: 100}]}
        - create: &bright
            dryRun: true
            manifest: {apiVersion: example.com/v1, kind: Lamp, metadata: {name: desk}, spec: {watts: 75}}
        - patch: {file: lamp-crd.yaml, json: [{op: replace, path: *maximum, value: 60}]}
        - create: *bright
          expect: {code: 422}
  - discovery: {group: example.com}
  - openapi: {version: v3, group: example.com, definitions: v1.Lamp}
    expect: {object: {usable: true, definitions: {v1.Lamp: {properties: {spec: {properties: {watts: {maximum: 60}}}}}}}}
  - openapi: {version: v3, group: example.com/v1, encoding: protobuf, definitions: v1.Lamp}
    expect: &shape
      object: {usable: true, definitions: {v1.Lamp: {properties: {spec: {properties: {tags: {items: {type: string}}}}}}}}
  - openapi: {version: v2, encoding: protobuf, definitions: v1.Lamp}
    expect: *shape
  - delete: {file: lamp-crd.yaml}
  - discovery: {group: example.com}
    expect: {code: 404}
  - openapi: {version: v2, group: example.com}
    expect: {object: {names: []}}

  - repeat:
      times: 5
      steps:
        - list: &secrets {apiVersion: v1, kind: Secret}
          as: {serviceAccount: robot}
          expect: {code: 403}
        - create:
            manifest: &binding
              apiVersion: rbac.authorization.k8s.io/v1
              kind: RoleBinding
              metadata: {name: robot}
              roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
              subjects: [{kind: ServiceAccount, name: robot, namespace: default}]
        - list: *secrets
          as: {serviceAccount: robot}
        - delete: {manifest: *binding}
  - kubectl: {args: [get, secrets]}
    as: alice
    expect: {exit: 1, message: User "alice" cannot list}
  - name: No sentinel is left
    list: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
    expect: {count: 0}
