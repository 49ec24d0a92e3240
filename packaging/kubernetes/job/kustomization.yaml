# One CI run. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tmux-mcp
resources:
  - ../base
  - job.yaml
configMapGenerator:
  - name: tmux-mcp-ci
    literals:
      - REPOSITORY=https://git.invalid/project.git
      - REVISION=HEAD
      - COMMAND=make test
