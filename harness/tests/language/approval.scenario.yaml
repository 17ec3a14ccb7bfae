apiVersion: skewer/v1
kind: Scenario
title: A CRD in a k8s.io group has its approval judged before the next step
steps:
  - repeat:
      times: 5
      steps:
        - create:
            manifest: &crd
              apiVersion: apiextensions.k8s.io/v1
              kind: CustomResourceDefinition
              metadata:
                name: lamps.example.k8s.io
                annotations: {api-approved.kubernetes.io: "https://example.com/1"}
              spec:
                group: example.k8s.io
                scope: Cluster
                names: {kind: Lamp, plural: lamps}
                versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
        - get: {manifest: *crd}
          expect:
            object: {status: {conditions: [{type: NamesAccepted}, {type: Established}, {reason: ApprovedAnnotation}]}}
        - patch:
            manifest: *crd
            merge: {metadata: {annotations: {api-approved.kubernetes.io: unapproved}}}
        - get: {manifest: *crd}
          expect: {object: {status: {conditions: [{}, {}, {reason: UnapprovedAnnotation}]}}}
        - delete: {manifest: *crd}
  - create: {manifest: *crd}
  - name: The server does not put the condition back, and the barrier does not wait for that
    patch: {manifest: *crd, subresource: status, json: [{op: remove, path: /status/conditions/2}]}
