links = [internal_deps['ratelimit']]
programs = {
  'command': files('test_command.c'),
  'limiter': files('test_limiter.c', 'limiter_case.c'),
}
