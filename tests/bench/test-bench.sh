#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# Tests results and reports, but not speed: scripts in place of the runtimes print fixed figures.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../examples/tap.sh"

driver=$(realpath "$1")
faulty=$(realpath "$2")
mapfile -t built < <(realpath "${@:3}")

# Runs the driver on the programs in this folder. The report is saved with its padding removed.
drive() {
  "$driver" --programs=. --output=out "$@" | tr -s ' ' >report
}

# script_runtime NAME COMMAND
script_runtime() {
  printf '#!/usr/bin/env bash\n%s\n' "$2" >"bench-$1"
  chmod +x "bench-$1"
}

expect_line() {
  grep -qxF -e "$1" report || fail "expected \"$1\" in: $(cat report)"
}

# Prints a Python expression as compact JSON. In it, `cells` are those of all rows of results.json.
query() {
  python3 -c 'import json, sys
rows = json.load(open("out/results.json", encoding="utf-8"))["workloads"]
cells = [cell for row in rows for cell in row["results"]]
print(json.dumps(eval(sys.argv[1]), separators=(",", ":")))' "$1"
}

# expect_status STATUS COMMAND...
expect_status() {
  local status=0
  "${@:2}" || status=$?
  expect_equal "$status" "$1"
}

test_every_program_that_was_built_gives_right_results() {
  local program

  ln -s "${built[@]}" .
  drive --tiny --rounds=1 --time-limit=100 || fail "$(cat report)"
  query '[[cell["runtime"], cell["status"]] for cell in cells]' >statuses
  for program in "${built[@]##*/bench-}"; do
    [[ $program != instructions && $program != growth && $program != *-data ]] || continue
    # Its program is always built, but finds the real one only when it runs.
    [[ $program != pigz ]] || command -v pigz || continue
    expect_match statuses "\[\"$program(/[a-z]+)?\",\"ok\"\]"
  done
  if [[ -e bench-instructions ]] && command -v valgrind; then
    # A run adds to a push, and neither is free.
    query '[row["results"][0]["median"] for row in rows if row["arguments"].startswith("plain ")]' |
      tr -d '[]' | awk -F, '{ exit !(20 < $1 && $1 + 20 < $2) }' || fail "$(cat report)"
  fi
  if python3 -c 'import matplotlib'; then
    expect_match out/efficiency.svg '>NaiveEngine</text>'
    expect_match out/scaling.svg '>ThreadedEngine</text>'
    expect_match out/pushes.svg '>NaiveEngine</text>'
  fi
}

test_without_matplotlib_only_the_plots_are_left_out() {
  mkdir out
  touch out/efficiency.svg
  echo 'raise ImportError("absent")' >matplotlib.py
  script_runtime weft 'echo grain=8 work=10 efficiency=0.5; echo value=1'
  PYTHONPATH=$PWD drive --rounds=1 --workloads=metg --runtimes=weft/default 2>message
  expect_match message '^efficiency.svg is not drawn, since it takes matplotlib: absent$'
  expect_equal "$(echo out/*)" 'out/report.md out/results.json'
  expect_line '| METG(50%) | ns | 1.00 |'
}

test_a_lost_operation_is_caught() {
  local workload

  for workload in chain independent stencil random round-trip metg readers lifecycle wide gzip \
    gradients commuting fib quicksort; do
    "$faulty" $workload --ops=100 --size=20
    BENCH_FAULT=drop expect_status 3 "$faulty" $workload --ops=100 --size=20 2>message
    expect_match message '^The checksum is [0-9a-f]{16}, but the serial one is [0-9a-f]{16}$'
  done
}

test_a_faulty_replay_is_caught() {
  local workload

  for workload in chain metg graph-push capture-stencil; do
    "$faulty" $workload --ops=100 --replay=100 -t 0.001 -c 1
    BENCH_FAULT=drop expect_status 3 "$faulty" $workload --ops=100 --replay=100 -t 0.001 -c 1
  done
}

test_a_replay_has_whole_passes_and_is_pushed_whole() {
  "$faulty" stencil --size=16 --replay=70 --ops=100 >result
  expect_match result ' ops=192 '
}

