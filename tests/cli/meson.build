links = []
programs = {
  'doctor': files('test_doctor.c'),
  'input': files('test_input.c'),
  'usage': files('test_usage.c'),
}
