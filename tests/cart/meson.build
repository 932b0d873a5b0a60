links = [internal_deps['cart'], internal_deps['idgen'], sqlite]
programs = {
  'attributes': files('test_attributes.c', 'cart_case.c'),
  'cart': files('test_cart.c', 'cart_case.c'),
  'command': files('test_command.c'),
  'examples': files('test_examples.c') + sale_sources,
  'input': files('test_input.c', 'cart_case.c'),
  'lapse': files('test_lapse.c', 'cart_case.c'),
  'merge': files('test_merge.c', 'cart_case.c'),
  'merge_faults': files('test_merge_faults.c', 'cart_case.c'),
  'merge_policies': files('test_merge_policies.c', 'cart_case.c'),
  'shop': files('test_shop.c') + shop_sources,
  'update': files('test_update.c', 'cart_case.c'),
}
