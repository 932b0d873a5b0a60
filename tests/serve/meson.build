# test_manual.py needs real proxies, so scripts/check-serve runs it.
foreach name : ['api', 'bad_clients', 'config', 'forward_auth', 'running']
  test(
    name,
    find_program('python3'),
    args: ['-B', files('../../support/case_runner.py'), files('test_@0@.py'.format(name))],
    suite: 'serve',
    env: test_env,
    depends: tested_programs,
    timeout: 300,
  )
endforeach
