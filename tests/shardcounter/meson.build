# The golden bytes, the allocation sweep and the simulation use it too.
memory_table_dep = declare_dependency(
  link_with: static_library(
    'memory_table',
    'memory_table.c',
    dependencies: internal_deps['shardcounter'],
  ),
)
links = [internal_deps['shardcounter'], memory_table_dep]
programs = {
  'command': files('test_command.c'),
  'counter': files('test_counter.c', 'counter_case.c'),
  'creation': files('test_creation.c', 'counter_case.c'),
  'delete': files('test_delete.c', 'counter_case.c', 'table_case.c'),
  'feed': files('test_feed.c', 'counter_case.c', 'table_case.c'),
  'loader': files('test_loader.c', 'counter_case.c', 'table_case.c'),
  'local': files('test_local.c', 'counter_case.c'),
  'steps': files('test_steps.c', 'counter_case.c'),
  'sync': files('test_sync.c', 'counter_case.c', 'table_case.c'),
}
