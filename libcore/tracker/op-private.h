/* SPDX-License-Identifier: Apache-2.0 */

/* The record of an operation, from its push to its end. */

#pragma once

#include "base/float-modes-private.h"
#include "engine/completion-private.h"
#include "tracker/arena-private.h"
#include "tracker/epoch-private.h"
#include "tracker/tracked-var-private.h"

#include <weft/weft-tracker.h>

typedef struct {
  WeftTrackedVar *var;
  guint64 ticket;
} WeftAccess;

/* The traits of a record. */
enum {
  WEFT_OP_IS_ASYNC = 1 << 0,
  WEFT_OP_IS_NAMED = 1 << 1,
  WEFT_OP_IGNORES_MARKS = 1 << 2,
  WEFT_OP_HAS_EXTRAS = 1 << 3,
  WEFT_OP_HAS_LEFT_HINTS = 1 << 4, /* see wait-chain-private.h */
  WEFT_OP_IS_CANCELLED = 1 << 5,
  WEFT_OP_IS_HOST_ORDERED = 1 << 6, /* on a GPU, it waits for real ends: see gpu-private.h */
  WEFT_OP_IS_TIMED = 1 << 7,
  WEFT_OP_IS_STRICT = 1 << 8,
  WEFT_OP_IS_ORPHAN = 1 << 9,     /* a forked child has only to fail it */
  WEFT_OP_IS_WITHDRAWN = 1 << 10, /* see lease.c */
  WEFT_OP_HAS_COMMUTES = 1 << 11,
  WEFT_OP_IS_NESTED = 1 << 12,
  WEFT_OP_IS_BATCH = 1 << 13,     /* it is no operation, but leads to some: see batch-private.h */
  WEFT_OP_IS_MEMBER = 1 << 14,    /* of a batch; its data begins with a WeftOpMembership */
  WEFT_OP_KEEPS_DEVICE = 1 << 15, /* its function has promised to leave the device current */
};

#define WEFT_NO_SLOT G_MAXUINT16

#define WEFT_USER_WORDS_SIZE ((gsize) WEFT_RECORD_ALIGNMENT)

/* The values of a record's progress once it has stopped waiting. */
enum {
  WEFT_OP_RUNNING = 1 << 30,
  WEFT_OP_RETURNED,   /* set only if weft_op_has_start() */
  WEFT_OP_DESTROYING, /* its outcome and its versions stand, and its destroy is being called */
  WEFT_OP_OVER,       /* all that may be left is to count its ends on its variables */
  WEFT_OP_GONE,       /* nothing uses its record or its variables any more */
};

/* After the accesses come, each only if needed: a WeftOpCompletion, WeftOpTimes, WeftOpExtras, the
 * name, the data, the user words. */
struct WeftOp {
  /* Its seq is the place in push order. Its links and its key belong to the queue that it is in. In
   * a submission queue, next is the record that follows it. */
  WeftNode node;
  WeftEpoch *epoch;
  gint32 priority;
  guint32 n_writes;
  guint32 n_accesses;
  guint32 tail_size; /* of all that follows the accesses */

  union {
    WeftFunc func;
    WeftAsyncFunc async_func;
  };
  gpointer data;
  GDestroyNotify destroy;
  /* While it waits: how many accesses, from the first, are known to be due, plus one if it has its
   * commute tokens. Afterwards: its stage. One word for both saves a store at each push. */
  _Atomic (guint32) progress;
  WeftFloatControl float_modes; /* of its push */
  _Atomic (guint16) traits;
  guint16 pool;
  _Atomic (guint16) slot; /* of the pool, while it is in that one's ready queue */
  guint16 offset_in_chunk;
  guint8 device_type;
  guint8 device_id;
  guint8 property;
  guint32 n_updates : 24; /* only if it is strict: this many writes, the first ones, read too */

  _Alignas(WEFT_RECORD_ALIGNMENT)
      WeftAccess accesses[]; /* the writes first, and each variable once */
};

/* Bits of a WeftOpCompletion's signal. */
enum {
  WEFT_COMPLETION_RETURNED = 1 << 0,
  WEFT_COMPLETION_FINISHED = 1 << 1,
};

typedef struct WeftGpuSubmission WeftGpuSubmission;

/* The function's return and the completion come in either order, and the later one ends it. */
typedef struct {
  WeftCompletion head;
  WeftTracker *tracker;
  WeftOp *op;
  GError *error;
  GError *device_error;
  WeftGpuSubmission *submission;
  gpointer event; /* on the stream that the completion named */
  guint16 event_gpu;
  _Bool is_in_pool;
  WeftSignal signal;
} WeftOpCompletion;

/* For a trace, beside weft_op_get_start(). */
typedef struct {
  gint64 pushed;
  guint64 number; /* as its seq would be if one thread made all the pushes */
  guint64 parent; /* its number, or 0 */
  gint64 returned;
  guint32 thread;
} WeftOpTimes;

