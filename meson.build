project(
  'caskit',
  'c',
  version: '1.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-format-truncation',
  ),
  language: 'c',
)

threads = dependency('threads')
libm = cc.find_library('m')

all_modules = ['bloom', 'cart', 'idgen', 'lock', 'ratelimit', 'shardcounter']
# A subproject offers every module, and builds only those that its parent links.
modules = meson.is_subproject() ? all_modules : get_option('modules')
subdir('lib')

if get_option('python')
  subdir('python')
elif modules.length() == all_modules.length() and not meson.is_subproject()
  subdir('tools')
  if get_option('development')
    subdir('support')
    subdir('examples')
    subdir('bench')
    subdir('tests')
  endif
endif
