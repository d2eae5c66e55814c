#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# test-cholesky.sh MPI-CHOLESKY WEFT: the Cholesky example on several ranks, and its traces.

here=$(dirname "$(realpath "$0")")
cholesky=$(realpath "$1") weft=$(realpath "$2")

# shellcheck source=tests/examples/tap.sh
source "$here/../examples/tap.sh"

readonly good_row='^ThreadedEnginePerDevice +[0-9]+( +[0-9]+\.[0-9]+){2} +[0-9.]+e-1[4-9]$'

test_one_rank_needs_no_launcher() {
  "$here/launch.sh" 0 "$cholesky" --size 50 --tile 16 --rounds 1 >out
  expect_match out "$good_row"
}

# Tiles of 32 have 8 KiB. In a grid of one row, a tile left of the diagonal is read at the homes of
# the columns from the next one to that of its row. The example factors twice.
test_three_ranks_and_their_traces() {
  WEFT_TRACE=run.json "$here/launch.sh" 3 "$cholesky" --size 128 --tile 32 --rounds 1 >out
  expect_equal "$(grep -cE "$good_row" out)" 1
  expect_match out ', on 3 ranks'

  if ! "$weft" report run.json run.rank{1,2}.json >out 2>warnings; then
    expect_match warnings 'built without'
    return
  fi
  expect_equal "$(cat warnings)" ''
  ! grep 'other end' out || fail 'some messages have one end'
  expect_match out '^  rank 0 to rank 1 +6 +48\.0 KiB '
  expect_match out '^  rank 1 to rank 0 +2 +16\.0 KiB '
  expect_match out '^  gemm +8 '
}

# Rank 1 is home to 20 of the 36 tiles of 8 KiB, and reads 16 of the others. It keeps 8 at most.
test_one_column_bounds_the_copies() {
  WEFT_TRACE=run.json "$here/launch.sh" 2 "$cholesky" --size 256 --tile 32 --rounds 1 \
    --grid-rows 2 >out
  expect_match out "$good_row"

  local peak
  peak=$(grep -oE '"used": ?[0-9]+' run.rank1.json | grep -oE '[0-9]+' | sort -n | tail -n 1)
  ((peak > 20 * 8192 && peak < 30 * 8192)) || fail "a peak of $peak bytes"
}

test_failure_names_its_rank() {
  ! "$here/launch.sh" 2 "$cholesky" --size 100 --tile 8 --diagonal 3 --grid-rows 2 >out 2>&1 ||
    fail 'it factored an indefinite matrix'
  expect_match out '^cholesky: .*Rank [01]: .*potrf.*minor of order [0-9]+ is not positive'
}

run_tests
