stand_ins = static_library(
  'stand_ins',
  'certificates.c',
  'peer.c',
  '../core/tally.c',
  dependencies: harness_dep,
)

foreach name : ['batches', 'deadline', 'diagnosis', 'login', 'names', 'proxy', 'sharing', 'strangers', 'tls']
  program = executable(
    'test_transport_' + name,
    'test_@0@.c'.format(name),
    link_with: [stand_ins, wire],
    dependencies: [harness_dep] + all_internal_deps,
  )
  test(name, program, suite: 'transport', env: test_env, depends: tested_programs, timeout: 300)
endforeach
