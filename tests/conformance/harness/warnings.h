/* SPDX-License-Identifier: Apache-2.0 */

/* Collects the warnings logged on any thread. One that no test claims fails the test. */

#pragma once

#include <glib.h>

void warnings_start_collecting (void);

/* Blocks until a warning contains @words, and claims it. A warning may be claimed repeatedly. */
void warnings_claim (const char *words);

/* How many of this test's warnings contain @words. Each reads "DOMAIN: MESSAGE". */
guint warnings_count (const char *words);

void warnings_assert_all_claimed (void);
