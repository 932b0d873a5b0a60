pkg = import('pkgconfig')

# What a program uses, by module name.
caskit_deps = {}
# The same code with its hidden functions and private headers, for tests.
internal_deps = {}

# The Python package carries the libraries inside its extension module.
installs = not get_option('python')

# Each directory sets `description`, `sources`, `headers` and `needs`.
foreach module : ['core'] + modules
  subdir(module)
  name = 'caskit-' + module
  is_core = module == 'core'
  public_includes = include_directories(module / 'include')
  private_includes = include_directories('core/private', module / 'src')
  core = is_core ? [] : [caskit_deps['core']]
  symbols = meson.current_source_dir() / (is_core ? 'core.map' : 'module.map')

  built = library(
    name,
    sources,
    include_directories: [public_includes, private_includes],
    dependencies: core + needs,
    c_args: '-DCASKIT_VERSION="@0@"'.format(meson.project_version()),
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,--version-script=' + symbols,
    link_depends: symbols,
    # The binary interface only ever grows, so it keeps its soname from release to release.
    version: '1.2.0',
    build_by_default: not meson.is_subproject(),
    install: installs,
  )
  if installs
    install_headers(headers, subdir: 'caskit')
    pkg.generate(built, name: name, description: description, requires: is_core ? [] : 'caskit-core')
  endif

  public = declare_dependency(
    link_with: built,
    include_directories: public_includes,
    dependencies: core,
  )
  caskit_deps += {module: public}
  meson.override_dependency(name, public)

  if get_option('development')
    internal = declare_dependency(
      link_with: static_library(
        name + '-internal',
        objects: built.extract_all_objects(recursive: false),
      ),
      include_directories: [public_includes, private_includes],
      dependencies: needs + (is_core ? [] : [internal_deps['core']]),
    )
    internal_deps += {module: internal}
  endif
endforeach

# CMake's targets are for shared libraries. pkg-config has what a static link needs.
if installs and not meson.is_subproject() and get_option('default_library') != 'static'
  subdir('cmake')
endif
