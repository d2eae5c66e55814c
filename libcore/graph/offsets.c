/* SPDX-License-Identifier: Apache-2.0 */

/* Hands out a graph's tickets as a loop of pushes would, but from counts of zero. */

#include "graph/edges-private.h"

typedef struct {
  guint32 boundary;   /* or WEFT_NO_INDEX */
  guint32 open_group; /* an access, or WEFT_NO_INDEX */
} Cursor;

typedef struct {
  WeftEdges *edges;
  guint32 n_vars;
  Cursor *cursors; /* by variable */
} Counter;

/* Moves to the front those of @n_accesses that have the flag at @offset, and counts them. */
static guint32
partition (WeftGraphAccess *accesses, guint32 n_accesses, gsize offset)
{
  guint32 n_front = 0;

  for (guint32 i = 0; i < n_accesses; i++) {
    WeftGraphAccess access = accesses[i];

    if (G_STRUCT_MEMBER (_Bool, &access, offset)) {
      accesses[i] = accesses[n_front];
      accesses[n_front++] = access;
    }
  }
  return n_front;
}

static WeftVarBoundary *
get_boundary (Counter *counter, guint32 var)
{
  WeftEdges *edges = counter->edges;
  Cursor *cursor = &counter->cursors[var];

  if (cursor->boundary == WEFT_NO_INDEX) {
    cursor->boundary = edges->n_boundaries++;
    edges->boundaries[cursor->boundary] =
        (WeftVarBoundary){ .var = var, .open_group = WEFT_NO_INDEX };
  }
  return &edges->boundaries[cursor->boundary];
}

static void
use_first_ticket (Counter *counter, WeftGraphAccess *access)
{
  access->base = counter->n_vars + counter->cursors[access->var].boundary;
  access->offset = 0;
}

static void
count_write (Counter *counter, guint32 op, guint32 index, gboolean commutes)
{
  WeftGraphAccess *access = &counter->edges->accesses[index];
  WeftVarEffect *effect = &counter->edges->effects[access->var];
  Cursor *cursor = &counter->cursors[access->var];

  access->base = access->var;
  access->offset = effect->n_accesses;
  if (commutes && cursor->open_group != WEFT_NO_INDEX) {
    access->base = counter->edges->accesses[cursor->open_group].base;
    access->offset = counter->edges->accesses[cursor->open_group].offset;
  } else if (commutes && effect->n_accesses == 0) {
    get_boundary (counter, access->var)->begins_with_group = TRUE;
    use_first_ticket (counter, access);
  }
  cursor->open_group = commutes ? index : WEFT_NO_INDEX;
  effect->read_offset = ++effect->n_accesses;
  effect->n_writes++;
  counter->edges->last_writers[access->var] = op;
}

static void
count_read (Counter *counter, WeftGraphAccess *access)
{
  WeftVarEffect *effect = &counter->edges->effects[access->var];

  access->base = access->var;
  access->offset = effect->read_offset;
  if (effect->n_writes == 0) {
    get_boundary (counter, access->var)->begins_with_read = TRUE;
    use_first_ticket (counter, access);
  }
  counter->cursors[access->var].open_group = WEFT_NO_INDEX;
  effect->n_accesses += access->is_counted ? 1 : 0;
}

static void
count_op (Counter *counter, guint32 op, guint32 n_plain_writes)
{
  WeftGraphNode *node = &counter->edges->nodes[op];
  WeftGraphAccess *accesses = &counter->edges->accesses[node->first_access];
  guint32 n_accesses = weft_graph_node_count_accesses (node);

  node->n_updates = partition (accesses, n_plain_writes, offsetof (WeftGraphAccess, is_update));
  node->n_counted =
      node->n_writes + partition (accesses + node->n_writes, n_accesses - node->n_writes,
                                  offsetof (WeftGraphAccess, is_counted));
  node->is_only_followed &= node->n_counted == node->n_writes;
  for (guint32 i = 0; i < node->n_writes; i++)
    count_write (counter, op, node->first_access + i, i >= n_plain_writes);
  for (guint32 i = node->n_writes; i < n_accesses; i++)
    count_read (counter, &accesses[i]);
}

gboolean
weft_edges_compute_offsets (WeftEdges *edges, const WeftGraph *graph)
{
  g_autofree Cursor *cursors = g_try_new (Cursor, graph->n_vars + 1);
  Counter counter = { .edges = edges, .n_vars = graph->n_vars, .cursors = cursors };

  edges->effects = g_try_new0 (WeftVarEffect, graph->n_vars + 1);
  edges->last_writers = g_try_new (guint32, graph->n_vars + 1);
  edges->boundaries = g_try_new (WeftVarBoundary, graph->n_vars + 1);
  if (cursors == NULL || edges->effects == NULL || edges->last_writers == NULL ||
      edges->boundaries == NULL)
    return FALSE;

  for (guint32 var = 0; var < graph->n_vars; var++) {
    cursors[var] = (Cursor){ .boundary = WEFT_NO_INDEX, .open_group = WEFT_NO_INDEX };
    edges->last_writers[var] = WEFT_NO_INDEX;
  }
  for (guint32 op = 0; op < graph->n_ops; op++)
    count_op (&counter, op, graph->ops[op]->n_writes);
  for (guint32 var = 0; var < graph->n_vars; var++) {
    if (cursors[var].open_group != WEFT_NO_INDEX)
      get_boundary (&counter, var)->open_group = cursors[var].open_group;
  }
  return TRUE;
}
