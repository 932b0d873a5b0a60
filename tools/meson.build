# Parsers that tests and fuzzers link too.
log_parser = files('commands/limit/access_log.c')
tools_includes = include_directories('.')

tool_deps = [threads]
foreach module : modules
  tool_deps += caskit_deps[module]
endforeach

caskit = executable(
  'caskit',
  'cli/arguments.c',
  'cli/cli.c',
  'cli/escape.c',
  'cli/help.c',
  'cli/lines.c',
  'cli/output.c',
  'cli/streams.c',
  'commands/bloom/bloom.c',
  'commands/bloom/progress.c',
  'commands/bloom/stream.c',
  'commands/cart.c',
  'commands/counter.c',
  'commands/doctor.c',
  'commands/id.c',
  'commands/limit/limit.c',
  'commands/limit/replay.c',
  'commands/limit/replay_tally.c',
  'commands/lock/child.c',
  'commands/lock/lock.c',
  'commands/lock/run.c',
  'commands/lock/watchdog.c',
  'commands/manual.c',
  'main.c',
  log_parser,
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
