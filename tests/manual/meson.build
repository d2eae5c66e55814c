# The manual's code. check-pages.py says how it is tied to the pages.

test(
  'pages',
  find_program('test-pages.sh'),
  args: meson.project_source_root(),
  protocol: 'tap',
  suite: 'manual',
)

test(
  'figures',
  find_program('test-figures.sh'),
  args: meson.project_source_root(),
  protocol: 'tap',
  suite: 'manual',
)

test(
  'c',
  executable('test-c', 'test-c.c', 'mine/mine.c', dependencies: weft_dep),
  env: test_env,
  depends: [module_links, shared_module('ops', 'ops.c', dependencies: weft_dep)],
  workdir: meson.current_build_dir(),
  protocol: 'tap',
  suite: 'manual',
)

# The rest is slow to compile, or compiles without the sanitizer's flags.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

if add_languages('cpp', native: false, required: get_option('auto_features'))
  test(
    'cpp',
    executable(
      'test-cpp',
      'test-cpp.cc',
      dependencies: weft_dep,
      override_options: ['cpp_std=c++17', 'optimization=0', 'debug=false'],
    ),
    env: test_env,
    depends: module_links,
    protocol: 'tap',
    suite: 'manual',
  )
endif

if 'cholesky' in examples and yajl_dep.found()
  test(
    'shell',
    find_program('test-shell.sh'),
    args: [meson.project_source_root(), meson.project_build_root()],
    depends: [command_needs, weft_command, examples['first'], examples['cholesky']],
    protocol: 'tap',
    suite: 'manual',
    timeout: 120,
  )
endif