typedef struct {
  guint32 group;
  guint32 n_commutes; /* the last of its writes, by address */

  /* While it waits for commute tokens: see commute-private.h. */
  guint32 n_tries; /* to take them all at once */
  guint32 n_kept;  /* from the first on */

  /* Its place in the index of groups, if `link` is not NULL: see cancel-private.h. */
  WeftOp *next_in_bucket;
  WeftOp **link;
} WeftOpExtras;

typedef struct {
  /* Its place in push order. A batch may deal its sequence numbers out in any other order that the
   * dependencies allow, so that the queues prefer its critical path. */
  guint64 push_seq;
  /* So many accesses, the last ones, are in no count of their variables. Other dependencies already
   * order them before the next write. They are reads. */
  guint32 n_uncounted;
  guint32 index;
  guint32 n_ops;    /* that it stands for: 1, or several if it can be split */
  _Bool is_stalled; /* it is not ready, and is queued only to be split */
  /* With several, how many of their accesses each of its own stands for. Otherwise NULL. */
  const guint32 *weights;
  struct WeftBatch *batch;
} WeftOpMembership;

G_STATIC_ASSERT (sizeof (WeftOp) % WEFT_RECORD_ALIGNMENT == 0 &&
                 sizeof (WeftAccess) % WEFT_RECORD_ALIGNMENT == 0);
/* With one access it fills two cache lines. */
G_STATIC_ASSERT (sizeof (WeftOp) <= (gsize) 2 * WEFT_CACHE_LINE - sizeof (WeftAccess) ||
                 sizeof (WeftFloatControl) > 6);
G_STATIC_ASSERT (WEFT_CHUNK_SIZE <= G_MAXUINT16 && WEFT_MAX_DEVICE_ID <= G_MAXUINT8);

static inline WeftOp *
weft_op_from_node (WeftNode *node)
{
  return (WeftOp *) node;
}

static inline gboolean
weft_op_has (const WeftOp *op, guint traits)
{
  return (weft_counter_get (&op->traits) & traits) != 0;
}

/* Adds at most one trait and removes at most one. It is atomic, since any thread may cancel. */
static inline void
weft_op_change_traits (WeftOp *op, guint added, guint removed)
{
  if (added != 0 && !weft_op_has (op, added))
    atomic_fetch_or_explicit (&op->traits, added, memory_order_relaxed);
  if (removed != 0)
    atomic_fetch_and_explicit (&op->traits, ~removed, memory_order_relaxed);
}

static inline WeftChunk *
weft_op_get_chunk (WeftOp *op)
{
  return (WeftChunk *) ((char *) op - op->offset_in_chunk);
}

/* Where the next record of its chunk starts. */
static inline char *
weft_op_get_end (WeftOp *op)
{
  return (char *) &op->accesses[op->n_accesses] + op->tail_size;
}

static inline WeftOpCompletion *
weft_op_get_completion (WeftOp *op)
{
  return (WeftOpCompletion *) &op->accesses[op->n_accesses];
}

/* If it is not timed, this is where the next part starts. */
static inline WeftOpTimes *
weft_op_get_times (WeftOp *op)
{
  return (WeftOpTimes *) (weft_op_get_completion (op) +
                          (weft_op_has (op, WEFT_OP_IS_ASYNC) ? 1 : 0));
}

/* If it has none, this is where the next part starts. */
static inline WeftOpExtras *
weft_op_get_extras (const WeftOp *op)
{
  return (WeftOpExtras *) (weft_op_get_times ((WeftOp *) op) +
                           (weft_op_has (op, WEFT_OP_IS_TIMED) ? 1 : 0));
}

static inline guint32
weft_op_get_group (const WeftOp *op)
{
  return weft_op_has (op, WEFT_OP_HAS_EXTRAS) ? weft_op_get_extras (op)->group : 0;
}

static inline guint32
weft_op_count_commutes (const WeftOp *op)
{
  return G_UNLIKELY (weft_op_has (op, WEFT_OP_HAS_COMMUTES)) ? weft_op_get_extras (op)->n_commutes
                                                             : 0;
}

static inline gboolean
weft_op_commutes_on (const WeftOp *op, guint32 index)
{
  return index < op->n_writes && index >= op->n_writes - weft_op_count_commutes (op);
}

static inline guint64
weft_op_get_push_seq (const WeftOp *op)
{
  return weft_op_has (op, WEFT_OP_IS_MEMBER) ? ((const WeftOpMembership *) op->data)->push_seq
                                             : op->node.seq;
}

/* How many of its accesses, from the first, its end adds to their variables' counts. */
static inline guint32
weft_op_count_ends (const WeftOp *op)
{
  return op->n_accesses - (G_UNLIKELY (weft_op_has (op, WEFT_OP_IS_MEMBER))
                               ? ((const WeftOpMembership *) op->data)->n_uncounted
                               : 0);
}

