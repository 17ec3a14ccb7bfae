# The current release, running with the chart's own permissions.
- helm: {args: [install, operator, ../chart, -n, operators, --create-namespace, --wait]}
  record: summary
- route: {service: database-operator, namespace: operators, program: operator}
- start:
    name: operator
    command: [operator, --listen, "127.0.0.1:$(SKEWER_PORT)", --cert-dir, $(SKEWER_CERT_DIR)]
  as: {serviceAccount: database-operator, namespace: operators}
