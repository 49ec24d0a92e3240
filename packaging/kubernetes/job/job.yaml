apiVersion: batch/v1
kind: Job
metadata:
  name: tmux-mcp-ci
spec:
  backoffLimit: 0 # failing tests are an answer
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tmux-mcp
        app.kubernetes.io/component: ci
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Credentials for the repository go here, where the project's code never runs.
        - name: checkout
          image: registry.invalid/tmux-mcp # none is published: set yours
          command: [sh, -ec]
          # In a directory of its own: root owns the volume, and git distrusts that.
          args:
            - |
              git init --quiet /workspace/project
              cd /workspace/project
              git fetch --depth=1 -- "$REPOSITORY" "$REVISION"
              git checkout --quiet FETCH_HEAD
          envFrom:
            - configMapRef: {name: tmux-mcp-ci}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
      containers:
        - name: tmux-mcp
          image: registry.invalid/tmux-mcp
          args: [exec, --, sh, -c, $(COMMAND)]
          workingDir: /workspace/project
          envFrom:
            - configMapRef: {name: tmux-mcp-ci}
          env:
            - {name: TMUX_MCP_WORKSPACE, value: /workspace/project}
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
      volumes:
        - {name: workspace, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
