#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/tap.sh"

root=$(realpath "$1")
first_source=$root/doc/examples/first.c

test_shows_the_first_program() {
  awk '/^```/ && inside { exit } inside; $0 == "```c" { inside = 1 }' "$root/README.md" >shown.c
  grep -v SPDX-License-Identifier "$first_source" | diff -u - shown.c
}

test_first_program_has_at_most_30_lines() {
  local n_lines
  n_lines=$(wc -l <"$first_source")
  ((n_lines <= 30)) || fail "it has $n_lines"
}

run_tests
