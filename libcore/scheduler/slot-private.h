/* SPDX-License-Identifier: Apache-2.0 */

/* A slot is the right to run one of a pool's operations at a time. It comes with a queue of ready
 * operations, so what its holder releases or pushes stays on that core unless it is stolen. Any
 * thread may use the queue, whether or not the slot has a holder. */

#pragma once

#include "tracker/runner-private.h"
#include "tracker/wait-chain-private.h"

typedef struct WeftPool WeftPool;
typedef struct WeftWorker WeftWorker;

typedef enum {
  WEFT_SLOT_FREE,
  WEFT_SLOT_JOINING, /* its holder has not looked for an operation yet */
  WEFT_SLOT_BUSY,
  WEFT_SLOT_SEARCHING, /* its holder has no operation, and spins */
} WeftSlotState;

/* The three parts change at different rates, and different threads read them. */
typedef struct {
  WEFT_OWN_LINE WeftSpinLock lock;
  atomic_bool is_neglected; /* nothing was taken since another worker last looked */
  atomic_bool wants_holder; /* it has work that a graph has planned for one more worker */
  atomic_uint length;
  _Atomic (gint64) top_priority; /* G_MININT64 if it is empty */
  _Atomic (guint64) first_seq;   /* WEFT_NEVER if the top priority is negative */
  WeftQueue ready;
  gpointer policy_queue;  /* if not NULL, the ready operations are in this too */
  guint n_overtakers;     /* added since the policy last chose the oldest */
  guint64 overdue_before; /* a seq: these go first, whatever the policy says */

  /* Its holder counts the operations that it runs or parks. */
  WEFT_OWN_LINE _Atomic (guint64) n_foreign; /* pushed from outside, or stolen */
  _Atomic (guint64) n_nested, n_parked;
  guint64 review_key; /* these two are for round trips: see worker-review.c */
  gint64 alone_until;

  WEFT_OWN_LINE _Atomic (WeftSlotState) state;
  atomic_int cpu;           /* on which its holder last was */
  atomic_uint cache_domain; /* of that CPU */
  WeftPool *pool;
  guint16 index;
  guint32 id; /* for a variable's ready_queue: pool number × WEFT_MAX_POOL_WORKERS + index */
} WeftSlot;

/* These wake a worker if none is polling. The second parks those of @ops that are not ready. */
void weft_slot_add (WeftSlot *slot, WeftOp *op);
void weft_slot_resolve_and_add (WeftSlot *slot, WeftNodeList *ops);

/* Takes the next operation, or gives NULL if the top priority is below @priority. */
WeftOp *weft_slot_take (WeftSlot *slot, gint64 priority);

/* Takes the queue's write of @var, if that comes before @ticket and the caller may run it. With a
 * @chain, that must end in the write. */
WeftOp *weft_slot_take_writer (WeftSlot *slot, WeftTrackedVar *var, guint64 ticket,
                               const WeftWaitChain *chain, gboolean is_own_thread);

/* Takes @op back if it is in one of the pool's ready queues. The caller keeps its memory. */
gboolean weft_pool_take_back (WeftPool *pool, WeftOp *op);
