apiVersion: example.com/v1
kind: Timer
metadata: {name: egg}
spec: {period: 300s}
