description = 'idgen'
headers = files('include/caskit/idgen.h')
sources = files('src/idgen.c')
needs = []
