/* SPDX-License-Identifier: Apache-2.0 */

/* From samples to the figures of a report. NAN stands for a figure that is not known, and INFINITY
 * for a METG that was never reached. */

#pragma once

#include "plan.h"

double cell_get_median (const Cell *cell);
double cell_get_speed_up (const Cell *cell);

/* Half of the interquartile range, as a share of the median. */
double cell_get_spread (const Cell *cell);

/* The median point of each grain that all rounds have, as CurvePoint, by growing grain. */
GArray *cell_get_curve (const Cell *cell);

/* "ok", "missing" and so on. */
const char *cell_describe_status (const Cell *cell);

/* Whether a program went wrong, as opposed to being absent or unsuited. */
gboolean cell_has_failed (const Cell *cell);

/* N_RUNTIMES if no peer has a result. */
RuntimeId row_find_best_peer (const Row *row);

/* Three significant digits or more, with commas between the thousands. */
char *format_figure (double value);
