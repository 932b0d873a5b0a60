cluster_case = static_library(
  'cluster_case',
  'load.c',
  'structures.c',
  'trial.c',
  dependencies: [harness_dep] + tool_deps,
)

foreach name : ['change', 'crashes', 'key_dump', 'members', 'no_copy', 'records', 'refusals', 'room']
  program = executable(
    'test_cluster_' + name,
    'test_@0@.c'.format(name),
    link_with: [cluster_case, stand_ins],
    dependencies: [harness_dep] + tool_deps,
  )
  test(name, program, suite: 'cluster', env: test_env, depends: tested_programs, timeout: 600, priority: 1)
endforeach
