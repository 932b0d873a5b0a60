links = [internal_deps['bloom']]
programs = {}
