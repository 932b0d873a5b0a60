harness_dep = declare_dependency(
  link_with: static_library(
    'harness',
    'harness/harness.c',
    'harness/shell.c',
    'harness/storm.c',
    'harness/tap.c',
    dependencies: [internal_deps['core'], support_dep, dependency('cmocka')],
    c_args: '-Wno-unused-parameter',
  ),
  include_directories: include_directories('.'),
  dependencies: [internal_deps['core'], support_dep, dependency('cmocka')],
  compile_args: '-Wno-unused-parameter',
)

test_env = environment()
test_env.prepend('PATH', meson.project_build_root() / 'tools')
test_env.prepend('PATH', meson.project_build_root() / 'examples')
test_env.append('PATH', '/usr/sbin')
test_env.set('SOURCE_ROOT', meson.project_source_root())
test_env.set('UBSAN_OPTIONS', 'halt_on_error=1:print_stacktrace=1')
# Or each process that had a second thread sleeps for a second as it ends.
test_env.set(
  'TSAN_OPTIONS',
  'atexit_sleep_ms=0:suppressions=' + meson.current_source_dir() / 'tsan-suppressions.txt',
)

# These check sizes and totals over much data. Smaller tests take the same code to the sanitizers.
bulk_tests = ['bloom/cost', 'bloom/size']

# Each directory lists its programs in `programs`, as {name: [sources]}, and what they link in `links`.
foreach suite : ['core', 'loop', 'cli'] + modules
  subdir(suite)
  foreach name, sources : programs
    program = executable(
      'test_@0@_@1@'.format(suite, name),
      sources,
      dependencies: [harness_dep, libm] + links,
    )
    test(
      name,
      program,
      suite: suite / name in bulk_tests ? [suite, 'bulk'] : suite,
      env: test_env,
      depends: tested_programs,
      timeout: 300,
    )
  endforeach
endforeach

# The fault suite: docs/testing.md.
all_internal_deps = []
foreach module, dependency : internal_deps
  all_internal_deps += dependency
endforeach
subdir('allocation')
subdir('faults')
subdir('fuzz')
subdir('golden')
subdir('serve')
subdir('sim')
subdir('sync')
subdir('transport')
subdir('cluster')

static_library('released_api', 'api/released.c', dependencies: tool_deps)
# Built here only for the warnings and the linter: scripts/check-compatibility makes its own.
static_library('compatibility_client', 'compatibility/client.c', dependencies: tool_deps)

soak = executable('soak', 'soak/main.c', 'soak/storm.c', 'soak/workloads.c', dependencies: sim_dep)
test(
  'soak',
  soak,
  args: ['--seeds', '2', '--seconds', '2'],
  suite: 'soak',
  env: test_env,
  timeout: 300,
)
