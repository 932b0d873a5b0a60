description = 'An ID generator on memcached that never repeats an ID'
headers = files(
  'include/caskit/idgen.h',
  'include/caskit/idgen_async.h',
)
sources = files(
  'src/async.c',
  'src/block.c',
  'src/clock_jump.c',
  'src/idgen.c',
  'src/inspect.c',
  'src/reserve.c',
  'src/sequence.c',
  'src/state_file.c',
)
needs = [threads]
