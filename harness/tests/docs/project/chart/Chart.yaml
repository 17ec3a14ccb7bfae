apiVersion: v2
name: app
version: 1.5.0
