links = [internal_deps['cart']]
programs = {}
