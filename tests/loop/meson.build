links = []
foreach module : modules
  links += internal_deps[module]
endforeach
programs = {
  'alarms': files('test_alarms.c'),
  'all_structures': files('test_all_structures.c', 'mixed_calls.c'),
  'examples': files('test_examples.c'),
  'lookups': files('test_lookups.c'),
}
