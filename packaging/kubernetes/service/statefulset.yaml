apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tmux-mcp
spec:
  serviceName: tmux-mcp
  replicas: 1
  podManagementPolicy: Parallel # the pods are independent
  selector:
    matchLabels:
      app.kubernetes.io/name: tmux-mcp
      app.kubernetes.io/component: service
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tmux-mcp
        app.kubernetes.io/component: service
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service's variables can look like settings
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch # or each start loosens the modes of private files
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tmux-mcp
          image: registry.invalid/tmux-mcp # none is published: set yours
          args: [serve]
          # Variables and not flags, so that kubectl exec has the same settings.
          env:
            - {name: TMUX_MCP_LISTEN, value: "http://0.0.0.0:8080"}
            - {name: TMUX_MCP_TOKEN_FILE, value: /run/secrets/tmux-mcp/token}
            # A weaker tier would let commands read the token.
            - {name: TMUX_MCP_SANDBOX, value: landlock}
            # For the command to attach with, which the show tool gives.
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: mcp, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: mcp}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: mcp}
            timeoutSeconds: 5
          # Slow to fail, since a restart ends every terminal and a build may take all the CPU.
          livenessProbe:
            httpGet: {path: /healthz, port: mcp}
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: state, mountPath: /var/lib/tmux-mcp}
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /run/secrets/tmux-mcp, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 4Gi}
        - name: token
          secret: {secretName: tmux-mcp-token, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: workspace}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
