project('app', 'c')

limiter = dependency('caskit-ratelimit', default_options: ['modules=ratelimit'], fallback: 'caskit')
executable('app', 'app.c', dependencies: limiter)
