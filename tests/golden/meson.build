# One line for each test_NAME.c.
goldens = [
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

golden = static_library('golden', 'golden.c', dependencies: harness_dep)

foreach name : goldens
  program = executable(
    'test_golden_' + name,
    'test_@0@.c'.format(name),
    link_with: golden,
    dependencies: [harness_dep, libm, internal_deps.get(name == 'windows' ? 'ratelimit' : name, internal_deps['core']), memory_table_dep],
  )
  test(name, program, suite: 'golden', env: test_env, timeout: 300)
endforeach
