# One line for each file of targets.
targets = files(
  'cluster.c',
  'core.c',
  'losses.c',
  'replies.c',

  # bloom
  'bloom.c',

  # the command's records
  'records.c',

  # cart
  'cart.c',

  # idgen
  'idgen.c',

  # lock
  'lock.c',

  # ratelimit
  'proxies.c',
  'ratelimit.c',
  'windows.c',

  # shardcounter
  'shardcounter.c',
)

# Every build compiles the targets. Only that of scripts/fuzz can link them.
fuzz_targets = static_library(
  'fuzz',
  'fuzz.c',
  targets,
  log_parser,
  key_parser,
  include_directories: tools_includes,
  dependencies: all_internal_deps + [json_reader, libcsv],
)
if get_option('c_args').contains('-fsanitize=fuzzer-no-link')
  executable(
    'fuzzer',
    link_whole: fuzz_targets,
    link_args: '-fsanitize=fuzzer',
    dependencies: all_internal_deps + [libm, json_reader, libcsv],
  )
endif
