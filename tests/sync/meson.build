stepped_caskit = executable(
  'stepped_caskit',
  'stepped.c',
  database_drivers,
  include_directories: tools_includes,
  link_whole: command,
  link_args: '-Wl,--wrap=caskit_shardcounter_table_open,--wrap=sqlite3_finalize',
  dependencies: command_deps + database_libraries + [sqlite],
)

# Debian's Python is named, since only it sees Debian's psycopg2.
python_for_sync = find_program('/usr/bin/python3', 'python3')
foreach name : [
  'arrears',
  'crashes',
  'manual',
  'memory',
  'notices',
  'old_values',
  'search',
  'service',
  'sites',
  'tables',
  'totals',
]
  test(
    name,
    python_for_sync,
    args: ['-B', files('run_cases.py'), stepped_caskit, 'test_' + name],
    suite: name in ['crashes', 'sites', 'totals'] ? ['sync', 'bulk'] : 'sync',
    env: test_env,
    depends: tested_programs,
    timeout: 600,
    priority: (name in ['crashes', 'tables', 'totals']).to_int(),
  )
endforeach
