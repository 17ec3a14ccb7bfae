#!/bin/sh
# A controller: it makes a Secret for each labelled ConfigMap, and exits when it cannot.
mkfifo "$TMPDIR/events$$"
kubectl get --raw '/api/v1/namespaces/default/configmaps?watch=1&labelSelector=mirror' >"$TMPDIR/events$$" &
while read -r event; do
  name=${event#*'"name":"'}
  name=${name%%'"'*}
  if test -z "$(kubectl get secret "$name" --ignore-not-found)"; then
    kubectl create secret generic "$name" || exit
  fi
  kubectl label secret "$name" copy=done || exit
done <"$TMPDIR/events$$"
