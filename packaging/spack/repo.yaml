repo:
  namespace: memtrace
