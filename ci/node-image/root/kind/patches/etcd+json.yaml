# Every etcd has /health. 3.4, the last resort, has neither /livez nor /readyz.
- {op: add, path: /spec/containers/0/livenessProbe/httpGet/path, value: /health}
- {op: add, path: /spec/containers/0/startupProbe/httpGet/path, value: /health}
- {op: add, path: /spec/containers/0/readinessProbe, value: {httpGet: {host: 127.0.0.1, port: 2381, path: /health}}}
