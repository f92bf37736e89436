repo:
  namespace: sagitta
  api: v2.0
