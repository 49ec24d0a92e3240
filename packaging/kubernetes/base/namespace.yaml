apiVersion: v1
kind: Namespace
metadata:
  name: tmux-mcp
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
