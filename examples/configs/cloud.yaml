# A cloud with no Machines. Certificates rest on what the cloud controller writes. docs/security.md says which
# controllers can be trusted so, and which user each writes as.
mode: repair
trustedWriters:
  - system:serviceaccount:kube-system:node-controller
networks:
  keepFirst: true
nodeClientCert:
  disabled: true
