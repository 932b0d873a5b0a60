description = 'Shopping carts with atomic changes, merge and checkout on memcached'
headers = files(
  'include/caskit/cart.h',
  'include/caskit/cart_async.h',
)
sources = files(
  'src/apply_rule.c',
  'src/arguments.c',
  'src/async.c',
  'src/cart.c',
  'src/checkout_digest.c',
  'src/content.c',
  'src/merge.c',
  'src/merge_rules.c',
  'src/recent_ids.c',
  'src/result.c',
  'src/rules.c',
  'src/state_format.c',
)
needs = []
