#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# Backticks are Markdown's here.
# shellcheck disable=SC2016

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../examples/tap.sh"

root=$(realpath "$1")

check() {
  python3 "$root/tests/manual/check-pages.py" "$1"
}

test_code_is_tested_and_links_lead_somewhere() {
  check "$root"
}

test_notices_code_that_no_test_runs() {
  mkdir -p tests/manual
  echo 'first (); other (); second (); /* third (); */' >tests/manual/test.c
  printf '%s\n' '```c' 'first(); /* a remark */' '' 'second ();' '```' >README.md
  check .
  printf '%s\n' '```c' 'third ();' '```' >>README.md
  expect_failure '^README.md:6: this block is no excerpt' check .
  printf '%s\n' '```c' 'first ();' 'second ();' '```' >README.md
  expect_failure '^README.md:1: this block is no excerpt' check .
}

test_no_block_escapes() {
  mkdir -p doc/folder
  touch README.md
  printf '%s\n' '```c' 'first ();' '```' >doc/folder/page.md
  expect_failure '^doc/folder/page.md:1: this block is no excerpt' check .
  printf '%s\n' '```' 'first ();' '```' >doc/folder/page.md
  expect_failure ':1: this block must name' check .
  printf '%s\n' '- An item' '  ```c' '  first ();' '  ```' >doc/folder/page.md
  expect_failure ':2: a block must have' check .
  printf '%s\n' 'Text' '' '    first ();' >doc/folder/page.md
  expect_failure ':3: a block must have' check .
}

test_notices_broken_links() {
  mkdir doc
  echo "## 6. \`Naive\`'s thread" >doc/page.md
  echo '[`a`](doc/page.md#6-naives-thread)' >README.md
  check .
  echo '[`a`](doc/page.md#thread)' >README.md
  expect_failure '^README.md:1: there is no heading' check .
  echo '[a](page.md)' >README.md
  expect_failure '^README.md:1: there is no file' check .
}

run_tests
