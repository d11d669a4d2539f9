# Cluster API on AWS. A Machine lists one IP for each interface, while the cloud controller adds the pods' IPs.
mode: repair                      # a denied cloud controller tries again only after 5 minutes
networks:
  keepFirst: true                 # a second interface is in the same subnet, so no CIDR tells it apart
extraAddresses:
  - {nodes: "*", networks: [10.0.0.0/16], secondary: true}    # the nodes' subnets
nodeClientCert:
  disabled: true                  # under kubeadm, kube-controller-manager approves these
