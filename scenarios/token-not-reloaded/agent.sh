#!/bin/sh
# An agent that labels each new ConfigMap, and gives up when it cannot. It reads its token `once`, or
# `again` for each request.
token=$(cat "$SKEWER_TOKEN_FILE")
call() {
  kubectl --kubeconfig /dev/null --server "$SKEWER_SERVER" --token "$token" \
    --certificate-authority "${SKEWER_TOKEN_FILE%/*}/ca.crt" "$@"
}

mkfifo "$TMPDIR/events"
call get --raw '/api/v1/namespaces/default/configmaps?watch=1' >"$TMPDIR/events" &
while read -r event; do
  case $event in *'"type":"ADDED"'*) ;; *) continue ;; esac
  name=${event#*'"name":"'}
  if test "$1" = again; then token=$(cat "$SKEWER_TOKEN_FILE"); fi
  call label configmap "${name%%'"'*}" seen=yes || exit
done <"$TMPDIR/events"
