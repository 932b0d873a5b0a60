# Private servers and racing processes, for the tests, the demo and the benchmark.
support_dep = declare_dependency(
  link_with: static_library(
    'support',
    'process.c',
    'race.c',
    'server.c',
    'slow_relay.c',
    'server_text.c',
    dependencies: threads,
  ),
  include_directories: include_directories('..'),
  dependencies: threads,
)
