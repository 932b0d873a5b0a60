project('app', 'c')

limiter = dependency('caskit-ratelimit', fallback: 'caskit')
executable('app', 'app.c', dependencies: limiter)
