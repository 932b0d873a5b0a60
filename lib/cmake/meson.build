libdir = get_option('prefix') / get_option('libdir')
includedir = get_option('prefix') / get_option('includedir')
# A relative path lets the installed tree be moved.
relative = run_command('realpath', '-ms', '--relative-to', libdir, includedir, check: true)
settings = {
  'includedir_from_libdir': relative.stdout().strip(),
  'modules': ' '.join(['core'] + modules),
  'version': meson.project_version(),
}
foreach name : ['caskitConfig.cmake', 'caskitConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: settings,
    install_dir: get_option('libdir') / 'cmake/caskit',
  )
endforeach
