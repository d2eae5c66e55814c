/* SPDX-License-Identifier: Apache-2.0 */

/* The order of a graph's operations, and their division among workers. */

#include "graph/schedule-private.h"

/* Less work than this is not worth the cache misses of handing it to another core. */
#define MIN_LANE_COST (2 * WEFT_MICROSECOND)

#define NEGLIGIBLE_FRACTION 16

#define DIGIT_BITS 8

/* A stable radix sort of @order by the operations' @keys. Gives FALSE when memory is out. */
static gboolean
sort_by_key (guint32 *order, guint32 length, const guint64 *keys)
{
  const guint64 digit_mask = (1 << DIGIT_BITS) - 1;
  g_autofree guint32 *sorted = g_try_new (guint32, length);
  guint64 differing = 0;

  if (sorted == NULL)
    return FALSE;
  for (guint32 i = 0; i < length; i++)
    differing |= keys[i] ^ keys[0];
  for (guint shift = 0; shift < 64; shift += DIGIT_BITS) {
    guint32 starts[(1 << DIGIT_BITS) + 1] = { 0 };

    if ((differing >> shift & digit_mask) == 0)
      continue;
    for (guint32 i = 0; i < length; i++)
      starts[(keys[i] >> shift & digit_mask) + 1]++;
    for (gsize digit = 0; digit < digit_mask; digit++)
      starts[digit + 1] += starts[digit];
    for (guint32 i = 0; i < length; i++)
      sorted[starts[keys[order[i]] >> shift & digit_mask]++] = order[i];
    memcpy (order, sorted, length * sizeof *order);
  }
  return TRUE;
}

static void
order_by_push (guint32 *order, guint32 n_ops)
{
  for (guint32 op = 0; op < n_ops; op++)
    order[op] = op;
}

static gboolean
order_by_chains (const WeftScheduleInput *input, guint32 *order)
{
  g_autofree _Bool *is_placed = g_try_new0 (_Bool, input->graph->n_ops);

  for (guint32 first = 0; is_placed != NULL && first < input->graph->n_ops; first++) {
    for (guint32 op = first; op != WEFT_NO_INDEX && !is_placed[op];
         op = input->edges->nodes[op].follower) {
      is_placed[op] = TRUE;
      *order++ = op;
    }
  }
  return is_placed != NULL;
}

/* Sets each key to the time by which the operation's start could be put off, if the graph had to
 * end as early as it can. Gives that earliest end, which is the length of the critical path.
 * With no @costs, each operation takes one unit. */
static guint64
find_latest_starts (const WeftScheduleInput *input, const guint32 *costs, guint64 *keys)
{
  guint32 n_ops = input->graph->n_ops;
  guint64 longest = 0;

  memset (keys, 0, n_ops * sizeof *keys);
  for (guint32 op = n_ops; op-- > 0;) {
    keys[op] += costs != NULL ? costs[op] : 1;
    longest = MAX (longest, keys[op]);
    WEFT_FOR_EACH_PREDECESSOR (each, input->edges, op)
      keys[*each] = MAX (keys[*each], keys[op]);
  }
  for (guint32 op = 0; op < n_ops; op++)
    keys[op] = longest - keys[op];
  return longest;
}

static void
find_depths (const WeftScheduleInput *input, guint64 *depths)
{
  for (guint32 op = 0; op < input->graph->n_ops; op++) {
    depths[op] = 0;
    WEFT_FOR_EACH_PREDECESSOR (each, input->edges, op)
      depths[op] = MAX (depths[op], depths[*each] + 1);
  }
}

static guint64
get_plain_cost (const WeftScheduleInput *input, guint32 op)
{
  return input->edges->nodes[op].is_plain ? input->costs[op] : 0;
}

/* Cuts the operations of each depth into equal shares, in push order. A program pushes the
 * operations on neighbouring data one after the other, so those stay on one core. */
