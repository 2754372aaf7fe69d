version: v2
modules:
  - path: internal
