python = import('python').find_installation()

python_needs = [python.dependency(include_type: 'system')]
foreach module : ['core'] + all_modules
  python_needs += caskit_deps[module]
endforeach

python.extension_module(
  '_native',
  files(
    'native/arguments.c',
    'native/bloom.c',
    'native/call.c',
    'native/cart.c',
    'native/cluster.c',
    'native/convert.c',
    'native/core.c',
    'native/counter_sync.c',
    'native/handle.c',
    'native/idgen.c',
    'native/lock.c',
    'native/loop.c',
    'native/module.c',
    'native/ratelimit.c',
    'native/shardcounter.c',
    'native/sigterm.c',
    'native/windows.c',
  ),
  dependencies: python_needs,
  # The libraries inside stay private, so that no other copy in the process can take their place.
  link_args: '-Wl,--exclude-libs,ALL',
  gnu_symbol_visibility: 'hidden',
  subdir: 'caskit',
  install: true,
)

python.install_sources(
  'caskit/__init__.py',
  'caskit/_bloom.py',
  'caskit/_cart.py',
  'caskit/_cart_types.py',
  'caskit/_channel.py',
  'caskit/_client.py',
  'caskit/_cluster.py',
  'caskit/_convert.py',
  'caskit/_counter.py',
  'caskit/_errors.py',
  'caskit/_event_loop.py',
  'caskit/_exit.py',
  'caskit/_forms.py',
  'caskit/_gevent.py',
  'caskit/_http.py',
  'caskit/_idgen.py',
  'caskit/_lease.py',
  'caskit/_lock.py',
  'caskit/_native.pyi',
  'caskit/_policy.py',
  'caskit/_ratelimit.py',
  'caskit/_shared.py',
  'caskit/_storage.py',
  'caskit/_storage_uri.py',
  'caskit/_structure.py',
  'caskit/_table.py',
  'caskit/_thread.py',
  'caskit/_update.py',
  'caskit/asgi.py',
  'caskit/asyncio.py',
  'caskit/limits.py',
  'caskit/py.typed',
  'caskit/wsgi.py',
  subdir: 'caskit',
  pure: false,
)
