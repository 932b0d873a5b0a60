description = 'cart'
headers = files('include/caskit/cart.h')
sources = files('src/cart.c')
needs = []
