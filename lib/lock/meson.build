description = 'A lease lock with fencing tokens on memcached'
headers = files('include/caskit/lock.h')
sources = files(
  'src/acquire.c',
  'src/holding.c',
  'src/lease.c',
  'src/lock.c',
)
needs = [threads]
