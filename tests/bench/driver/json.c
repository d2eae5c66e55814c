/* SPDX-License-Identifier: Apache-2.0 */

#include "figures.h"
#include "report.h"

#include <math.h>

/* Appends a comma where one is due, then @name if it is not NULL. */
static void
begin_value (GString *out, const char *name)
{
  char last = out->str[out->len - 1];

  if (last != '{' && last != '[')
    g_string_append_c (out, ',');
  if (name != NULL)
    g_string_append_printf (out, "\"%s\":", name);
}

static void
open_list (GString *out, const char *name)
{
  begin_value (out, name);
  g_string_append_c (out, '[');
}

static void
open_item (GString *out)
{
  begin_value (out, NULL);
  g_string_append (out, "\n{");
}

static void
add_string (GString *out, const char *name, const char *text)
{
  begin_value (out, name);
  g_string_append_c (out, '"');
  for (const guchar *c = (const guchar *) text; *c != '\0'; c++) {
    if (*c < ' ' || *c == '"' || *c == '\\')
      g_string_append_printf (out, "\\u%04x", *c);
    else
      g_string_append_c (out, (char) *c);
  }
  g_string_append_c (out, '"');
}

/* JSON has no infinity, so a METG that was never reached is null too. */
static void
add_number (GString *out, const char *name, double value)
{
  begin_value (out, name);
  if (isfinite (value))
    g_string_append_printf (out, "%.9g", value);
  else
    g_string_append (out, "null");
}

static void
add_cell (GString *out, const Cell *cell, const Runtime *runtime)
{
  g_autoptr (GArray) curve = cell_get_curve (cell);

  open_item (out);
  add_string (out, "runtime", runtime->id);
  add_string (out, "status", cell_describe_status (cell));
  if (cell->message != NULL)
    add_string (out, "message", cell->message);
  add_number (out, "median", cell_get_median (cell));
  add_number (out, "spread", cell_get_spread (cell));
  add_number (out, "speed_up", cell_get_speed_up (cell));

  open_list (out, "samples");
  for (guint i = 0; i < cell->samples->len; i++)
    add_number (out, NULL, g_array_index (cell->samples, Sample, i).value);
  g_string_append_c (out, ']');

  open_list (out, "operations");
  for (guint i = 0; i < cell->samples->len; i++)
    add_number (out, NULL, g_array_index (cell->samples, Sample, i).n_ops);
  g_string_append_c (out, ']');

  open_list (out, "curve");
  for (guint i = 0; i < curve->len; i++) {
    open_item (out);
    add_number (out, "work_ns", g_array_index (curve, CurvePoint, i).work);
    add_number (out, "efficiency", g_array_index (curve, CurvePoint, i).efficiency);
    g_string_append_c (out, '}');
  }
  g_string_append (out, "]}");
}

static void
add_row (GString *out, const Row *row)
{
  open_item (out);
  add_string (out, "workload", row->id);
  add_string (out, "title", row->title);
  add_string (out, "unit", row->unit);
  add_string (out, "arguments", row->arguments);
  add_number (out, "cores", row->n_cores);
  open_list (out, "results");
  for (RuntimeId id = 0; id < N_RUNTIMES; id++)
    if (row->cells[id].is_planned)
      add_cell (out, &row->cells[id], &runtimes[id]);
  g_string_append (out, "]}");
}

static void
add_target (GString *out, const Target *target)
{
  open_item (out);
  add_string (out, "workload", target->row->id);
  add_string (out, "measure", target->measure);
  add_number (out, "found", target->found);
  add_number (out, target->is_floor ? "at_least" : "at_most", target->bound);
  add_string (out, "verdict", target_get_verdict (target));
  g_string_append_c (out, '}');
}

char *
report_as_json (const Plan *plan, const char *machine, GArray *targets)
{
  GString *out = g_string_new ("{");

  add_string (out, "machine", machine);
  add_string (out, "size", plan->is_tiny ? "tiny" : "full");
  add_number (out, "cores", plan->n_cores);
  add_number (out, "rounds", plan->n_rounds);
  add_number (out, "seconds", plan->seconds);

  open_list (out, "workloads");
  for (guint i = 0; i < plan->rows->len; i++)
    if (row_is_planned (plan->rows->pdata[i]))
      add_row (out, plan->rows->pdata[i]);
  g_string_append_c (out, ']');

  open_list (out, "targets");
  for (guint i = 0; i < targets->len; i++)
    add_target (out, &g_array_index (targets, Target, i));
  g_string_append (out, "]}\n");
  return g_string_free (out, FALSE);
}
