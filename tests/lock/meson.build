links = [internal_deps['lock']]
programs = {}
