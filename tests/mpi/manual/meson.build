# The code of doc/mpi.md and doc/ranks.md. tests/manual/check-pages.py ties it to the pages.

manual_c = executable('test-c', 'test-c.c', dependencies: fixture_dep)
mpi_tests += {'manual in C': ['launch.sh', ['3', manual_c]]}

# test-shell.sh compiles it as the manual does. This is for the checkers.
executable('sum', 'sum.c', dependencies: weft_mpi_dep, build_by_default: false)

# The rest is slow to compile, or compiles without the sanitizer's flags.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

if is_variable('mpi_cpp')
  manual_cpp = executable(
    'test-cpp',
    'test-cpp.cc',
    dependencies: weft_mpi_dep,
    override_options: ['cpp_std=c++17', 'optimization=0', 'debug=false'],
  )
  mpi_tests += {'manual in C++': ['launch.sh', ['3', manual_cpp]]}
endif

if 'mpi-cholesky' in examples
  mpi_tests += {
    'manual in the shell': [
      'manual/test-shell.sh',
      [meson.project_build_root(), examples['mpi-cholesky'], mpi_programs],
    ],
  }
endif
