[api/nodes, 'api/nodes?by=pool&colour=memory&find=a&limit=5', 'api/node?name=slices', api/gpus, api/quotas, api/gangs,
  api/waiting, 'api/pod?namespace=default&name=too-large']
