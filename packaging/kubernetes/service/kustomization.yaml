# Long-lived pods. They need the Secret tmux-mcp-token. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tmux-mcp
resources:
  - ../base
  - service.yaml
  - statefulset.yaml
