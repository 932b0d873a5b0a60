links = [internal_deps['ratelimit'], declare_dependency(include_directories: tools_includes)]
links += json_reader
programs = {
  'access_log': files('test_access_log.c') + log_parser,
  'api_server': files('test_api_server.c'),
  'calendar': files('test_calendar.c', 'limiter_case.c'),
  'command': files('test_command.c'),
  'failures': files('test_failures.c', 'limiter_case.c'),
  'journal': files('test_journal.c', 'limiter_case.c'),
  'limiter': files('test_limiter.c', 'limiter_case.c'),
  'list': files('test_list.c', 'limiter_case.c'),
  'metrics': files('test_metrics.c', 'limiter_case.c'),
  'model': files('test_model.c'),
  'multi_subject': files('test_multi_subject.c', 'limiter_case.c'),
  'offline': files('test_offline.c', 'limiter_case.c'),
  'policy': files('test_policy.c', 'limiter_case.c'),
  'proxies': files('test_proxies.c'),
  'replay': files('test_replay.c', 'generated_log.c'),
  'shadow': files('test_shadow.c', 'limiter_case.c'),
  'shortcuts': files('test_shortcuts.c', 'limiter_case.c'),
  'tickets': files('test_tickets.c', 'limiter_case.c'),
  'windows': files('test_windows.c'),
}