static void
divide_levels (const WeftScheduleInput *input, const guint32 *by_depth, const guint64 *depths,
               guint n_lanes, guint16 *lanes)
{
  for (guint32 first = 0, end = 0; first < input->graph->n_ops; first = end) {
    guint64 total = 0, before = 0;

    for (; end < input->graph->n_ops && depths[by_depth[end]] == depths[by_depth[first]]; end++)
      total += get_plain_cost (input, by_depth[end]);
    for (guint32 i = first; total > 0 && i < end; i++) {
      guint64 cost = get_plain_cost (input, by_depth[i]);

      lanes[by_depth[i]] = (guint16) MIN ((before + cost / 2) * n_lanes / total, n_lanes - 1);
      before += cost;
    }
  }
}

gboolean
weft_has_remote_input (const WeftEdges *edges, const guint16 *lanes, guint32 op)
{
  WEFT_FOR_EACH_PREDECESSOR (each, edges, op) {
    if (lanes[*each] != lanes[op])
      return TRUE;
  }
  return FALSE;
}

/* Within a depth it keeps @order, except that what needs another lane goes last, which
 * gives that lane's result time to arrive. */
static guint
order_for_lanes (const WeftScheduleInput *input, guint64 path_length, guint64 *keys, guint32 *order,
                 guint16 *lanes)
{
  guint32 n_ops = input->graph->n_ops;
  guint64 total = 0, n_levels = 1;

  find_depths (input, keys);
  for (guint32 op = 0; op < n_ops; op++) {
    total += get_plain_cost (input, op);
    n_levels = MAX (n_levels, keys[op] + 1);
  }

  /* One operation that lost its core while it was timed makes the critical path look long. So the
   * graph's mean width counts too. */
  guint64 n_busy = MAX ((total + path_length * 3 / 4) / MAX (path_length, 1),
                        input->placement->n_plain / n_levels);
  guint n_lanes =
      (guint) MIN (MIN (n_busy, total / MIN_LANE_COST), input->placement->max_main_lanes);

  if (n_lanes < 2)
    return 1;

  g_autofree guint32 *by_depth = g_try_new (guint32, n_ops);

  if (by_depth == NULL)
    return 0;
  order_by_push (by_depth, n_ops);
  if (!sort_by_key (by_depth, n_ops, keys))
    return 0;
  divide_levels (input, by_depth, keys, n_lanes, lanes);
  for (guint32 op = 0; op < n_ops; op++)
    keys[op] = 2 * keys[op] + (weft_has_remote_input (input->edges, lanes, op) ? 1 : 0);
  return sort_by_key (order, n_ops, keys) ? n_lanes : 0;
}

guint
weft_order_ops (const WeftScheduleInput *input, WeftScheduleKind kind, guint32 *order,
                guint16 *lanes)
{
  guint32 n_ops = input->graph->n_ops;

  if (kind == WEFT_SCHEDULE_SERIAL)
    return order_by_chains (input, order) ? 1 : 0;
  order_by_push (order, n_ops);
  if (input->placement->keeps_push_order)
    return 1;

  g_autofree guint64 *keys = g_try_new (guint64, n_ops);

  if (keys == NULL)
    return 0;

  guint64 path_length = find_latest_starts (input, input->costs, keys);
  guint64 total = 0;

  for (guint32 op = 0; op < n_ops; op++)
    total += input->costs[op];

  /* Any order that keeps the workers busy loses at most the length of the critical path. If that is
   * little, push order is better, since it is the program's own way through its memory. */
  if (path_length * input->placement->max_main_lanes * NEGLIGIBLE_FRACTION > total) {
    /* The noise in measured times would shuffle a lane's neighbouring operations. */
    if (kind == WEFT_SCHEDULE_PARALLEL)
      find_latest_starts (input, NULL, keys);
    if (!sort_by_key (order, n_ops, keys))
      return 0;
  }
  return kind == WEFT_SCHEDULE_PARALLEL ? order_for_lanes (input, path_length, keys, order, lanes)
                                        : 1;
}
