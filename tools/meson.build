# Parsers that tests and fuzzers link too.
log_parser = files('access_log.c')
tools_includes = include_directories('.')

tool_deps = [threads]
foreach module : modules
  tool_deps += caskit_deps[module]
endforeach

caskit = executable(
  'caskit',
  'arguments.c',
  'cli.c',
  'doctor.c',
  'help.c',
  'lines.c',
  'main.c',
  'manual.c',
  'output.c',

  'bloom.c',
  'bloom_progress.c',
  'bloom_stream.c',

  'cart.c',

  'counter.c',

  'id.c',

  'limit.c',
  'limit_replay.c',
  'replay_tally.c',
  log_parser,

  'lock.c',
  'lock_job.c',
  'lock_run.c',
  'lock_watchdog.c',
  dependencies: tool_deps,
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)

if meson.can_run_host_binaries()
  custom_target(
    output: 'caskit.1',
    command: [caskit, 'manual', '--servers', 'unused'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif

# The programs that tests run.
tested_programs = [caskit]