test_a_replayed_cholesky_is_judged_against_peers_that_push() {
  script_runtime weft 'case $* in *--replay*) echo value=10 ;; *) echo value=1 ;; esac'
  script_runtime onetbb 'echo value=30'
  script_runtime starpu 'echo value=13'
  drive --rounds=1 --workloads=cholesky/32,replay/cholesky --runtimes=weft/default,onetbb,starpu
  expect_match report '^\| Cholesky .* replayed \| StarPU .* \| 1\.30 \| ≥ 1\.4 \| \*\*missed'
}

test_a_wrong_order_is_caught() {
  BENCH_FAULT=swap "$faulty" independent --ops=100
  BENCH_FAULT=swap expect_status 3 "$faulty" chain --ops=100
  BENCH_FAULT=swap expect_status 3 "$faulty" wide --ops=100
}

test_a_narrow_stencil_keeps_its_width() {
  "$faulty" stencil --ops=1 --size=2 >result
  expect_match result ' ops=4 '
}

test_fib_counts_its_splits() {
  # fib (13) is the first with 300 or more.
  "$faulty" fib --size=300 >result
  expect_match result ' ops=376 '
}

test_a_wait_that_returns_early_is_caught() {
  BENCH_FAULT=late "$faulty" chain --ops=100
  BENCH_FAULT=late expect_status 3 "$faulty" round-trip --ops=100
}

# Not under a sanitizer, and not where tracing is forbidden.
if "$faulty" syscalls --ops=1 &>/dev/null; then
  test_the_probes_count_each_call() {
    local probe

    for probe in mallocs syscalls; do
      "$faulty" $probe --ops=10000 >without
      expect_match without '^value=0[. ]'
      BENCH_FAULT=waste "$faulty" $probe --ops=10000 >with
      expect_match with '^value=1000[. ]'
    done
  }
fi

# Not under a sanitizer, and not without OpenMP.
if "$faulty" team-alone --ops=1 --size=1 &>/dev/null; then
  test_faults_around_teams_are_caught() {
    BENCH_FAULT=swap expect_status 3 "$faulty" team-alone --ops=10 --size=1
    BENCH_FAULT=drop expect_status 3 "$faulty" team-together --ops=100 --size=1
  }

  test_the_budget_is_judged_against_the_best_fixed_team() {
    # shellcheck disable=SC2016 # For the script to expand.
    script_runtime weft 'case ${OMP_NUM_THREADS:-$1} in
      team-alone) echo value=105 ;; team-together) echo value=120 ;;
      1) echo value=100 ;; *) echo value=300 ;; esac'
    OMP_NUM_THREADS=1 drive --rounds=1 --workloads=openmp
    expect_line '| OpenMP loops in a chain | ÷ the best fixed setting | 1.05 | ≤ 1.1 | met |'
    expect_match report '^\| independent OpenMP loops .* \| 1\.20 \| ≤ 1\.1 \| \*\*missed\*\* \|$'
  }
fi

test_a_wrong_result_fails_the_run() {
  ln -s "$faulty" bench-starpu
  BENCH_FAULT=swap expect_status 1 drive --tiny --workloads=chain --runtimes=starpu
  expect_line '| chain | ns | wrong result |'
}

test_a_peer_that_hangs_is_reported() {
  ln -s "$faulty" bench-starpu
  BENCH_FAULT=hang expect_status 1 drive --time-limit=1 --workloads=chain --runtimes=starpu
  expect_line '- StarPU on chain: timed out. It ran past the time limit'
}

test_a_peer_that_fails_later_loses_its_figures() {
  script_runtime starpu 'mkdir ran 2>/dev/null || { echo "No \"luck\"" >&2; exit 9; }; echo value=1'
  expect_status 1 drive --workloads=chain --runtimes=starpu
  expect_line '| chain | ns | failed |'
  expect_equal "$(query 'cells[0]["message"], cells[0]["median"]')" '["No \"luck\"",null]'
}

test_missing_and_unsuited_peers_are_told_apart() {
  script_runtime weft 'echo value=1'
  ln -s "$faulty" bench-starpu
  drive --rounds=1 --workloads=operators --runtimes=weft/default,starpu,libomp
  expect_line '| reusable operators | ns | 1.00 | n/a | missing |'
  expect_line '| reusable operators | best peer ÷ Weft | ? | ≥ 1 | unknown |'
}

test_runtimes_take_turns() {
  script_runtime weft 'printf w >>turns; echo value=1'
  script_runtime starpu 'printf s >>turns; echo value=1'
  drive --rounds=2 --workloads=chain,random --runtimes=weft/default,starpu
  expect_equal "$(cat turns)" wswsswsw
}

