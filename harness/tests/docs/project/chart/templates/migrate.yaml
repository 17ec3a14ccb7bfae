apiVersion: batch/v1
kind: Job
metadata:
  name: app-migrate
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: example.com/migrate}]}
