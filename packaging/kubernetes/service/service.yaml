# Headless: a client's terminals are in one pod, so it addresses that pod.
apiVersion: v1
kind: Service
metadata:
  name: tmux-mcp
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: tmux-mcp
    app.kubernetes.io/component: service
  ports:
    - {name: mcp, port: 8080, targetPort: mcp}
