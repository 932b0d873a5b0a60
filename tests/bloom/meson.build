links = [internal_deps['bloom']]
programs = {
  'append': files('test_append.c', 'filter_case.c'),
  'command': files('test_command.c', 'filter_case.c'),
  'cost': files('test_cost.c', 'filter_case.c'),
  'filter': files('test_filter.c', 'filter_case.c'),
  'header': files('test_header.c', 'filter_case.c'),
  'lifecycle': files('test_lifecycle.c', 'filter_case.c'),
  'loss': files('test_loss.c', 'filter_case.c'),
  'rates': files('test_rates.c', 'filter_case.c'),
  'repair': files('test_repair.c', 'filter_case.c'),
  'repair_command': files('test_repair_command.c', 'filter_case.c'),
  'shared_cache': files('test_shared_cache.c', 'filter_case.c'),
  'size': files('test_size.c', 'filter_case.c'),
  'source': files('test_source.c', 'filter_case.c'),
  'union': files('test_union.c', 'filter_case.c'),
}
