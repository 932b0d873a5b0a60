wire = static_library('wire', 'relay.c', 'wire.c', dependencies: harness_dep)

foreach name, sources : {
  'deadline': [],
  'dependencies': [],
  'relay': files('dialogue.c'),
  'servers': files('../core/tally.c'),
}
  program = executable(
    'test_faults_' + name,
    'test_@0@.c'.format(name),
    sources,
    link_with: wire,
    dependencies: harness_dep,
  )
  test(name, program, suite: 'faults', env: test_env, timeout: 300)
endforeach