/* How many pushed operations it counts as. */
static inline guint32
weft_op_count_ops (const WeftOp *op)
{
  return weft_op_has (op, WEFT_OP_IS_MEMBER) ? ((const WeftOpMembership *) op->data)->n_ops : 1;
}

/* How many pushed accesses the one at @index counts as. */
static inline guint32
weft_op_get_weight (const WeftOp *op, guint32 index)
{
  const WeftOpMembership *member = weft_op_has (op, WEFT_OP_IS_MEMBER) ? op->data : NULL;

  return member != NULL && member->weights != NULL ? member->weights[index] : 1;
}

/* Gives NULL if it has none. */
static inline const char *
weft_op_get_name (WeftOp *op)
{
  if (!weft_op_has (op, WEFT_OP_IS_NAMED))
    return NULL;
  return (const char *) (weft_op_get_extras (op) + (weft_op_has (op, WEFT_OP_HAS_EXTRAS) ? 1 : 0));
}

static inline void
weft_op_enter_stage (WeftOp *op, guint32 stage)
{
  atomic_store_explicit (&op->progress, stage, memory_order_release);
}

/* Valid for the thread that ends it, until it has its outcome. */
static inline gboolean
weft_op_was_called (const WeftOp *op)
{
  return weft_counter_get (&op->progress) >= WEFT_OP_RUNNING;
}

static inline gboolean
weft_op_has_outcome (const WeftOp *op)
{
  return weft_counter_get (&op->progress) >= WEFT_OP_DESTROYING;
}

static inline WeftContext
weft_op_get_context (const WeftOp *op)
{
  return (WeftContext){ .type = op->device_type, .id = op->device_id };
}

static inline gboolean
weft_op_is_on_cpu (const WeftOp *op)
{
  return op->device_type != WEFT_DEVICE_GPU;
}

/* Whether the time of its call is noted, for stall reports. For the plainest operations it is not,
 * since reading a clock would add a tenth to their cost. */
static inline gboolean
weft_op_has_start (const WeftOp *op)
{
  return weft_op_has (op, WEFT_OP_IS_NAMED | WEFT_OP_IS_TIMED | WEFT_OP_IS_ASYNC) ||
         !weft_op_is_on_cpu (op);
}

/* A running operation is in no queue, so the time of its call is kept in its node's key. */
static inline gint64
weft_op_get_start (const WeftOp *op)
{
  return (gint64) op->node.key;
}

static inline void
weft_op_set_start (WeftOp *op, gint64 time)
{
  op->node.key = (guint64) time;
}

/* Whether it may be called while its predecessors' work is still in flight on a GPU. */
static inline gboolean
weft_op_may_start_early (const WeftOp *op)
{
  return !weft_op_is_on_cpu (op) && op->pool != WEFT_NO_POOL &&
         op->property != WEFT_PROPERTY_DELETE_VAR && !weft_op_has (op, WEFT_OP_IS_HOST_ORDERED) &&
         weft_op_count_commutes (op) == 0;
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
weft_access_is_due (const WeftAccess *access)
{
  return weft_tracked_var_has_reached (access->var, access->ticket);
}

static inline gboolean
weft_op_is_ready (const WeftOp *op)
{
  for (guint32 i = 0; i < op->n_accesses; i++) {
    if (!weft_access_is_due (&op->accesses[i]))
      return FALSE;
  }
  return TRUE;
}

/* The slow half of weft_op_resolve(), in wait-chain.c. The accesses before @index are due. */
gboolean weft_op_resolve_from (WeftOp *op, guint32 index);

/* TRUE if @op may start. Otherwise it is now parked on the first variable that holds it up, and is
 * no longer the caller's. */
static inline gboolean
weft_op_resolve (WeftOp *op)
{
  guint32 i = weft_counter_get (&op->progress);

  while (i < op->n_accesses && weft_access_is_due (&op->accesses[i]))
    i++;
  return G_LIKELY (i == op->n_accesses &&
                   !weft_op_has (op, WEFT_OP_HAS_LEFT_HINTS | WEFT_OP_HAS_COMMUTES)) ||
         weft_op_resolve_from (op, i);
}

/* Whether a queue of ready operations would give @a before @b. */
static inline gboolean
weft_op_precedes (const WeftOp *a, const WeftOp *b)
{
  return a->priority != b->priority ? a->priority > b->priority : a->node.seq < b->node.seq;
}

/* For a queue of ready operations: by priority, then push order. */
static inline void
weft_op_enqueue (WeftOp *op, WeftQueue *queue)
{
  op->node.key = (guint64) ((gint64) G_MAXINT32 - op->priority);
  weft_queue_insert (queue, &op->node);
}
