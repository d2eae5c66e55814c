if not mpi_dep.found()
  subdir_done()
endif

fixture_dep = declare_dependency(
  link_with: static_library(
    'fixture',
    'fixture.c',
    'runtime.c',
    'words.c',
    dependencies: [weft_mpi_dep, harness_dep],
  ),
  dependencies: [weft_mpi_dep, harness_dep],
)
gpu_part_dep = []
stand_in_dep = []
if cuda_headers_dep.found()
  stand_in_dep = declare_dependency(compile_args: '-DON_STAND_IN', dependencies: stand_in_cuda_dep)
  gpu_part_dep = declare_dependency(sources: 'gpu.c', dependencies: stand_in_dep)
endif

mpi_bench = executable('mpi-bench', 'bench.c', dependencies: weft_mpi_dep)
mpi_host = executable('mpi-host', 'host.c', dependencies: fixture_dep)
mpi_suite = executable(
  'test-mpi',
  'deadlocks.c',
  'failures.c',
  'home-failures.c',
  'homes.c',
  'life.c',
  'main.c',
  'mismatches.c',
  'order.c',
  'polling.c',
  'slow-ranks.c',
  'types.c',
  dependencies: [fixture_dep, gpu_part_dep],
)
mpi_programs = executable(
  'test-mpi-programs',
  'programs/main.c',
  'programs/model.c',
  'programs/operation.c',
  dependencies: [fixture_dep, stand_in_dep],
)
home_tests = {'random programs': ['launch.sh', ['8', mpi_programs]]}

# It replaces malloc(), as the sanitizers do themselves.
if get_option('b_sanitize') == 'none' and cc.has_function('__libc_malloc')
  mpi_costs = executable('test-mpi-costs', 'allocations.c', 'costs.c', dependencies: fixture_dep)
  home_tests += {'costs': ['launch.sh', ['2', mpi_costs]]}
endif

if add_languages('cpp', native: false, required: get_option('auto_features'))
  mpi_cpp = executable(
    'test-mpi-cpp',
    'cpp.cc',
    cpp_args: ['-Wconversion', '-Wshadow'],
    dependencies: weft_mpi_dep,
    override_options: ['cpp_std=c++17', 'optimization=0', 'warning_level=3'],
  )
  home_tests += {
    'C++': ['launch.sh', ['3', mpi_cpp]],
    'C++ with no launcher': ['launch.sh', ['0', mpi_cpp]],
  }
endif

subdir('targets')

# ThreadSanitizer cannot see how MPI orders its own threads.
if 'thread' in get_option('b_sanitize')
  subdir_done()
endif
if run_command('launch.sh', '--check', env: {'MPICC': mpi_wrapper}, check: false).returncode() != 0
  subdir_done()
endif

# Open MPI leaks at its start and end. The suite looks for leaks in between.
mpi_env = test_env
mpi_env.append('ASAN_OPTIONS', 'leak_check_at_exit=0', separator: ':')
mpi_env.set('MPICC', mpi_wrapper)

mpi_tests = {
  'transfers': ['launch.sh', ['4', mpi_suite]],
  'hosts': ['test-hosts.sh', [mpi_programs, '--programs=6']],
  'launches': ['test-launches.sh', [mpi_host, mpi_bench, weft_command]],
}
if get_option('b_sanitize') == 'none'
  mpi_tests += {'finding': ['test-finding.sh', []]}
endif
if 'mpi-cholesky' in examples
  mpi_tests += {'cholesky': ['test-cholesky.sh', [examples['mpi-cholesky'], weft_command]]}
endif
if 'train' in examples
  mpi_tests += {'training': ['test-train.sh', [examples['train']]]}
endif

subdir('manual')

foreach name, entry : mpi_tests + home_tests
  test(
    name,
    find_program(entry[0]),
    args: entry[1],
    suite: 'mpi',
    env: mpi_env,
    depends: module_links,
    protocol: 'tap',
    # Ranks that poll leave little of the cores to other tests, and get little from them.
    is_parallel: false,
    priority: -1,
    timeout: 300,
  )
endforeach
