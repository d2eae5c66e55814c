bench_option = get_option('benchmarks')

if bench_option.disabled()
  subdir_done()
endif

is_sanitized = get_option('b_sanitize') != 'none'
harness_include = include_directories('harness')
bench_deps = [glib_dep, gmodule_dep, threads_dep, cc.find_library('m', required: false)]

bench_harness_dep = declare_dependency(
  link_with: static_library(
    'bench-harness',
    'harness/cholesky.c',
    'harness/completer.c',
    'harness/graph.c',
    'harness/metg.c',
    'harness/patterns.c',
    'harness/trial.c',
    dependencies: bench_deps,
  ),
  sources: 'harness/main.c',
  include_directories: harness_include,
  dependencies: bench_deps,
)

# The probes replace malloc() and trace the process, as the sanitizers do themselves.
has_probes = not is_sanitized and cc.has_function('__libc_memalign')
probe_args = has_probes ? ['-DHAVE_PROBES'] : []

bench_programs = {
  'weft': executable(
    'bench-weft',
    'adapters/weft.c',
    has_probes ? 'harness/probes.c' : [],
    c_args: probe_args,
    dependencies: [bench_harness_dep, weft_dep],
  ),
}
