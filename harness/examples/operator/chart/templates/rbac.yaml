apiVersion: v1
kind: ServiceAccount
metadata:
  name: database-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: database-operator
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch, create, patch]}
  - {apiGroups: [example.com], resources: [databases], verbs: [list, watch, patch]}
  - {apiGroups: [example.com], resources: [databases/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: database-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: database-operator}
subjects:
  - {kind: ServiceAccount, name: database-operator, namespace: {{ .Release.Namespace }}}
