# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash

# For tests of programs. A script sources this, defines functions named test_*, and calls run_tests.
# Each test runs in a subshell, in an empty folder, and fails at its first command that does.

export LC_ALL=C

fail() {
  echo "$*" >&2
  exit 1
}

expect_equal() {
  [[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\""
}

# expect_match FILE PATTERN
expect_match() {
  grep -qE -e "$2" "$1" || fail "expected /$2/ in: $(cat "$1")"
}

# expect_failure PATTERN COMMAND...
# A sanitizer's report also ends in status 1, so the message has to be the only line.
expect_failure() {
  local pattern=$1 status=0
  shift
  "$@" 2>message || status=$?
  expect_match message "$pattern"
  [[ $(wc -l <message) == 1 ]] || fail "expected one line, got: $(cat message)"
  expect_equal "$status" 1
}

run_tests() {
  local names name log number=0

  scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch"' EXIT
  mapfile -t names < <(compgen -A function test_)
  echo "1..${#names[@]}"

  for name in "${names[@]}"; do
    log=$scratch/$name.log
    # Not inside an `if`, where bash would ignore errexit.
    (
      set -o errexit -o errtrace -o nounset -o pipefail
      trap 'echo "status $? at line $LINENO: $BASH_COMMAND" >&2' ERR
      mkdir "$scratch/$name"
      cd "$scratch/$name"
      "$name"
    ) </dev/null >"$log" 2>&1
    case $? in
    0) echo "ok $((++number)) ${name#test_}" ;;
    *)
      echo "not ok $((++number)) ${name#test_}"
      sed "s/^/$name: /" "$log" >&2
      ;;
    esac
  done
}
