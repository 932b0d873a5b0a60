description = 'Shopping carts with atomic changes, merge and checkout on memcached'
headers = files('include/caskit/cart.h')
sources = files(
  'src/arguments.c',
  'src/cart.c',
  'src/recent_ids.c',
  'src/apply_rule.c',
  'src/content.c',
  'src/merge.c',
  'src/merge_rules.c',
  'src/result.c',
  'src/rules.c',
  'src/state_format.c',
)
needs = []
