wire = static_library('wire', 'relay.c', 'wire.c', dependencies: harness_dep)

foreach name, sources : {
  'deadline': [],
  'dependencies': [],
  'pause': [],
  'relay': files('dialogue.c'),
  'servers': files('../core/tally.c'),
}
  program = executable(
    'test_faults_' + name,
    'test_@0@.c'.format(name),
    sources,
    link_with: wire,
    dependencies: [harness_dep] + all_internal_deps,
  )
  # The pauses only sleep, so they begin first.
  test(name, program, suite: 'faults', env: test_env, timeout: 300, priority: (name == 'pause').to_int())
endforeach
