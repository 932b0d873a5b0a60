description = 'Sharded counters on memcached that merge into a database'
headers = files('include/caskit/shardcounter.h')
sources = files(
  'src/add.c',
  'src/base.c',
  'src/base_format.c',
  'src/buffered.c',
  'src/amount_table.c',
  'src/merged.c',
  'src/routes.c',
  'src/shardcounter.c',
  'src/shards.c',
  'src/statuses.c',
  'src/reconcile.c',
  'src/totals.c',
  'src/stages.c',
)
needs = [threads]
