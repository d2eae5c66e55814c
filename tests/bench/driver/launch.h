/* SPDX-License-Identifier: Apache-2.0 */

/* Runs the runtimes' programs, one process for each measurement. */

#pragma once

#include "plan.h"

typedef struct {
  char *folder;     /* of the programs */
  guint time_limit; /* in seconds, for each process */
} Launcher;

/* Takes turns among the runtimes, so that a busy spell of the machine slows them alike. A cell that
 * gives no result once is not tried again. */
void launcher_run_plan (const Launcher *launcher, Plan *plan);
