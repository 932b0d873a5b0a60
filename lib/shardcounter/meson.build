description = 'Sharded counters on memcached that merge into a database'
headers = files(
  'include/caskit/shardcounter.h',
  'include/caskit/shardcounter_async.h',
)
sources = files(
  'src/add.c',
  'src/amount_table.c',
  'src/async.c',
  'src/base.c',
  'src/base_format.c',
  'src/buffered.c',
  'src/flush.c',
  'src/merged.c',
  'src/reconcile.c',
  'src/routes.c',
  'src/shardcounter.c',
  'src/shards.c',
  'src/stages.c',
  'src/statuses.c',
  'src/totals.c',
)
needs = [threads]
