links = [internal_deps['shardcounter']]
programs = {
  'command': files('test_command.c'),
  'counter': files('test_counter.c', 'counter_case.c'),
  'local': files('test_local.c', 'counter_case.c'),
  'steps': files('test_steps.c', 'counter_case.c'),
}
