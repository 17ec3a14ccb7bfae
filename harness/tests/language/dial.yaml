apiVersion: gauges.example.com/v1
kind: Dial
metadata: {name: speed, namespace: default}
reading: 7
