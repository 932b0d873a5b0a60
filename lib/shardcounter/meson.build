description = 'shardcounter'
headers = files('include/caskit/shardcounter.h')
sources = files('src/shardcounter.c')
needs = []
