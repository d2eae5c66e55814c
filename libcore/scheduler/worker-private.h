/* SPDX-License-Identifier: Apache-2.0 */

/* A worker is a thread while it runs a pool's operations: one of the pool's own, or a waiter. Its
 * state lives on that thread's stack. Other threads touch it only while it sleeps in one of the
 * pool's lists. */

#pragma once

#include "scheduler/pool-private.h"

#define WEFT_MAX_KEPT_CHILDREN 64

/* The throttle's last look at a worker. Its time is 0 until the first since that took its slot. */
typedef struct {
  gint64 time;
  guint64 n_taken, n_in_pool; /* the operations of the worker by then, and on trial the pool's */
  gint64 rate_to_beat;        /* 0 unless it is on trial, and negative if it cannot pass */
} WeftThrottleCheck;

struct WeftWorker {
  WeftExecutor executor;
  WeftPool *pool;
  WeftSlot *slot;           /* whose queue it uses; it may be another one after a wait */
  gboolean is_beyond_limit; /* it does not hold that slot */
  gboolean is_own_thread;   /* of the pool */
  gboolean is_in_lane;      /* of a graph, whose token it has left in its queue */
  WeftRunner *runner;
  WeftWait *wait; /* for which it works, or NULL */
  GList link;     /* while it sleeps or waits to resume */
  WeftSignal signal;

  /* Where it looks for work. */
  WeftOp *successor;
  WeftInbox *inbox;
  guint next_victim;
  gboolean prefers_old_work;
  gboolean steals_first; /* since the inbox has given it what was not ready */

  /* What it has pushed from one operation. */
  guint64 parent_seq;
  guint n_children;

  /* See worker-review.c. An interval of 0 asks for a review at once. */
  guint n_since_review, review_interval, review_stamp, batch_size;
  gint64 last_review;
  guint64 n_pushed; /* by a waiter that has come for its one pending push; otherwise 0 */
  gboolean has_short_ops, should_leave;
  gboolean shares_short_ops; /* with other workers, each on a core of its own */
  gint64 spin_credit;        /* how long it may yet spin in place of parking */
  guint team_size;           /* 0 until it has set one */
  gboolean is_sharing_budget;
  WeftSavedTeam *saved_team; /* what a waiter has to restore; NULL unless it is one */
  WeftThrottleCheck throttle;
};

/* The pool whose own thread this is, or NULL. */
extern _Thread_local WeftPool *weft_own_pool __attribute__ ((tls_model ("initial-exec")));
extern gboolean weft_is_child, weft_is_child_of_worker;

/* No lock is held for these, unless a comment says so. */
void weft_worker_init (WeftWorker *worker, WeftPool *pool, gboolean is_own_thread);

/* Runs operations in the worker's slot until there are none, or it should give the slot up. With a
 * @wait, it stops at the first that the wait does not need. */
void weft_worker_work (WeftWorker *worker, WeftRunner *runner, WeftWait *wait);

void *weft_pool_worker_main (void *data); /* it starts out counted as polling */
void weft_worker_review (WeftWorker *worker);
void weft_worker_choose_team (WeftWorker *worker, gboolean is_known_alone);

/* For a polling worker. @last is its previous sample, with a time of 0 if it has just woken. */
gboolean weft_throttle_admits (WeftWorker *worker, const WeftPoolSample *last,
                               const WeftPoolSample *now);

/* For a worker with a slot, which @n_busy counts too. */
gboolean weft_throttle_dismisses (WeftWorker *worker, guint n_busy, gint64 now);

/* The claim fails if no slot is free, or the pool is not running. */
gboolean weft_worker_claim_slot (WeftWorker *worker, WeftSlotState state);
void weft_worker_free_slot (WeftWorker *worker);

/* Around a wait of the WeftWorker's operation. */
void weft_worker_release_slot (WeftExecutor *executor);
void weft_worker_reacquire_slot (WeftExecutor *executor);

/* With the lock: lets a thread that has released its slot go on in @slot, or with NULL in none. */
void weft_worker_resume (WeftWorker *worker, WeftSlot *slot);

/* For a thread without a slot: runs the pool's next operations while @wait needs them. */
void weft_pool_help (WeftPool *pool, WeftWait *wait);

/* For a thread that is inside an operation. The first runs @op on top of that one. */
void weft_worker_run_nested (WeftWorker *worker, WeftOp *op);
gboolean weft_worker_wait (WeftWorker *worker, WeftWait *wait, GError **error);

/* Call it after taking operations, and before running the next. When a worker joins or the OpenMP
 * budget changes, all size their teams anew. */
static inline void
weft_worker_count_ops (WeftWorker *worker, guint n_ops)
{
  guint stamp = weft_ordered_get (&worker->pool->engine->openmp.n_changes) +
                weft_counter_get (&worker->pool->n_joins);

  worker->n_since_review += n_ops;
  if (worker->n_since_review >= worker->review_interval || stamp != worker->review_stamp) {
    worker->review_stamp = stamp;
    weft_worker_review (worker);
  }
}

/* The first operations that @parent pushes go to its worker's own queue, where its waits find them.
 * One that goes on pushing is a producer, for which an inbox is cheaper. */
static inline gboolean
weft_worker_keeps_child (WeftWorker *worker, const WeftOp *parent)
{
  worker->n_children = worker->parent_seq == parent->node.seq ? worker->n_children + 1 : 0;
  worker->parent_seq = parent->node.seq;
  return worker->n_children < WEFT_MAX_KEPT_CHILDREN;
}
