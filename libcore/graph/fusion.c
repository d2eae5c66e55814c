/* SPDX-License-Identifier: Apache-2.0 */

/* Divides a graph's capturable operations into segments, and makes the fused graph. */

#include "graph/fusion-private.h"

#include "base/cancellation-private.h"
#include "tracker/observers-private.h"

/* An operation that is no member counts as a segment of its own here. */
typedef struct {
  guint32 first; /* of its segment */
  guint32 next;  /* in its segment, or WEFT_NO_INDEX */

  /* Only for the first. */
  guint32 last;
  guint32 n_accesses;
  gboolean is_closed;
} Link;

/* A commuting write is ordered by the host, and so is a deletion. */
static gboolean
is_capturable (const WeftOpDesc *op)
{
  return (op->flags & WEFT_OP_CAPTURABLE) && op->context.type == WEFT_DEVICE_GPU &&
         op->func != NULL && op->n_commutes == 0 && op->property != WEFT_PROPERTY_DELETE_VAR;
}

static gboolean
are_scheduled_alike (const WeftOpDesc *a, const WeftOpDesc *b)
{
  return a->priority == b->priority && a->group == b->group &&
         (a->property == WEFT_PROPERTY_GPU_PRIORITIZED) ==
             (b->property == WEFT_PROPERTY_GPU_PRIORITIZED);
}

/* A member moves up to the place of the first, so it must depend on no other operation between. */
static gboolean
may_join (const WeftGraph *graph, const Link *links, guint32 op, guint32 first)
{
  if (first == WEFT_NO_INDEX || links[first].is_closed ||
      !are_scheduled_alike (graph->ops[op], graph->ops[first]) ||
      links[first].n_accesses + weft_op_desc_count_vars (graph->ops[op]) > WEFT_MAX_OP_VARS)
    return FALSE;

  WEFT_FOR_EACH_PREDECESSOR (each, &graph->replayer->edges, op) {
    if (*each > first && links[*each].first != first)
      return FALSE;
  }
  return TRUE;
}

/* Each GPU has one segment that is open. It closes when an operation outside depends on it, so that
 * no operation waits for one that was pushed after it. */
static void
link_segments (const WeftGraph *graph, Link *links)
{
  guint32 open[WEFT_MAX_DEVICE_ID + 1];

  for (gsize gpu = 0; gpu < G_N_ELEMENTS (open); gpu++)
    open[gpu] = WEFT_NO_INDEX;

  for (guint32 op = 0; op < graph->n_ops; op++) {
    const WeftOpDesc *desc = graph->ops[op];
    guint32 first = op;

    if (is_capturable (desc)) {
      if (may_join (graph, links, op, open[desc->context.id]))
        first = open[desc->context.id];
      open[desc->context.id] = first;
    }

    links[op] = (Link){ .first = first, .next = WEFT_NO_INDEX };
    if (first != op)
      links[links[first].last].next = op;
    links[first].last = op;
    links[first].n_accesses += weft_op_desc_count_vars (desc);
    WEFT_FOR_EACH_PREDECESSOR (each, &graph->replayer->edges, op)
      links[links[*each].first].is_closed |= links[*each].first != first;
  }
}

/* Gives NULL if the operations stay as they are. @members has room for all. */
static WeftSegment *
try_segment (WeftGraph *graph, Link *links, guint32 first, guint32 *members, gconstpointer args)
{
  g_autoptr (GError) error = NULL;
  guint32 n_members = 0;

  for (guint32 op = first; op != WEFT_NO_INDEX; op = links[op].next)
    members[n_members++] = op;
  if (n_members == 1)
    return NULL;

  WeftSegment *segment = weft_segment_new (graph, members, n_members, args, &error);

  if (segment != NULL)
    return segment;

  weft_engine_log (graph->engine, "%u capturable operations, from number %u, stay on streams: %s",
                   n_members, first, error->message);
  for (guint32 i = 0; i < n_members; i++)
    links[members[i]] = (Link){ .first = members[i], .next = WEFT_NO_INDEX };
  return NULL;
}

