/* SPDX-License-Identifier: Apache-2.0 */

/* A graph's dependencies, and its tickets as offsets from those that a push finds.
 *
 * An edge that others imply costs nothing when the graph runs. Its later operation does not check
 * that ticket, and a read at its beginning is left out of its variable's counts. */

#pragma once

#include "graph/graph-private.h"

#define WEFT_NO_INDEX G_MAXUINT32

/* A push gives an array of bases: each variable's count of accesses, and then the ticket of each
 * variable's first access, for those where that is a read or a commuting write. */
typedef struct {
  guint32 var;
  guint32 base; /* its ticket is that base plus the offset */
  guint32 offset;
  _Bool is_checked;
  _Bool is_counted;
  _Bool is_update; /* a strict operation's write that also reads */
} WeftGraphAccess;

/* The accesses are in a record's order: updates, other writes, commuting writes, counted reads,
 * other reads. Each list ends where the next node's begins. */
typedef struct {
  guint32 first_access;
  guint32 first_predecessor;
  guint32 n_updates;
  guint32 n_writes; /* of any kind */
  guint32 n_counted;

  /* An operation that waits for nothing but this one's writes, or WEFT_NO_INDEX. */
  guint32 follower;
  /* Nobody else can be waiting for any of its ends. */
  _Bool is_only_followed;

  /* Given to the analysis. A plain operation may run without a record. */
  _Bool is_plain;
  guint16 pool;
} WeftGraphNode;

/* What one push adds to a variable. */
typedef struct {
  guint32 n_accesses; /* that are counted */
  guint32 n_writes;
  guint32 read_offset; /* the accesses up to the last write */
} WeftVarEffect;

/* For a variable that begins with a read, or that has commuting writes. */
typedef struct {
  guint32 var;
  _Bool begins_with_read;
  _Bool begins_with_group;
  guint32 open_group; /* an access of the group that it ends with, or WEFT_NO_INDEX */
} WeftVarBoundary;

typedef struct {
  WeftGraphNode *nodes; /* by operation, and one more for the ends of the lists */
  WeftGraphAccess *accesses;
  /* Without most of the implied edges. Commuting writes are here as if they kept their order. */
  guint32 *predecessors;

  WeftVarEffect *effects;      /* by variable */
  guint32 *last_writers;       /* likewise, or WEFT_NO_INDEX */
  WeftVarBoundary *boundaries; /* in the order of their bases */
  guint32 n_boundaries;
  gboolean has_commutes;
} WeftEdges;

/* @edges is zero but for its nodes, which have their given fields. Gives FALSE when memory is out.
 */
gboolean weft_edges_find (WeftEdges *edges, const WeftGraph *graph);

/* The second half of that, in offsets.c. */
gboolean weft_edges_compute_offsets (WeftEdges *edges, const WeftGraph *graph);

void weft_edges_clear (WeftEdges *edges);

static inline guint32
weft_graph_node_count_accesses (const WeftGraphNode *node)
{
  return node[1].first_access - node->first_access;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare */
#define WEFT_FOR_EACH_PREDECESSOR(each, edges, op)                                                 \
  for (const guint32 *each = &(edges)->predecessors[(edges)->nodes[op].first_predecessor];         \
       each < &(edges)->predecessors[(edges)->nodes[(op) + 1].first_predecessor]; each++)
/* NOLINTEND(bugprone-macro-parentheses) */
