apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tmux-mcp
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tmux-mcp
  policyTypes: [Ingress, Egress]
  ingress:
    # Pods of this namespace that are labelled as clients.
    - from:
        - podSelector:
            matchLabels:
              tmux-mcp/client: "true"
      ports:
        - port: mcp
  egress:
    # The cluster's DNS.
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # Public addresses. The private and link-local ranges are where a cluster
    # usually has its pods, its nodes and the cloud's metadata service.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
