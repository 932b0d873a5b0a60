project(
  'caskit',
  'c',
  version: '2.0.0',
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
  subdir_done()
elif meson.is_subproject()
  subdir_done()
elif get_option('demo')
  subdir('support')
  subdir('examples')
  subdir_done()
endif

command_option = get_option('command')
if modules.length() < all_modules.length()
  # Distributions enable all features at once, which does not ask for the command in particular.
  if command_option.enabled() and not get_option('auto_features').enabled()
    error('The caskit command needs all modules, so leave out -Dmodules.')
  endif
  subdir_done()
elif command_option.disabled()
  if get_option('development')
    error('The tests need the caskit command, so leave out -Dcommand=disabled.')
  endif
  subdir_done()
endif

# The command needs these. One message names all that are missing.
has_cpp = add_languages('cpp', native: false, required: false)
libarchive = dependency('libarchive', version: '>=3.3.3', required: false)
libcsv = cc.find_library('csv', has_headers: 'csv.h', required: false)
simdjson = dependency('simdjson', version: '>=3.0', required: false)
libmicrohttpd = dependency('libmicrohttpd', version: '>=0.9.74', required: false)
libyaml = dependency('yaml-0.1', required: false)
zlib = dependency('zlib', required: false)
missing_packages = []
foreach package, found : {
  'g++': has_cpp,
  'libarchive-dev': libarchive.found(),
  'libcsv-dev': libcsv.found(),
  'libmicrohttpd-dev': libmicrohttpd.found(),
  'libsimdjson-dev': simdjson.found(),
  'libyaml-dev': libyaml.found(),
  'zlib1g-dev': zlib.found(),
}
  missing_packages += found ? [] : [package]
endforeach
if missing_packages.length() > 0
  needs = 'needs these, by their Debian names: ' + ' '.join(missing_packages)
  if command_option.enabled() or get_option('development')
    error('The caskit command ' + needs)
  endif
  warning('The caskit command is left out, since it ' + needs)
  subdir_done()
endif

subdir('tools')
if get_option('development')
  subdir('support')
  subdir('examples')
  subdir('bench')
  subdir('tests')
endif
