apiVersion: v2
name: database-operator
version: 2.0.0
appVersion: "2"
