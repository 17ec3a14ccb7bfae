#!/bin/sh
# An operator that wants one worker. It reconciles whenever a ConfigMap asks it to, and then deletes
# that. Usage: operator.sh name|generateName VALUE
events() { kubectl get --raw "/api/v1/namespaces/default/$1?watch=1"; }

events pods >"$TMPDIR/cache" &
events configmaps | while read -r event; do
  case $event in *'"type":"ADDED"'*) ;; *) continue ;; esac
  if ! test -s "$TMPDIR/cache"; then
    kubectl create --validate=false -f - <<EOT
apiVersion: v1
kind: Pod
metadata: {$1: $2}
spec: {containers: [{name: worker, image: example.com/worker}]}
EOT
  fi
  kubectl delete configmap reconcile --wait=false
done
