demo_deps = [support_dep, dependency('libmemcached', include_type: 'system')]
foreach module : modules
  demo_deps += caskit_deps[module]
endforeach
demo = executable('demo', 'demo/main.c', 'demo/plain_cart.c', 'demo/races.c', dependencies: demo_deps)
if get_option('demo')
  subdir_done()
endif
tested_programs += demo

sqlite = dependency('sqlite3')

# Each example is a directory or a file of its own name: {name: [sources, dependencies]}.
examples = {}

# Rate limiter
examples += {'minimal_ratelimit': [files('minimal/ratelimit.c'), caskit_deps['ratelimit']]}
examples += {
  'beside_libmemcached': [
    files('beside_libmemcached.c'),
    [caskit_deps['ratelimit'], dependency('libmemcached', include_type: 'system')],
  ],
  'api_server': [
    files('api_server/api.c', 'api_server/main.c', 'api_server/plans.c'),
    [caskit_deps['ratelimit'], dependency('libmicrohttpd'), threads],
  ],
}

# Bloom filter
examples += {
  'minimal_bloom': [files('minimal/bloom.c'), caskit_deps['bloom']],
  'event_worker': [files('event_worker.c'), [caskit_deps['lock']]],
  'sqlite_shield': [files('sqlite_shield.c'), [caskit_deps['bloom'], sqlite]],
}

# Sharded counter
examples += {
  'minimal_shardcounter': [files('minimal/shardcounter.c'), caskit_deps['shardcounter']],
  'likes': [
    files('likes/database.c', 'likes/likes.c'),
    [caskit_deps['shardcounter'], sqlite, support_dep],
  ],
}

# Cart and update loop
examples += {'minimal_cart': [files('minimal/cart.c'), caskit_deps['cart']]}
examples += {'minimal_update': [files('minimal/update.c'), caskit_deps['core']]}
sale_sources = files('flash_sale/record.c', 'flash_sale/sale.c', 'flash_sale/stock.c')
examples += {
  'flash_sale': [
    sale_sources + files('flash_sale/main.c'),
    [caskit_deps['core'], sqlite, support_dep],
  ],
}
shop_sources = files('shop/database.c', 'shop/shop.c')
examples += {
  'shop': [
    shop_sources + files('shop/main.c'),
    [caskit_deps['cart'], caskit_deps['idgen'], sqlite, support_dep],
  ],
}

# Lock and IDs
examples += {
  'minimal_lock': [files('minimal/lock.c'), caskit_deps['lock']],
  'minimal_idgen': [files('minimal/idgen.c'), caskit_deps['idgen']],
  'cron_job': [files('cron_job.c'), [caskit_deps['lock'], sqlite]],
  'order_numbers': [files('order_numbers.c'), [caskit_deps['idgen'], sqlite]],
}

# Calls that do not block
examples += {
  'minimal_loop': [files('minimal/loop.c'), caskit_deps['shardcounter']],
  'libuv_limit': [
    files('libuv/adapter.c', 'libuv/main.c'),
    [caskit_deps['ratelimit'], dependency('libuv')],
  ],
}

foreach name, parts : examples
  tested_programs += executable(name, parts[0], dependencies: parts[1])
endforeach
