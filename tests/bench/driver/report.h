/* SPDX-License-Identifier: Apache-2.0 */

/* The forms of a run's results. Each function gives the text of a file. */

#pragma once

#include "targets.h"

/* Its tables are padded, so that they also read well in a terminal. */
char *report_as_markdown (const Plan *plan, const char *machine, GArray *targets);
char *report_as_json (const Plan *plan, const char *machine, GArray *targets);

/* SVG, or NULL if there is nothing to draw. */
char *plot_efficiency (const Plan *plan);
char *plot_scaling (const Plan *plan);
