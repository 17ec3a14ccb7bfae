apiVersion: v2
name: kubefed
version: 1.0.0
