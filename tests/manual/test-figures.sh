#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# The manual's tables are those of its record of results, and ./run figures renews both.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../examples/tap.sh"

root=$(realpath "$1")
record=doc/figures/results.json

publish() {
  PYTHONPATH=$root/tests/bench python3 -B -m driver.publish --no-plots "$@"
}

copy_manual() {
  (cd "$root" && cp --parents README.md doc/performance.md $record "$OLDPWD")
}

expect_no_change() {
  local file

  for file in README.md doc/performance.md $record; do
    diff -u "$root/$file" "$file"
  done
}

# make_run STATEMENT: run.json has only the chain, at 1 ns in Weft and 9 in the others. Then the
# statement may change the `run` or the chain's `results`.
make_run() {
  python3 -c 'import json, sys
run = json.load(open(sys.argv[1], encoding="utf-8"))
run["workloads"] = [row for row in run["workloads"] if row["workload"] == "chain"]
results = run["workloads"][0]["results"]
for result in results:
    result.update(samples=[1 if result["runtime"] == "weft/default" else 9], operations=[1])
exec(sys.argv[2])
json.dump(run, sys.stdout)' $record "$1" >run.json
}

test_the_tables_are_current() {
  copy_manual
  sed -i '/^<!-- figures: /,/^<!-- end -->/ { /^|/d }' README.md doc/performance.md
  publish
  expect_no_change
}

test_a_run_replaces_its_rows_and_no_others() {
  copy_manual
  make_run pass
  publish run.json
  expect_match doc/performance.md '^\| chain \| 1\.00 ns \| .* \| 9\.00 ns \| 9\.00 \| ≥ 5 \|$'
  expect_match README.md '^\| Empty operations: 1 to '
  diff <(grep -v '^{"workload":".*chain' "$root/$record") <(grep -v '^{"workload":".*chain' $record)
}

test_a_new_record_has_only_the_run() {
  copy_manual
  make_run 'run["machine"] = "an abacus"'
  rm $record
  publish run.json
  expect_match doc/performance.md '^The figures are from an abacus\.$'
  expect_equal "$(grep -c '^| .* ns' doc/performance.md)" 1
}

test_a_row_that_lacks_a_peer_is_not_taken() {
  local statement

  copy_manual
  for statement in 'del results[-1]' 'results[-1]["status"] = "missing"'; do
    make_run "$statement"
    publish run.json 2>message
    expect_match message '^chain keeps its figures: the run lacks [a-z/]+$'
    expect_no_change
  done
}

test_unfit_runs_are_refused() {
  copy_manual
  make_run 'run["size"] = "tiny"'
  expect_failure 'with --tiny' publish run.json
  make_run 'run["machine"] = "an abacus"'
  expect_failure 'these from an abacus' publish run.json
  expect_failure 'README.md is no results.json' publish README.md
  expect_no_change
}

run_tests
