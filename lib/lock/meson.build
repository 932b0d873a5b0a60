description = 'A lease lock with fencing tokens on memcached'
headers = files(
  'include/caskit/lock.h',
  'include/caskit/lock_async.h',
  'include/caskit/once.h',
)
sources = files(
  'src/acquire.c',
  'src/async.c',
  'src/auto_renew.c',
  'src/guard.c',
  'src/holding.c',
  'src/lease.c',
  'src/lock.c',
  'src/look.c',
  'src/once.c',
  'src/once_record.c',
  'src/queue.c',
  'src/waiter.c',
)
needs = [threads]
