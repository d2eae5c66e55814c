#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/tap.sh"

first=$(realpath "$1")

test_prints_the_product_of_the_squares() {
  "$first" >output
  expect_equal "$(cat output)" $((2 * 2 * 3 * 3))
}

run_tests
