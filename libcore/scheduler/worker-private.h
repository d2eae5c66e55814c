/* SPDX-License-Identifier: Apache-2.0 */

/* A worker is a thread while it runs a pool's operations: one of the pool's own, or a waiter. Its
 * state lives on that thread's stack. Other threads touch it only while it sleeps in one of the
 * pool's lists. */

#pragma once

#include "engine/openmp-private.h"
#include "scheduler/pool-private.h"

#define WEFT_MAX_KEPT_CHILDREN 64

struct WeftWorker {
  WeftExecutor executor;
  WeftPool *pool;
  WeftSlot *slot;            /* whose queue it uses; it may be another one after a wait */
  gboolean is_beyond_limit;  /* it does not hold that slot */
  gboolean is_own_thread;    /* of the pool */
  WeftWait *wait;            /* for which it works, or NULL */
  gboolean is_in_round_trip; /* it waits for the one operation that it has pushed since it left */
  gboolean is_in_lane;       /* of a graph, whose token it has left in its queue */

  /* While it sleeps or waits to resume. */
  GList link;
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

  /* Every few operations it reviews the following: see weft_worker_review(). */
  guint n_until_review;
  guint review_interval;
  guint review_stamp;
  gint64 last_review;
  guint batch_size;
  gboolean was_idle; /* since the last review */
  gboolean has_short_ops;
  gboolean shares_short_ops; /* with other workers, each on a core of its own */
  gint64 spin_credit;        /* how long it may yet spin in place of parking */
  guint team_size;           /* 0 until it has set one */
  WeftSavedTeam *saved_team; /* what a waiter has to restore; NULL unless it is one */
  gboolean is_sharing_budget;
  gboolean should_leave;

  /* See throttle.c. */
  struct {
    guint n_checks;      /* since it took its slot, up to 2 */
    gint64 time;         /* of the last, */
    guint64 n_taken;     /* and the operations that it had run or parked by then */
    gint64 rate_to_beat; /* 0 unless it is on trial */
    guint64 n_at_start;  /* the whole pool's count when the trial began */
  } throttle;
};

/* worker.c. No lock is held. */

void weft_worker_init (WeftWorker *worker, WeftPool *pool, gboolean is_own_thread);
void weft_worker_open_runner (WeftWorker *worker, WeftRunner *runner);

/* Runs operations in the worker's slot until there are none, or it should give the slot up. With a
 * @wait, it stops at the first that the wait does not need. */
void weft_worker_work (WeftWorker *worker, WeftRunner *runner, WeftWait *wait);

/* For a worker that has no successor: makes the oldest of what is first in the pool's queues its
 * successor. Gives FALSE if nothing there is from before @seq. */
gboolean weft_worker_take_older (WeftWorker *worker, WeftRunner *runner, guint64 seq);

/* worker-review.c. No lock is held. */

void weft_worker_review (WeftWorker *worker);
void weft_worker_set_team (WeftWorker *worker);

/* For operations that it has run without taking them from a queue. */
void weft_worker_count_run (WeftWorker *worker, guint n_ops);

/* Call it after taking an operation, and before running it. */
static inline void
weft_worker_count_op (WeftWorker *worker)
{
  WeftPool *pool = worker->pool;
  guint stamp = atomic_load_explicit (pool->n_budget_changes, memory_order_acquire) +
                weft_counter_get (&pool->n_joins);

  if (G_UNLIKELY (--worker->n_until_review == 0) || G_UNLIKELY (stamp != worker->review_stamp)) {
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

/* worker-thread.c */

/* @data is the pool. It starts out counted as polling. */
void *weft_pool_worker_main (void *data);

/* In a forked child, on the forking thread. */
void weft_pool_note_fork (void);

/* The pool of which the calling thread is a worker, or NULL. */
WeftPool *weft_pool_get_own (void);

/* throttle.c. No lock is held. */

/* For a polling worker. @last is its previous sample, or NULL if it has just woken. */
gboolean weft_throttle_admits (WeftWorker *worker, const WeftPoolSample *last,
                               const WeftPoolSample *now);

/* For a worker with a slot, which @n_busy counts too. */
gboolean weft_throttle_dismisses (WeftWorker *worker, guint n_busy, gint64 now);

/* pool-resume.c */

/* Around a wait of the WeftWorker's operation. These two take the lock. */
void weft_worker_release_slot (WeftExecutor *executor);
void weft_worker_reacquire_slot (WeftExecutor *executor);

/* pool-waiter.c. No lock is held. */

/* For a thread that is inside an operation: runs a write of @var before @ticket, if that is in the
 * worker's own queue. */
gboolean weft_worker_run_writer (WeftWorker *worker, WeftTrackedVar *var, guint64 ticket);

/* For a thread that is inside an operation. Otherwise as a WeftWaitFunc. */
gboolean weft_worker_wait (WeftWorker *worker, WeftWait *wait, GError **error);
