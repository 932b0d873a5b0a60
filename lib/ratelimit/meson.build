description = 'An exact sliding-window rate limiter on memcached'
headers = files(
  'include/caskit/ratelimit.h',
  'include/caskit/ratelimit_async.h',
  'include/caskit/ratelimit_headers.h',
)
sources = files(
  'src/address.c',
  'src/async.c',
  'src/degraded.c',
  'src/headers.c',
  'src/history.c',
  'src/history_format.c',
  'src/journal/fold.c',
  'src/journal/hints.c',
  'src/journal/record.c',
  'src/journal/replay.c',
  'src/judge.c',
  'src/local_table.c',
  'src/metrics.c',
  'src/multi_subject.c',
  'src/operation.c',
  'src/policy.c',
  'src/proxies.c',
  'src/ratelimit.c',
  'src/rule_parser.c',
  'src/rules.c',
  'src/shortcuts.c',
  'src/verdicts.c',
)
needs = [threads]
