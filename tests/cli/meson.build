links = []
programs = {}
