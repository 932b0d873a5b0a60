description = 'bloom'
headers = files('include/caskit/bloom.h')
sources = files('src/bloom.c')
needs = []
