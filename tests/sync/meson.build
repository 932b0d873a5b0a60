stepped_caskit = executable(
  'stepped_caskit',
  'stepped.c',
  csv_row,
  database_drivers,
  decompressor,
  json_record,
  include_directories: tools_includes,
  link_whole: command,
  link_args: '-Wl,--wrap=caskit_shardcounter_table_open,--wrap=sqlite3_finalize',
  dependencies: tool_deps + command_libraries + [sqlite],
)

# Debian's Python is named, since only it sees Debian's psycopg2.
test(
  'sync',
  find_program('/usr/bin/python3', 'python3'),
  args: ['-B', files('run_cases.py'), stepped_caskit],
  suite: 'sync',
  env: test_env,
  depends: tested_programs,
  timeout: 600,
)
