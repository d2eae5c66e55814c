cpu_backend_include = include_directories('.')
cpu_backend_sources = files('affinity.c', 'cgroup.c', 'topology.c')
cpu_backend_deps = [openmp_dep, hwloc_dep]
cpu_backend_args = hwloc_dep.found() ? ['-DHAVE_HWLOC'] : []

modules += shared_module(
  'weft-backend-cpu',
  'cpu.c',
  cpu_backend_sources,
  name_prefix: '',
  c_args: cpu_backend_args,
  dependencies: [weft_dep, cpu_backend_deps],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: module_dir,
)
