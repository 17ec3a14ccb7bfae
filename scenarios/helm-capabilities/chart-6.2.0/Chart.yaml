apiVersion: v2
name: web
version: 6.2.0
appVersion: 3.0.0
