stand_ins = static_library(
  'stand_ins',
  'certificates.c',
  'peer.c',
  '../core/tally.c',
  dependencies: harness_dep,
)

# These tests name the transport where it matters, and TLS and logins need the default one.
transport_env = test_env
transport_env.set('CASKIT_TRANSPORT', 'pipelined')

foreach name : ['batches', 'connections', 'deadline', 'diagnosis', 'login', 'names', 'proxy', 'sharing', 'strangers', 'tls']
  program = executable(
    'test_transport_' + name,
    'test_@0@.c'.format(name),
    link_with: [stand_ins, wire],
    dependencies: [harness_dep] + all_internal_deps,
  )
  test(
    name,
    program,
    suite: 'transport',
    env: transport_env,
    depends: tested_programs,
    timeout: 300,
    priority: (name == 'proxy').to_int(),
  )
endforeach
