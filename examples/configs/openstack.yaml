# OpenStack with several NICs. The Machine lists every port, so only the config can say which network the API server
# reaches. To keep the storage NIC off the Node altogether, add its network to networks.excluded.
mode: repair                      # the cloud controller lists ports in no useful order
networks:
  primary: [172.16.0.0/24]
domains: [novalocal, openstacklocal]
