# One line for each file of scenarios.
scenarios = files(
  'scenarios/cluster.c',
  'scenarios/cluster_records.c',
  'scenarios/cluster_story.c',
  'scenarios/cluster_structures.c',
  'scenarios/cluster_traps.c',
  'scenarios/lists.c',
  'scenarios/losses.c',
  'scenarios/update.c',

  # bloom
  'scenarios/bloom.c',
  'scenarios/bloom_repair.c',
  'scenarios/bloom_source.c',

  # cart
  'scenarios/cart.c',
  'scenarios/cart_checkout.c',
  'scenarios/cart_lines.c',

  # idgen
  'scenarios/idgen.c',

  # lock
  'scenarios/lock.c',
  'scenarios/lock_loss.c',
  'scenarios/lock_queue.c',
  'scenarios/lock_renewal.c',
  'scenarios/once.c',

  # ratelimit
  'scenarios/limit_failing_open.c',
  'scenarios/limit_journal.c',
  'scenarios/limit_model.c',
  'scenarios/limit_parts.c',
  'scenarios/limit_story.c',
  'scenarios/limit_subjects.c',
  'scenarios/limit_windows.c',

  # shardcounter
  'scenarios/counter_binding.c',
  'scenarios/counter_creation.c',
  'scenarios/counter_delete.c',
  'scenarios/counter_feed.c',
  'scenarios/counter_recount.c',
  'scenarios/counter_lists.c',
  'scenarios/counter_sweep.c',
  'scenarios/counter_sync.c',
  'scenarios/shardcounter.c',
)

sim_needs = [harness_dep, heap_dep, libm, memory_table_dep] + all_internal_deps
sim_dep = declare_dependency(
  # Whole, since nothing refers to a scenario.
  link_whole: static_library(
    'sim',
    'faults.c',
    'network.c',
    'protocol.c',
    'runner.c',
    'schedule.c',
    'servers.c',
    'world.c',
    scenarios,
    dependencies: sim_needs,
  ),
  dependencies: sim_needs,
)

foreach name : ['sim', 'contract', 'bytes']
  program = executable(
    'test_' + name,
    'test_@0@.c'.format(name),
    link_with: wire,
    dependencies: sim_dep,
  )
  test(name, program, suite: 'sim', env: test_env, timeout: 600, priority: 1)
endforeach