test_a_figure_is_the_median_with_its_spread() {
  printf 'value=%s\n' 9000 1000 2000 1500 2300 >values
  script_runtime weft 'head -n 1 values; sed -i 1d values'
  drive --workloads=chain --runtimes=weft/default
  expect_line '| chain | ns | 2,000 ±20% |'
}

test_one_round_that_never_reaches_metg_leaves_the_spread() {
  printf 'value=%s\n' inf 1000 2000 1500 2300 >values
  script_runtime weft 'head -n 1 values; sed -i 1d values'
  drive --workloads=metg --runtimes=weft/default
  expect_line '| METG(50%) | ns | 2,000 ±20% |'
}

test_a_curve_has_the_medians_of_the_grains_of_all_rounds() {
  printf 'grain=8 work=10 efficiency=%s\n' 0.9 0.1 0.2 >points
  script_runtime weft 'head -n 1 points; sed -i 1d points
    [[ -s points ]] || echo grain=16 work=20 efficiency=1; echo value=1'
  drive --rounds=3 --workloads=metg --runtimes=weft/default
  expect_equal "$(query '[cell["curve"] for cell in cells]')" '[[{"work_ns":10,"efficiency":0.2}]]'
}

test_targets_are_judged_against_the_best_peer() {
  script_runtime weft 'case $* in *Threaded*) echo value=16 ;; *) echo value=10 ;; esac'
  script_runtime mxnet 'case $* in metg*) echo value=inf ;; *) echo value=140 ;; esac'
  script_runtime libomp 'echo value=50'
  drive --rounds=1 --workloads=chain,metg,readers --runtimes=weft,mxnet/default,libomp
  expect_line '| METG(50%) | ns | 10.0 | 16.0 | 10.0 | never | 50.0 |'
  expect_line '| chain | libomp (best peer) ÷ Weft | 5.00 | ≥ 5 | met |'
  expect_line '| chain | MXNet ÷ Weft | 14.0 | ≥ 15 | **missed** |'
  expect_line '| chain | MXNet ÷ NaiveEngine | 14.0 | ≥ 10 | met |'
  expect_line '| chain | ThreadedEngine ÷ Weft | 1.60 | ≤ 1.5 | **missed** |'
  expect_line '| METG(50%) | libomp (best peer) ÷ Weft | 5.00 | ≥ 7 | **missed** |'
  expect_line '| 1 writer, 10,000 readers | libomp (best peer) ÷ Weft | 5.00 | ≥ 1 | met |'
}

test_the_layer_is_judged_against_mxnet_and_is_no_peer() {
  script_runtime weft 'echo value=10'
  script_runtime layer 'echo value=20'
  script_runtime mxnet 'echo value=140'
  drive --rounds=1 --workloads=chain --runtimes=weft/default,layer,mxnet/default
  expect_line '| chain | MXNet ÷ MXNet layer | 7.00 | ≥ 8 | **missed** |'
  expect_line '| chain | MXNet (best peer) ÷ Weft | 14.0 | ≥ 5 | met |'
}

test_a_near_miss_is_not_rounded_away() {
  script_runtime weft 'echo value=1000'
  script_runtime libomp 'echo value=4999'
  drive --rounds=1 --workloads=chain --runtimes=weft/default,libomp
  expect_line '| chain | libomp (best peer) ÷ Weft | 4.999 | ≥ 5 | **missed** |'
}

test_growth_is_judged_against_the_smallest_size() {
  # shellcheck disable=SC2016 # For the script to expand. "--ops=100000" has 12 characters.
  script_runtime weft 'echo value=$((${#2} - 11))'
  drive --rounds=1 --workloads=growth/ops
  expect_match report '^\| 10\^6 operations.* \| 2\.00 \| ≤ 2 \| met \|$'
  expect_match report '^\| 10\^7 operations.* \| 3\.00 \| ≤ 2 \| \*\*missed\*\* \|$'
}

test_a_job_is_judged_by_its_time_for_each_unit() {
  # shellcheck disable=SC2016 # For the script to expand.
  script_runtime growth 'case $MXNET_ENGINE_TYPE/$1/$2 in
    NaiveEngine/many-leases/10000) echo 0.001 0 ;;
    NaiveEngine/many-leases/100000) echo 0.03 0 ;;
  esac'
  drive --rounds=1 --workloads=growth/many-leases
  expect_line '| 10^4 leases, in NaiveEngine | ns | 100 |'
  expect_match report '^\| 10\^5 leases.* \| 3\.00 \| ≤ 2 \| \*\*missed\*\* \|$'
}

