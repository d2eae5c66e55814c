if get_option('benchmarks').disabled()
  subdir_done()
endif

is_sanitized = get_option('b_sanitize') != 'none'
bench_deps = [workloads_dep, gmodule_dep]

bench_harness_dep = declare_dependency(
  link_with: static_library(
    'bench-harness',
    'harness/cholesky.c',
    'harness/gradients.c',
    'harness/gzip.c',
    'harness/recursion.c',
    'harness/replay.c',
    'harness/tiles.c',
    dependencies: bench_deps,
  ),
  sources: 'harness/main.c',
  dependencies: bench_deps,
)

# What the programs and the driver need at run time.
bench_needs = module_links + [weft_command]
# The optional workloads that are built, by their names in driver/plan.py.
bench_features = []
probes = []
weft_args = []

# The probes replace malloc() and trace the process, as the sanitizers do themselves.
if not is_sanitized and cc.has_function('__libc_memalign')
  probes += 'harness/probes.c'
  weft_args += '-DHAVE_PROBES'
  bench_features += 'probes'
endif

# A sanitizer cannot see how the OpenMP runtime orders its work.
teams_dep = []
if not is_sanitized and openmp_dep.found()
  teams_dep = declare_dependency(
    link_with: static_library(
      'bench-teams',
      'harness/teams.c',
      dependencies: [bench_deps, openmp_dep],
    ),
    dependencies: openmp_dep,
  )
  weft_args += '-DHAVE_TEAMS'
  bench_features += 'teams'
endif

if 'pgzip' in examples
  bench_needs += examples['pgzip']
  weft_args += '-DPGZIP_PATH="@0@"'.format(examples['pgzip'].full_path())
  bench_features += 'gzip'
endif

# By runtime: the arguments of executable().
adapters = {
  'weft': {
    'sources': [weft_adapter, probes],
    'c_args': weft_args,
    'dependencies': [weft_dep, teams_dep],
  },
}

if 'pgzip' in examples
  adapters += {'pigz': {'sources': 'adapters/pigz.c'}}
endif

# The peers' libraries are not instrumented, so a sanitizer cannot see how they order their work.
if not is_sanitized
  subdir('adapters')
endif

bench_programs = []
foreach name, adapter : adapters
  bench_programs += executable(
    'bench-' + name,
    kwargs: adapter + {'dependencies': [bench_harness_dep] + adapter.get('dependencies', [])},
  )
endforeach

bench_programs += executable('bench-growth', growth_sources, dependencies: weft_dep)

data_workloads = static_library(
  'bench-data',
  'data/cholesky.c',
  'data/main.c',
  'data/streams.c',
  'harness/tiles.c',
  include_directories: 'harness',
  dependencies: bench_deps,
)
foreach name, runtime_dep : {'weft': weft_dep, 'starpu': get_variable('starpu_dep', [])}
  if name in adapters
    bench_programs += executable(
      'bench-@0@-data'.format(name),
      'data' / name + '.c',
      link_whole: data_workloads,
      dependencies: [bench_deps, runtime_dep],
    )
  endif
endforeach

# Valgrind cannot run a sanitized program.
if not is_sanitized
  bench_programs += executable(
    'bench-instructions',
    'instructions.c',
    'cpp' in adapters ? 'lambdas.cc' : [],
    c_args: 'cpp' in adapters ? '-DHAVE_LAMBDAS' : [],
    dependencies: weft_dep,
    override_options: 'cpp' in adapters ? ['cpp_std=c++17'] : [],
  )
  bench_features += 'instructions'
endif

# Only where the benchmark is asked for, since these take long to start.
if has_python and get_option('benchmarks').enabled()
  foreach name, paths : {
    'python': [python.full_path(), python_path],
    'free-threaded': [
      get_option('bench_peers') / 'free-threaded/bin/python3',
      meson.project_build_root() / 'free-threaded/src',
    ],
  }
    configure_file(
      input: 'python/launch.in',
      output: 'bench-' + name,
      configuration: {
        'PYTHON': paths[0],
        'PACKAGE': paths[1],
        'CACHE': meson.current_build_dir() / 'bytecode',
        'MAIN': meson.current_source_dir() / 'python/main.py',
      },
    )
  endforeach
  bench_needs += python_package
  bench_features += 'python'
endif

driver_script = configure_file(
  input: 'weft-bench.in',
  output: 'weft-bench.py',
  configuration: {
    'SOURCE_FOLDER': meson.current_source_dir(),
    'WEFT_COMMAND': weft_command.full_path(),
    'FEATURES': ' '.join(bench_features),
  },
)

# A target, so that Ninja makes it by name and brings it back if it is deleted.
bench_driver = import('fs').copyfile(driver_script, 'weft-bench')

alias_target('bench-programs', bench_driver, bench_programs, bench_needs)

benchmark(
  'weft-bench',
  find_program(driver_script),
  depends: [bench_programs, bench_needs],
  timeout: 0,
  verbose: true,
)

summary('benchmarks', adapters.keys(), list_sep: ', ')

if not has_tests
  subdir_done()
endif

bench_faulty = executable(
  'bench-faulty',
  'adapters/faulty.c',
  probes,
  c_args: weft_args,
  dependencies: [bench_harness_dep, teams_dep],
)

test(
  'bench',
  find_program('test-bench.sh'),
  args: [bench_driver, bench_faulty, bench_programs],
  env: test_env,
  depends: bench_needs,
  protocol: 'tap',
  priority: 1,
  suite: 'bench',
  timeout: 300,
)
