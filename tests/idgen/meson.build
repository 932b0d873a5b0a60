links = [internal_deps['idgen']]
programs = {
  'clock': files('test_clock.c', 'id_case.c'),
  'command': files('test_command.c'),
  'durable': files('test_durable.c', 'id_case.c'),
  'fork': files('test_fork.c'),
  'races': files('test_races.c', 'id_case.c'),
  'slow_host': files('test_slow_host.c', 'id_case.c'),
  'spares': files('test_spares.c', 'id_case.c'),
  'wrong_clock': files('test_wrong_clock.c', 'id_case.c'),
}
