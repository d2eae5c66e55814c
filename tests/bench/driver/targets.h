/* SPDX-License-Identifier: Apache-2.0 */

/* What Weft aims for, judged by the medians of one run. */

#pragma once

#include "plan.h"

typedef struct {
  const Row *row;
  char *measure;
  double found; /* NAN if a result that it needs is lacking */
  gboolean is_floor;
  double bound;
} Target;

/* The targets of the rows that were planned, as Target. */
GArray *targets_judge (const Plan *plan);

/* "met", "missed" or "unknown". */
const char *target_get_verdict (const Target *target);
