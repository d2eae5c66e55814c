#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# test-shell.sh BUILD MPI-CHOLESKY TEST-MPI-PROGRAMS: the commands of doc/mpi.md and doc/ranks.md,
# run as in `meson devenv`.

# The manual splits pkg-config's output into words, as users do.
# shellcheck disable=SC2046

here=$(dirname "$(realpath "$0")")
build=$(realpath "$1") cholesky=$(realpath "$2") programs=$(realpath "$3")

# shellcheck source=tests/examples/tap.sh
source "$here/../../examples/tap.sh"

export PKG_CONFIG_PATH=$build/meson-uninstalled${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export LD_LIBRARY_PATH=$build/libcore:$build/plugins/mpi/src${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# mpirun -n N --bind-to none PROGRAM...: the launcher of the build's MPI, which binds no rank.
mpirun() {
  expect_equal "$1 $3 $4" '-n --bind-to none'
  "$here/../launch.sh" "$2" "${@:5}"
}

test_first_program() {
  cp "$here/sum.c" .
  {
    cc sum.c $(pkg-config --cflags --libs weft-1-mpi) && mpirun -n 3 --bind-to none ./a.out
  } >output
  expect_equal "$(cat output)" $'3\n3\n3'
}

test_cholesky() {
  mkdir -p build/doc/examples/cholesky
  ln -s "$cholesky" build/doc/examples/cholesky/
  {
    mpirun -n 2 --bind-to none build/doc/examples/cholesky/mpi-cholesky --size 512 --tile 128
  } >output
  expect_match output ', on 2 ranks'
}

test_random_programs() {
  mkdir -p build/tests/mpi
  ln -s "$programs" build/tests/mpi/
  ln -s "$here/../.." tests
  {
    tests/mpi/launch.sh 4 build/tests/mpi/test-mpi-programs --seed=100 --programs=10
  } >output
  expect_match output '^ok '
}

run_tests
