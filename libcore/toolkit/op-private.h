/* SPDX-License-Identifier: Apache-2.0 */

/* The record of an operation, from its push to its end. */

#pragma once

#include "arena-private.h"
#include "completion-private.h"
#include "epoch-private.h"
#include "tracked-var-private.h"

#include <weft/weft-tracker.h>

typedef struct {
  WeftTrackedVar *var;
  guint64 ticket;
} WeftAccess;

enum {
  WEFT_OP_IS_ASYNC = 1 << 0,
  WEFT_OP_IS_NAMED = 1 << 1,
  WEFT_OP_IGNORES_MARKS = 1 << 2,
  WEFT_OP_IS_DELETION = 1 << 3,
  WEFT_OP_IS_NESTED = 1 << 4,
};

/* After the accesses come, each only if needed: a WeftOpCompletion, the name, the data. */
struct WeftOp {
  /* Its seq is the place in push order. In a stream, next is where the following record starts. */
  WeftNode node;
  WeftEpoch *epoch;
  gint32 priority;
  guint16 pool;
  guint16 offset_in_chunk;
  guint32 n_writes;
  guint32 n_accesses;

  union {
    WeftFunc func;
    WeftAsyncFunc async_func;
  };
  gpointer data;
  GDestroyNotify destroy;
  guint32 n_cleared; /* the accesses, from the first, whose turn is known to have come */
  guint8 traits;
  guint8 device_type;
  guint8 device_id;

  WeftAccess accesses[]; /* the writes first, and each variable once */
};

/* The function's return and the completion come in either order, and the later one ends it. */
typedef struct {
  WeftCompletion head;
  WeftTracker *tracker;
  WeftOp *op;
  GError *error;
  GError *device_error;
  WeftSignal signal;
} WeftOpCompletion;

G_STATIC_ASSERT (WEFT_CHUNK_SIZE <= G_MAXUINT16 && WEFT_MAX_DEVICE_ID <= G_MAXUINT8);

static inline WeftOp *
weft_op_from_node (WeftNode *node)
{
  return (WeftOp *) node;
}

static inline WeftChunk *
weft_op_get_chunk (WeftOp *op)
{
  return (WeftChunk *) ((char *) op - op->offset_in_chunk);
}

static inline WeftOpCompletion *
weft_op_get_completion (WeftOp *op)
{
  return (WeftOpCompletion *) &op->accesses[op->n_accesses];
}

/* Gives NULL if it has none. */
static inline const char *
weft_op_get_name (WeftOp *op)
{
  if (!(op->traits & WEFT_OP_IS_NAMED))
    return NULL;
  return (const char *) (weft_op_get_completion (op) + (op->traits & WEFT_OP_IS_ASYNC ? 1 : 0));
}

static inline gboolean
weft_op_is_on_cpu (const WeftOp *op)
{
  return op->device_type != WEFT_DEVICE_GPU;
}

/* Whether @op is among the writes that a wait on @var with @ticket waits for. */
static inline gboolean
weft_op_writes_before (const WeftOp *op, const WeftTrackedVar *var, guint64 ticket)
{
  for (guint32 i = 0; i < op->n_writes; i++) {
    if (op->accesses[i].var == var)
      return op->accesses[i].ticket < ticket;
  }
  return FALSE;
}

static inline gboolean
weft_op_is_ready (const WeftOp *op)
{
  for (guint32 i = 0; i < op->n_accesses; i++) {
    if (!weft_tracked_var_has_reached (op->accesses[i].var, op->accesses[i].ticket))
      return FALSE;
  }
  return TRUE;
}

/* TRUE if @op is ready. Otherwise it is now parked on the first variable that holds it up, and is
 * no longer the caller's. */
static inline gboolean
weft_op_resolve (WeftOp *op)
{
  for (guint32 i = op->n_cleared; i < op->n_accesses; i++) {
    const WeftAccess *access = &op->accesses[i];

    if (G_LIKELY (weft_tracked_var_has_reached (access->var, access->ticket)))
      continue;
    op->n_cleared = i + 1;
    if (weft_tracked_var_park (access->var, &op->node, access->ticket))
      return FALSE;
  }
  return TRUE;
}

/* For a queue of ready operations: by priority, then push order. Among equals the hurried come
 * before the others, and the newest of them first. */
static inline void
weft_op_enqueue (WeftOp *op, WeftQueue *queue, gboolean is_hurried)
{
  guint64 rank = is_hurried ? G_MAXINT32 - (op->node.seq & G_MAXINT32) : G_MAXUINT32;

  op->node.key = (guint64) ((gint64) G_MAXINT32 - op->priority) << 32 | rank;
  weft_queue_insert (queue, &op->node);
}

/* @op is in a queue of ready operations. */
static inline gboolean
weft_op_is_hurried (const WeftOp *op)
{
  return (guint32) op->node.key != G_MAXUINT32;
}