test_commuting_is_judged_against_plain_writes() {
  # shellcheck disable=SC2016 # For the script to expand.
  script_runtime weft 'case $1 in commuting) echo value=80 ;; *) echo value=100 ;; esac'
  drive --rounds=1 --workloads=gradients --runtimes=weft/default
  expect_match report '^\| uneven gradients, commuting \| plain .* \| 1\.25 \| ≥ 1 \| met \|$'
}

if "$driver" --list | grep -F ' fib/2 ' >/dev/null; then
  test_recursion_is_judged_against_one_core() {
    script_runtime weft 'case $* in *"--cores=1 "*) echo value=150 ;; *) echo value=100 ;; esac'
    drive --rounds=1 --workloads=fib --runtimes=weft/default
    expect_match report '^\| fib, .* 2 cores \| 1 core ÷ .* \| 1\.50 \| ≥ 1\.6 \| \*\*missed\*\* \|$'
  }
fi

# Not under a sanitizer.
if "$driver" --list | grep -F ' instructions/' >/dev/null; then
  test_instructions_are_the_difference_of_two_counts() {
    script_runtime instructions 'exit 1'
    # shellcheck disable=SC2016 # For the script to expand.
    script_runtime valgrind 'file=${5#*=}; printf v >>calls; echo ops=10; echo totals: 500 >"$file.1"
      [[ $7 == plain ]] && echo totals: 2500 >"$file.2" || echo totals: 3300 >"$file.2"'
    mv bench-valgrind valgrind
    PATH=$PWD:$PATH drive --rounds=3 --workloads=instructions/all/plain,instructions/all/group
    expect_line '| a push and its run, plain | instructions | 200 |'
    expect_match report '^\| a push and its run, with a group .* \| 1\.40 \| ≤ 1\.3 \| \*\*missed'
    expect_equal "$(cat calls)" vv
  }
fi

# script_tracer END-OF-THE-FILE
script_tracer() {
  script_runtime weft "[[ -v WEFT_TRACE ]] || exec echo value=50
    printf '$1' >\"\$WEFT_TRACE\"; [[ \$* == *Naive* ]] && echo value=170 || echo value=140"
}

test_a_trace_is_judged_by_what_it_adds_and_is_removed() {
  mkdir temporary
  script_tracer '{"dropped_events":0}'
  TMPDIR=$PWD/temporary WEFT_TRACE=callers.json drive --rounds=1 --workloads=trace/chain
  expect_line '| chain of 10^5, traced | ns added, in Weft | 90.0 | ≤ 100 | met |'
  expect_line '| chain of 10^5, traced | ns added, in NaiveEngine | 120 | ≤ 100 | **missed** |'
  rmdir temporary
}

test_a_trace_that_is_not_whole_gives_no_figure() {
  script_tracer '{"dropped_events":7}'
  expect_status 1 drive --workloads=trace/chain
  expect_line '- Weft on chain of 10^5, traced: failed. Its trace has dropped events'
  script_tracer ''
  expect_status 1 drive --workloads=trace/chain
  expect_line '- Weft on chain of 10^5, traced: failed. Its trace has no end'
}

test_a_run_has_its_own_cores_and_settings() {
  # shellcheck disable=SC2016 # For the script to expand.
  script_runtime weft 'echo value=$(($(nproc) + ${MXNET_CPU_WORKER_NTHREADS:-0}))'
  MXNET_CPU_WORKER_NTHREADS=7 drive --rounds=1 --workloads=one-core/chain
  expect_line '| chain, one core only | ns | 1.00 |'
}

test_bad_arguments_are_refused() {
  expect_failure '"cha" is not among' "$driver" --workloads=chain,cha
  expect_failure '"tbb" is not among' "$driver" --runtimes=tbb
  expect_failure 'must be above 0' "$driver" --rounds=0
  expect_failure 'one of the workloads' "$faulty" cha
  expect_failure 'negative' "$faulty" chain --size=-1
  expect_failure 'several pushers' "$faulty" chain --pushers=2
  expect_failure 'can be replayed' "$faulty" round-trip --replay=10
  expect_failure 'needs --replay' "$faulty" graph-push
}

run_tests
