# One line for each test_NAME.c.
sweeps = [
  'cluster',
  'core',

  # bloom
  'bloom',

  # cart
  'cart',

  # idgen
  'idgen',

  # lock
  'lock',

  # ratelimit
  'ratelimit',
  'windows',

  # shardcounter
  'shardcounter',
]

wraps = []
foreach function : ['aligned_alloc', 'calloc', 'free', 'malloc', 'mmap64', 'realloc', 'strdup']
  wraps += '-Wl,--wrap=' + function
endforeach
heap_dep = declare_dependency(
  link_with: static_library('heap', 'heap.c', dependencies: support_dep),
  link_args: wraps,
)
sweep = static_library('sweep', 'sweep.c', dependencies: harness_dep)

foreach name : sweeps
  program = executable(
    'test_allocation_' + name,
    'test_@0@.c'.format(name),
    link_with: sweep,
    dependencies: [harness_dep, heap_dep, libm, internal_deps.get(name == 'windows' ? 'ratelimit' : name, internal_deps['core']), memory_table_dep],
  )
  test(name, program, suite: 'allocation', env: test_env, timeout: 300)
endforeach