/* Gives FALSE when memory is out. */
static gboolean
add_ops (WeftGraph *fused, gconstpointer args)
{
  WeftGraph *graph = fused->recorded;
  g_autofree Link *links = g_try_new (Link, graph->n_ops);
  g_autofree guint32 *members = g_try_new (guint32, graph->n_ops);

  fused->ops = g_try_new (WeftOpDesc *, graph->n_ops);
  fused->places = g_try_new (guint32, graph->n_ops);
  fused->ranks = g_try_new (guint32, graph->n_ops);
  if (links == NULL || members == NULL || fused->ops == NULL || fused->places == NULL ||
      fused->ranks == NULL)
    return FALSE;

  link_segments (graph, links);
  for (guint32 op = 0, rank = 0; op < graph->n_ops; op++) {
    if (links[op].first != op)
      continue;

    WeftSegment *segment = try_segment (graph, links, op, members, args);

    if (segment != NULL)
      segment->number = fused->n_segments++;
    fused->places[fused->n_ops] = op;
    fused->ranks[fused->n_ops] = rank;
    fused->ops[fused->n_ops] = segment != NULL ? segment->op : graph->ops[op];
    rank += weft_graph_op_count_ops (fused->ops[fused->n_ops++]);
  }
  return TRUE;
}

/* Gives NULL if there is no segment, or memory is out. */
static WeftGraph *
fuse (WeftGraph *graph, gconstpointer args, gsize args_size)
{
  g_autofree WeftArgsCopy *copy = g_try_malloc (sizeof *copy + args_size);
  WeftGraph *fused = copy != NULL ? g_try_new (WeftGraph, 1) : NULL;

  if (fused == NULL)
    return NULL;

  *fused = (WeftGraph){ .engine = graph->engine,
                        .recorded = graph,
                        .n_accesses = graph->n_accesses,
                        .any_flags = graph->any_flags,
                        .vars = graph->vars,
                        .n_vars = graph->n_vars,
                        .var_indices = graph->var_indices,
                        .stall_timer = weft_stall_timer_new (graph->replayer->scheduler->tracker) };
  if (fused->stall_timer == NULL || !add_ops (fused, weft_args_copy_fill (copy, args, args_size)) ||
      fused->n_segments == 0 || !weft_graph_prepare (fused, NULL) ||
      !weft_fused_graph_adopt_tickets (fused))
    g_clear_pointer (&fused, weft_fused_graph_free);
  return fused;
}

void
weft_fused_graph_free (WeftGraph *fused)
{
  if (fused == NULL)
    return;
  g_clear_pointer (&fused->stall_timer, weft_stall_timer_free);
  weft_replayer_free (fused->replayer);
  for (guint32 op = 0; op < fused->n_ops; op++)
    weft_segment_free (weft_segment_from_op (fused->ops[op]));
  g_free (fused->ranks);
  g_free (fused->places);
  g_free (fused->ops);
  g_free (fused);
}

/* While one thread captures, others push the operations as they are. */
WeftReplayer *
weft_graph_choose_replayer (WeftGraph *graph, gconstpointer args, gsize args_size)
{
  if (weft_get_trace_observer () != NULL)
    return graph->replayer;

  WeftGraph *fused = atomic_load_explicit (&graph->fused, memory_order_acquire);

  if (fused == NULL &&
      weft_counter_get (&graph->replayer->scheduler->tracker->state) == WEFT_TRACKER_OPEN &&
      !atomic_exchange_explicit (&graph->has_tried_fusing, TRUE, memory_order_relaxed)) {
    WEFT_DEFER_CANCELLATION;

    if (graph->replayer->gpu.type != 0 && weft_device_graphs_are_usable (graph->engine))
      fused = fuse (graph, args, args_size);
    atomic_store_explicit (&graph->fused, fused, memory_order_release);
  }
  return fused != NULL && !weft_stall_timer_is_inherited (fused->stall_timer) ? fused->replayer
                                                                              : graph->replayer;
}
