links = [internal_deps['idgen']]
programs = {}
