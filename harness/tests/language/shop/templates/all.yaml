{{- $name := .Release.Name }}
{{- $containers := printf "[{name: shop, image: 'example.com/shop:%v'}]" .Values.tag }}
{{- range list "Deployment" "StatefulSet" "DaemonSet" }}
---
apiVersion: apps/v1
kind: {{ . }}
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/version: "{{ $.Values.tag }}"}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec: {containers: {{ $containers }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  template:
    spec: {restartPolicy: Never, containers: {{ $containers }}}
---
apiVersion: v1
kind: Pod
metadata: {name: {{ $name }}}
spec: {containers: [{name: shop, image: example.com/console}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $name }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
data: {password: {{ randAlphaNum 16 | b64enc }}}
