/* SPDX-License-Identifier: Apache-2.0 */

#include "figures.h"

#include <math.h>
#include <string.h>

static int
compare_doubles (gconstpointer a, gconstpointer b)
{
  double x = *(const double *) a, y = *(const double *) b;

  return (x > y) - (x < y);
}

/* Of the double at @offset in each of @records. */
static double
get_quantile (GArray *records, gsize offset, double share)
{
  g_autoptr (GArray) values = g_array_new (FALSE, FALSE, sizeof (double));
  gsize record_size = g_array_get_element_size (records);

  if (records->len == 0)
    return NAN;
  for (guint i = 0; i < records->len; i++)
    g_array_append_vals (values, records->data + i * record_size + offset, 1);
  g_array_sort (values, compare_doubles);

  double place = share * (values->len - 1);
  double below = g_array_index (values, double, (guint) floor (place));
  double above = g_array_index (values, double, (guint) ceil (place));

  return below == above ? below : below + (place - floor (place)) * (above - below);
}

/* A runtime that went wrong in one round gets no credit for the others. */
static double
get_sample_quantile (const Cell *cell, gsize offset, double share)
{
  return cell->status == BENCH_OK ? get_quantile (cell->samples, offset, share) : NAN;
}

double
cell_get_median (const Cell *cell)
{
  return get_sample_quantile (cell, offsetof (Sample, value), 0.5);
}

double
cell_get_speed_up (const Cell *cell)
{
  return get_sample_quantile (cell, offsetof (Sample, speed_up), 0.5);
}

double
cell_get_spread (const Cell *cell)
{
  double range = get_sample_quantile (cell, offsetof (Sample, value), 0.75) -
                 get_sample_quantile (cell, offsetof (Sample, value), 0.25);

  return range / 2 / cell_get_median (cell);
}

GArray *
cell_get_curve (const Cell *cell)
{
  GArray *curve = g_array_new (FALSE, FALSE, sizeof (CurvePoint));
  g_autoptr (GArray) points = g_array_copy (cell->curve);
  g_autoptr (GArray) step = g_array_copy (curve);

  G_STATIC_ASSERT (offsetof (CurvePoint, grain) == 0);
  g_array_sort (points, compare_doubles);

  for (guint i = 0; cell->status == BENCH_OK && i < points->len; i++) {
    CurvePoint point = g_array_index (points, CurvePoint, i);

    g_array_append_val (step, point);
    if (i + 1 < points->len && g_array_index (points, CurvePoint, i + 1).grain == point.grain)
      continue;
    point.work = get_quantile (step, offsetof (CurvePoint, work), 0.5);
    point.efficiency = get_quantile (step, offsetof (CurvePoint, efficiency), 0.5);
    /* Only its worst rounds take a runtime past the usual end of the sweep. */
    if (step->len == cell->samples->len)
      g_array_append_val (curve, point);
    g_array_set_size (step, 0);
  }
  return curve;
}

const char *
cell_describe_status (const Cell *cell)
{
  static const char *const words[] = {
    [BENCH_OK] = "ok",
    [BENCH_FAILED] = "failed",
    [BENCH_WRONG_RESULT] = "wrong result",
    [BENCH_INEXPRESSIBLE] = "n/a",
    [BENCH_MISSING] = "missing",
    [BENCH_TIMED_OUT] = "timed out",
  };

  return words[cell->status];
}

gboolean
cell_has_failed (const Cell *cell)
{
  return cell->status != BENCH_OK && cell->status != BENCH_INEXPRESSIBLE &&
         cell->status != BENCH_MISSING;
}

RuntimeId
row_find_best_peer (const Row *row)
{
  RuntimeId best = N_RUNTIMES;

  for (RuntimeId id = FIRST_PEER; id < N_RUNTIMES; id++) {
    double median = cell_get_median (&row->cells[id]);

    if (!isnan (median) && (best == N_RUNTIMES || median < cell_get_median (&row->cells[best])))
      best = id;
  }
  return best;
}

char *
format_figure (double value)
{
  if (!isfinite (value))
    return g_strdup (isnan (value) ? "?" : "∞");

  GString *text = g_string_new (NULL);
  int n_decimals = value <= 0 ? 0 : CLAMP (2 - (int) floor (log10 (value)), 0, 4);

  g_string_printf (text, "%.*f", n_decimals, value);
  for (gssize place = (gssize) strcspn (text->str, ".") - 3; place > (value < 0); place -= 3)
    g_string_insert_c (text, place, ',');
  return g_string_free (text, FALSE);
}
