description = 'lock'
headers = files('include/caskit/lock.h')
sources = files('src/lock.c')
needs = []
