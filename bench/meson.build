bench_deps = [
  libm,
  support_dep,
  dependency('hiredis', include_type: 'system'),
  dependency('libmemcached', include_type: 'system'),
]
foreach module : modules
  bench_deps += caskit_deps[module]
endforeach

executable(
  'bench',
  'dedup.c',
  'freeze.c',
  'main.c',
  'measure.c',
  'narrow_link.c',
  'report.c',
  'settings.c',
  'stage.c',
  'start_up.c',
  'subject_memory.c',
  'work_bloom.c',
  'work_cart.c',
  'work_counter.c',
  'work_floor.c',
  'work_id.c',
  'work_limiter.c',
  'work_lock.c',
  'work_update.c',
  dependencies: bench_deps,
)

executable('bench-relay', 'relay.c', dependencies: support_dep)
