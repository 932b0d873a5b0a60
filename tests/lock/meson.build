links = [internal_deps['lock'], sqlite]
programs = {
  'command': files('test_command.c'),
  'fair': files('test_fair.c', 'lock_case.c'),
  'faults': files('test_faults.c', 'lock_case.c'),
  'guard': files('test_guard.c', 'lock_case.c'),
  'lock': files('test_lock.c', 'lock_case.c'),
  'once': files('test_once.c'),
  'renewal': files('test_renewal.c', 'lock_case.c'),
  'terminal': files('test_terminal.c'),
}
