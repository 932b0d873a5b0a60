# Parsers that tests and fuzzers link too.
log_parser = files('access_log.c')
tools_includes = include_directories('.')

tool_deps = []
foreach module : modules
  tool_deps += caskit_deps[module]
endforeach

caskit = executable(
  'caskit',
  'arguments.c',
  'cli.c',
  'help.c',
  'lines.c',
  'main.c',
  'output.c',

  'bloom.c',

  'cart.c',

  'counter.c',

  'id.c',

  'limit.c',
  'limit_replay.c',
  'replay_tally.c',
  log_parser,

  'lock.c',
  dependencies: tool_deps,
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)

# The programs that tests run.
tested_programs = [caskit]
