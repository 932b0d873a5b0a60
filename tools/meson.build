# Without one of these libraries, a stand-in for its driver says what is missing.
sqlite_for_sync = dependency('sqlite3', version: '>=3.32', required: get_option('sqlite'))
libpq = dependency('libpq', version: '>=12', required: get_option('libpq'))
libmariadb = dependency('libmariadb', version: '>=3.1', required: get_option('mariadb'))
# These are loaded when a command needs them; see cli/library.h.
loaded_later = [cc.find_library('dl', required: false)]
foreach library : [libarchive, libmicrohttpd, libpq]
  loaded_later += library.partial_dependency(compile_args: true, includes: true)
endforeach
database_libraries = [libmariadb, sqlite_for_sync]
database_drivers = files(
  sqlite_for_sync.found() ? 'database/sqlite.c' : 'database/no_sqlite.c',
  libpq.found() ? 'database/postgresql.c' : 'database/no_postgresql.c',
  libmariadb.found() ? 'database/mysql.c' : 'database/no_mysql.c',
)

# Parsers that tests and fuzzers link too.
log_parser = files(
  'commands/limit/log/access_log.c',
  'commands/limit/log/bracketed_log.c',
  'commands/limit/log/client.c',
  'commands/limit/log/fields.c',
  'commands/limit/log/json_log.c',
  'commands/limit/log/time.c',
  'commands/limit/log/w3c_log.c',
)
key_parser = files(
  'cli/escape.c',
  'cli/quantity.c',
  'input/csv_header.c',
  'input/csv_key.c',
  'input/csv_quotes.c',
  'input/csv_row.c',
  'input/json_key.c',
  'input/keys.c',
)
tools_includes = include_directories('.')

# A library of its own, so that simdjson's large header is compiled once.
json_reader = declare_dependency(
  link_with: static_library(
    'json_reader',
    'input/buffer.c',
    'input/json_numbers.c',
    'input/json_parser.cpp',
    'input/json_record.c',
    dependencies: [caskit_deps['bloom'].partial_dependency(includes: true), simdjson],
    override_options: 'cpp_std=c++17',
  ),
  dependencies: simdjson,
)

tool_deps = [threads]
foreach module : modules
  tool_deps += caskit_deps[module]
endforeach
command_deps = tool_deps + loaded_later + [json_reader, libcsv, libyaml, zlib]

command = static_library(
  'command',
  'cli/arguments.c',
  'cli/cli.c',
  'cli/commands.c',
  'cli/connect.c',
  'cli/help.c',
  'cli/library.c',
  'cli/output.c',
  'cli/progress.c',
  'cli/streams.c',
  'commands/bloom/bloom.c',
  'commands/bloom/filter.c',
  'commands/bloom/interrupts.c',
  'commands/bloom/opening.c',
  'commands/bloom/repair.c',
  'commands/bloom/report.c',
  'commands/bloom/stream.c',
  'commands/cart/call.c',
  'commands/cart/cart.c',
  'commands/cart/lines.c',
  'commands/cluster.c',
  'commands/counter/adds.c',
  'commands/counter/counter.c',
  'commands/counter/open.c',
  'commands/counter/sync.c',
  'commands/counter/totals.c',
  'commands/doctor.c',
  'commands/id.c',
  'commands/limit/decision.c',
  'commands/limit/limit.c',
  'commands/limit/list.c',
  'commands/limit/policy.c',
  'commands/limit/replay.c',
  'commands/limit/replay_judge.c',
  'commands/limit/replay_queue.c',
  'commands/limit/replay_skips.c',
  'commands/limit/replay_tally.c',
  'commands/lock/groups.c',
  'commands/lock/job.c',
  'commands/lock/lock.c',
  'commands/lock/once.c',
  'commands/lock/options.c',
  'commands/lock/run.c',
  'commands/lock/watchdog.c',
  'commands/manual.c',
  'commands/serve/call_answer.c',
  'commands/serve/config.c',
  'commands/serve/config_file.c',
  'commands/serve/forward_auth.c',
  'commands/serve/http.c',
  'commands/serve/http_request.c',
  'commands/serve/json_api.c',
  'commands/serve/limit_call.c',
  'commands/serve/limiters.c',
  'commands/serve/listener.c',
  'commands/serve/lookups.c',
  'commands/serve/routes.c',
  'commands/serve/serve.c',
  'commands/serve/settings.c',
  'commands/serve/yaml_file.c',
  'database/database.c',
  'database/driver.c',
  'input/batch_store.c',
  'input/decompressor.c',
  'input/gzip.c',
  'input/items.c',
  'input/lines.c',
  'input/record_format.c',
  'input/records.c',
  'input/source.c',
  'input/text.c',
  'main.c',
  key_parser,
  log_parser,
  dependencies: command_deps,
)

caskit = executable(
  'caskit',
  database_drivers,
  link_whole: command,
  dependencies: command_deps + database_libraries,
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
if get_option('development')
  tested_programs += executable(
    'caskit_without_features',
    'database/no_mysql.c',
    'database/no_postgresql.c',
    'database/no_sqlite.c',
    link_whole: command,
    dependencies: command_deps,
  )
endif
