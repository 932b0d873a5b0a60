links = [internal_deps['shardcounter']]
programs = {}
