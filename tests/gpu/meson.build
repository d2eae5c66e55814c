gpu_env = test_env
# It would sleep for a second at each exit that leaves a thread behind.
gpu_env.append('TSAN_OPTIONS', 'atexit_sleep_ms=0', separator: ':')

# A sanitizer's own locks and lists of threads do not survive a fork.
gpu_test_args = get_option('b_sanitize') == 'none' ? [] : ['--skip-prefix', '/fork']

# What runs under each engine: a suite, a name, a program and, for a script, its arguments.
gpu_tests = [
  [
    'api',
    'buffers',
    executable('test-host-buffers', 'test-host-buffers.c', dependencies: harness_dep),
  ],
]

# What ./run gpu builds, for a GPU and for the stand-in.
gpu_programs = module_links + (has_python ? python_package : [])
stand_in_programs = gpu_programs

if cuda_headers_dep.found()
  cpp_part_dep = []
  if add_languages('cpp', native: false, required: false)
    cpp_part_dep = declare_dependency(
      link_with: static_library(
        'gpu-cpp-tests',
        'cpp.cc',
        dependencies: weft_dep,
        override_options: ['cpp_std=c++17', 'optimization=0'],
      ),
      compile_args: '-DWITH_CPP',
    )
  endif
  common_gpu_tests = static_library(
    'gpu-tests',
    'buffers.c',
    'capturable.c',
    'capturable-fallbacks.c',
    'capturable-random.c',
    'capturable-stalls.c',
    'capturing.c',
    'chains.c',
    'completions.c',
    'data.c',
    'destroy.c',
    'ending.c',
    'errors.c',
    'events.c',
    'foreign-streams.c',
    'gpus.c',
    'graphs.c',
    'process.c',
    'random.c',
    'streams.c',
    'tracing.c',
    '../conformance/random/completer.c',
    '../conformance/random/execution.c',
    '../conformance/random/program.c',
    '../unit/scratch.c',
    include_directories: '..',
    dependencies: [harness_dep, warm_up_dep],
  )
  stand_in_shim_dep = declare_dependency(
    link_with: static_library(
      'shim',
      'shim-stand-in.c',
      dependencies: [glib_dep, stand_in_cuda_dep],
    ),
    include_directories: '.',
    dependencies: stand_in_cuda_dep,
  )
  test(
    'the stand-in itself',
    executable(
      'test-stand-in-itself',
      'stand-in-itself.c',
      dependencies: [glib_dep, threads_dep, stand_in_shim_dep],
    ),
    suite: 'gpu-stand-in',
    env: gpu_env,
    protocol: 'tap',
  )
  gpu_tests += [
    [
      'gpu-stand-in',
      'cuda',
      executable(
        'test-on-stand-in',
        'main.c',
        'costs.c',
        'driver-rules.c',
        'blocking.c',
        'stand-in.c',
        'stand-in-capture.c',
        c_args: [
          '-DON_STAND_IN',
          '-DUNUSABLE_RUNTIME="@0@"'.format(unusable_runtime.full_path()),
          '-DLATE_RUNTIME="@0@"'.format(late_runtime.full_path()),
          '-DSTATIC_RUNTIME="@0@"'.format(static_runtime.full_path()),
        ],
        link_depends: [unusable_runtime, late_runtime, static_runtime],
        link_with: common_gpu_tests,
        dependencies: [harness_dep, cpp_part_dep, stand_in_shim_dep, dependency('dl')],
      ),
    ],
  ]
  stand_in_programs += gpu_tests[-1][2]
endif

if nvcc.found()
  real_shim_dep = declare_dependency(
    link_with: static_library('real-shim', compile_cuda.process('shim-real.cu')),
    include_directories: '.',
    dependencies: cudart_dep,
  )
  gpu_tests += [
    [
      'gpu',
      'cuda',
      executable(
        'test-on-gpu',
        'main.c',
        link_with: common_gpu_tests,
        dependencies: [harness_dep, cpp_part_dep, real_shim_dep],
      ),
    ],
  ]
  gpu_programs += gpu_tests[-1][2]
else
  test(
    'cuda',
    find_program('echo'),
    args: '1..0 # SKIP Built without nvcc',
    protocol: 'tap',
    suite: 'gpu',
  )
endif

foreach name, program : examples
  if name.startswith('gpu-')
    gpu_programs += program
  endif
endforeach

subdir('bench')
subdir('examples')
subdir('runner')

if cuda_headers_dep.found()
  alias_target('gpu-stand-in-programs', stand_in_programs)
endif
if nvcc.found()
  alias_target('gpu-programs', gpu_programs)
endif

foreach engine : all_engine_names
  foreach entry : gpu_tests
    env = gpu_env
    env.set('MXNET_ENGINE_TYPE', engine)
    if entry[0] == 'gpu'
      # A driver may put any two streams on one queue, where one would wait behind the other's gate.
      env.set('CUDA_DEVICE_MAX_CONNECTIONS', '32')
    endif
    test(
      entry[1] + ' ' + engine,
      entry[2],
      args: entry.get(3, gpu_test_args),
      suite: entry[0],
      env: env,
      depends: module_links,
      protocol: 'tap',
      is_parallel: entry[0] != 'gpu',
      priority: entry[0] != 'gpu' ? 0 : -1,
      timeout: 600,
    )
  endforeach
endforeach
