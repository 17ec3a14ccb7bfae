apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archives.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Archive, plural: archives}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object}
    - name: v2
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            one: &one
              type: string
              description: >
                Real CRDs reach this size by embedding a pod template, with all its documentation, in several
                places and versions. This one gets there with aliases, which kubectl expands before it sends
                anything: the schema holds 1,111 copies of this field, about 350 kB in all.
            ten: &ten
              type: object
              properties: {a: *one, b: *one, c: *one, d: *one, e: *one, f: *one, g: *one, h: *one, i: *one, j: *one}
            hundred: &hundred
              type: object
              properties: {a: *ten, b: *ten, c: *ten, d: *ten, e: *ten, f: *ten, g: *ten, h: *ten, i: *ten, j: *ten}
            thousand:
              type: object
              properties:
                {a: *hundred, b: *hundred, c: *hundred, d: *hundred, e: *hundred,
                 f: *hundred, g: *hundred, h: *hundred, i: *hundred, j: *hundred}
