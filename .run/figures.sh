# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash

# ./run figures

source .run/common.sh
source .run/peers.sh

# run_figures [OPTION...] [RESULTS...]
run_figures() {
  download_peers matplotlib || say "Going on without it"
  PYTHONPATH=tests/bench:$peers_folder/matplotlib${PYTHONPATH:+:$PYTHONPATH} \
    python3 -B -m driver.publish "$@"
}
