links = []
programs = {
  'compressed': files('test_compressed.c'),
  'doctor': files('test_doctor.c'),
  'input': files('test_input.c'),
  'lists': files('test_lists.c'),
  'output': files('test_output.c'),
  'records': files('test_records.c'),
  'stops': files('test_stops.c'),
  'usage': files('test_usage.c'),
}
