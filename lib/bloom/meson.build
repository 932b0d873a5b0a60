description = 'A shared Bloom filter on memcached that knows what it has lost'
headers = files(
  'include/caskit/bloom.h',
  'include/caskit/bloom_async.h',
)
sources = files(
  'src/ask.c',
  'src/async.c',
  'src/batch.c',
  'src/bloom.c',
  'src/build.c',
  'src/copy.c',
  'src/create.c',
  'src/deletion.c',
  'src/entries.c',
  'src/file.c',
  'src/format.c',
  'src/header.c',
  'src/header_change.c',
  'src/header_copies.c',
  'src/header_recovery.c',
  'src/healing.c',
  'src/info.c',
  'src/layout.c',
  'src/load.c',
  'src/measure.c',
  'src/page.c',
  'src/pages.c',
  'src/save.c',
)
needs = [threads, libm]
