# The manual's code. check-pages.py says how it is tied to the pages.

test(
  'pages',
  find_program('test-pages.sh'),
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

if cuda_headers_dep.found()
  test(
    'gpu',
    executable('test-gpu', 'test-gpu.c', dependencies: [weft_dep, stand_in_cuda_dep]),
    env: gpu_env,
    depends: module_links,
    protocol: 'tap',
    suite: 'manual',
  )
endif

# The rest is slow to compile, or runs nothing that has the sanitizer's flags.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

test(
  'figures',
  find_program('test-figures.sh'),
  args: meson.project_source_root(),
  protocol: 'tap',
  suite: 'manual',
)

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

shell_needs = [command_needs, weft_command]
if mxnet_dep.found()
  shell_needs += libweft_mxnet
  # test-shell.sh builds this as a user would. Here it is a target for the sake of clang-tidy.
  executable('answer', 'answer.cc', dependencies: mxnet_dep, build_by_default: false)
endif

if 'cholesky' in examples and yajl_dep.found()
  test(
    'shell',
    find_program('test-shell.sh'),
    args: [meson.project_source_root(), meson.project_build_root()],
    depends: [shell_needs, examples['first'], examples['cholesky']],
    protocol: 'tap',
    suite: 'manual',
    timeout: 120,
  )
endif
