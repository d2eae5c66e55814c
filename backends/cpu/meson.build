cpu_backend_args = hwloc_dep.found() ? ['-DHAVE_HWLOC'] : []

cpu_backend = shared_module(
  'weft-backend-cpu',
  'affinity.c',
  'cgroup.c',
  'cpu.c',
  'topology.c',
  name_prefix: '',
  c_args: cpu_backend_args,
  dependencies: [weft_dep, openmp_dep, hwloc_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: module_dir,
)

modules += cpu_backend
