#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# The manual's commands and their output, run as in `meson devenv`. check-pages.py compares the two.

# The manual splits pkg-config's output into words, as users do.
# shellcheck disable=SC2046,SC2086

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../examples/tap.sh"

root=$(realpath "$1")
build=$(realpath "$2")

export PKG_CONFIG_PATH=$build/meson-uninstalled${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export LD_LIBRARY_PATH=$build/libcore:$build/libcore/mxnet${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# One rule stands for the check. The suite `policies` has all of them for such an engine.
weft() {
  if [[ $1 == check ]]; then
    set -- "$@" --only 3
  fi
  "$build/libcore/command/weft" "$@"
}

use_first_program() {
  ln -s "$build/doc/examples/first" your-program
  ln -s your-program your-test
}

# expect_output <<TEXT: the file `output` has that text.
expect_output() {
  diff -u - output
}

expect_the_line() {
  expect_output <<<'y = 3.00 x + 2.00'
}

tutorial_step_1() {
  {
    cc -O2 1-push.c -o 1-push $(pkg-config --cflags --libs weft-1)
    ./1-push
  } >output
  expect_the_line

  {
    MXNET_ENGINE_TYPE=NaiveEngine ./1-push
    MXNET_ENGINE_TYPE=ShuffleEngine ./1-push
  } | uniq >output
  expect_the_line
}

tutorial_step_2() {
  if {
    mv points-2.txt points-2.bak
    ./1-push
  } &>output; then
    fail "it succeeded"
  fi
  expect_output <<'TEXT'
load: Cannot read points-2.txt
TEXT

  {
    cc -O2 2-retry.c -o 2-retry $(pkg-config --cflags --libs weft-1)
    ./2-retry
  } &>output
  expect_output <<'TEXT'
Trying points-2.bak after load: Cannot read points-2.txt
y = 3.00 x + 2.00
TEXT

  {
    mv points-2.bak points-2.away
    ./2-retry
  } &>output
  expect_output <<<'y = 3.00 x + 1.50'

  if WEFT_STRICT=1 ./2-retry &>output; then
    fail "it succeeded"
  fi
  expect_output <<'TEXT'
gradient: Skipped, since an input's last write failed or was skipped: load: Cannot read points-2.txt
TEXT
  mv points-2.away points-2.txt
}

tutorial_steps_3_to_5() {
  {
    cc -O2 3-data.c -o 3-data $(pkg-config --cflags --libs weft-1)
    WEFT_CPU_MEMORY=2M WEFT_SPILL_DIR=. ./3-data
  } &>output
  expect_the_line

  {
    cc -O2 4-replay.c -o 4-replay $(pkg-config --cflags --libs weft-1)
    ./4-replay
  } &>output
  expect_the_line

  {
    WEFT_TRACE=run.json ./4-replay
    weft report run.json --html run.html
  } >output
  expect_match output '^ *gradient +200 '
  [[ -s run.html ]]
}

test_tutorial() {
  cp "$root"/doc/examples/tutorial/* .
  for i in 0 1 2 3; do
    awk -v seed=$i 'BEGIN { srand(seed); for (n = 0; n < 50000; n++) {
      x = 2 * rand() - 1; print x, 3 * x + 2 + (rand() - 0.5) / 5 } }' >points-$i.txt
  done
  tutorial_step_1
  tutorial_step_2
  tutorial_steps_3_to_5
}

test_readme_first_program() {
  cp "$root/doc/examples/first.c" .
  {
    cc first.c $(pkg-config --cflags --libs weft-1) && ./a.out
    MXNET_ENGINE_TYPE=NaiveEngine ./a.out
  } >output
  expect_output <<<$'36\n36'
}

test_readme_trace() {
  ln -s "$build" build
  {
    WEFT_TRACE=run.json build/doc/examples/cholesky/cholesky -n 2560 -t 512 -r 1
    build/libcore/command/weft report run.json --html run.html
  } >output
  expect_match output '^ *gemm '
}

test_watching_trace() {
  use_first_program
  {
    WEFT_TRACE=run.json ./your-program
    weft report run.json
  } >output
  expect_match output '3 operations'
}

test_report_forms() {
  use_first_program
  {
    WEFT_TRACE=run.json ./your-program
    weft report run.json
    weft report run.json --html run.html
    weft report run.json --dot run.dot
  } >output
  expect_match output '3 operations'
  expect_match run.html '<canvas'
  expect_match run.dot ' -> '
}

if "$root/tests/mpi/launch.sh" --check 2>/dev/null; then
  # launch.sh adds what a test machine needs, such as leave to run as root.
  mpirun() {
    "$root/tests/mpi/launch.sh" "${@:2}"
  }

  test_report_ranks() {
    use_first_program
    {
      WEFT_TRACE=run.json mpirun -n 4 ./your-program
      weft report run.json run.rank*.json --html run.html
    } >output
    expect_equal "$(echo run.rank*)" 'run.rank1.json run.rank2.json run.rank3.json'
    expect_match output '12 operations'
  }
fi

test_settings_bad_value() {
  MXNET_CPU_WORKER_NTHREADS=many weft inspect >output
  grep -qFf - output <<'TEXT'
MXNET_CPU_WORKER_NTHREADS is "many", but must be a whole number from 1 to 1024
TEXT
}

if pkg-config --exists weft-1-mxnet-uninstalled; then
  test_mxnet_layer() {
    cp "$root/tests/manual/answer.cc" .
    c++ answer.cc -o answer $(pkg-config --cflags --libs weft-1-mxnet)
    expect_equal "$(./answer)" 42
  }
fi

test_plugins_policy() {
  use_first_program
  cp "$root"/tests/manual/mine/* .
  {
    cc -shared -fPIC mine.c -o mine.so $(pkg-config --cflags --libs weft-1)
    weft check ./mine.so
    MXNET_ENGINE_TYPE=./mine.so ./your-program
  } >output
  expect_match output '^36$'

  meson setup build
  ninja -C build
  expect_equal "$(WEFT_PLUGIN_PATH=build MXNET_ENGINE_TYPE=MyNumaEngine ./your-program)" 36
}

test_plugins_shuffle() {
  use_first_program
  for seed in $(seq 100); do
    MXNET_ENGINE_TYPE=ShuffleEngine WEFT_SHUFFLE_SEED=$seed ./your-test || echo "fails with $seed"
  done | uniq >output
  expect_output <<<36
}

run_tests
