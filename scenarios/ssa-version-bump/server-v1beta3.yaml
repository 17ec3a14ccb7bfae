apiVersion: policy.linkerd.io/v1beta3
kind: Server
metadata:
  name: web
spec:
  port: http
  proxyProtocol: HTTP/1
