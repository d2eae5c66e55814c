# The meter for shared cache lines. doc/performance.md describes it.

assert(get_option('b_sanitize') == 'none', 'The meter takes the place of a sanitizer\'s runtime')

# The flag is for the compiler only, so that the linker leaves the sanitizer's runtime out.
instrumented = {
  'c_args': [
    '-fsanitize=thread',
    '-U__SANITIZE_THREAD__',
    '-fno-lto',
    '-DG_LOG_DOMAIN="Weft"',
    '-DWEFT_MODULE_FOLDER="@0@"'.format(api_name),
    # The CPU backend has this name, and one program cannot have it twice.
    '-Dweft_module_describe=describe_engine',
    cc.get_supported_arguments('-Wno-tsan'),
  ],
  'include_directories': [public_include, private_include],
  'dependencies': core_deps,
  'override_options': ['optimization=1', 'debug=false'],
}

# clang-tidy checks a file once for each time that it is compiled, so this build takes copies.
copy = generator(find_program('cp'), arguments: ['@INPUT@', '@OUTPUT@'], output: '@PLAINNAME@')

contention_program = executable(
  'weft-contention',
  'hooks.c',
  'main.c',
  'meter.c',
  objects: cpu_backend.extract_all_objects(recursive: false),
  link_whole: static_library(
    'instrumented',
    'replays.c',
    'workloads.c',
    copy.process(
      core_sources,
      files('../../engines/perdevice/perdevice.c'),
      preserve_path_from: meson.project_source_root(),
    ),
    kwargs: instrumented,
  ),
  # Link-time optimisation would bind calls before --wrap does.
  c_args: '-fno-lto',
  link_args: [
    '-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_trylock,--wrap=pthread_mutex_unlock',
    '-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset',
  ],
  include_directories: public_include,
  dependencies: [core_deps, openmp_dep],
  # The hooks must be fast in any build, or the pusher would not keep the workers busy.
  override_options: ['optimization=2'],
)

# Alone, since pushers that get no core leave the workers idle. Such tests go last, because each has
# to wait for all that were started before it.
test(
  'contention',
  contention_program,
  suite: 'contention',
  protocol: 'tap',
  is_parallel: false,
  priority: -1,
  timeout: 120,
)
