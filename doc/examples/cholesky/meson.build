cholesky_deps = [weft_dep, cc.find_library('m', required: false)]

foreach name : ['openblas', 'lapacke']
  library_dep = dependency(
    name,
    method: 'pkg-config',
    include_type: 'system',
    required: examples_option,
  )
  if not library_dep.found()
    subdir_done()
  endif
  cholesky_deps += library_dep
endforeach

examples += {
  'cholesky': executable('cholesky', 'factor.c', 'main.c', 'matrix.c', dependencies: cholesky_deps),
}
