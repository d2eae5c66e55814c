/* SPDX-License-Identifier: Apache-2.0 */

/* A pool: its slots, its inboxes, and the threads that run its operations. A thread gives its slot
 * up while its operation waits, so there may be more threads than slots.
 *
 * A worker without a slot either sleeps, or polls: it looks for work every few microseconds. If a
 * slot is free, then a worker is polling, or else there is no work and the pool is armed, which
 * makes the next thread that adds work wake one. So while work keeps coming no push makes a system
 * call, and when none comes no thread wakes. */

#pragma once

#include "engine/engine-private.h"
#include "scheduler/inbox-private.h"

#define WEFT_INHERITED_POOL WEFT_MAX_POOLS /* the number of a pool from before a fork */
#define WEFT_LARGEST_BATCH 256 /* of records that a thread takes from an inbox at once */
#define WEFT_WOKEN 1U          /* the bit of a worker's signal, and of the poller's */

/* A scheduler and its pools have one state. Operations start only while it is running. */
typedef enum {
  WEFT_SCHEDULER_RUNNING,
  WEFT_SCHEDULER_STARTING, /* its pools are getting their first threads */
  WEFT_SCHEDULER_STOPPED,  /* idle workers exit */
  WEFT_SCHEDULER_ENDED,    /* the same, for good */
  WEFT_SCHEDULER_HALTED,   /* by the exit of the process */
} WeftSchedulerState;

struct WeftPool {
  WeftEngine *engine;
  WeftTracker *tracker;
  struct WeftScheduler *scheduler;
  WeftPoolDesc desc;
  guint16 number;
  atomic_bool is_used; /* it has a thread, or gets one when the engine starts */
  WeftSlot *slots;
  WeftPool *next;
  _Atomic (WeftInbox *) newest_inbox; /* the others follow from its next */
  WeftInbox *inboxes_to_free;         /* the same list, which a fork does not empty */
  _Atomic (WeftInbox *) inboxes[WEFT_N_THREAD_INDICES];

  /* Pushers or workers read these at every operation. The flags change under the lock. */
  WEFT_OWN_LINE atomic_bool is_armed;
  WEFT_OWN_LINE atomic_bool wants_slots_back; /* it is not running, or a thread waits to resume */
  atomic_bool must_hear_of_free_slots;
  atomic_uint n_joins, n_joined;            /* first looks for an operation, begun and ended */
  WEFT_OWN_LINE atomic_uint n_urgent_slots; /* those whose top priority is positive */
  WEFT_OWN_LINE _Atomic (WeftTrackedVar *) unreleased; /* the rest of a fan-out: see WeftRunner */

  /* A worker that polls alone sleeps on the signal between its looks. */
  WEFT_OWN_LINE atomic_uint n_polling; /* it falls only under the lock */
  WeftSignal poll_signal;

  struct {
    WEFT_OWN_LINE _Atomic (gint64) last_change; /* a trial began, or a worker left to compare */
    _Atomic (gint64) pause;                     /* before the next trial */
    _Atomic (gint64) last_short; /* when a polling worker last found the operations short */
  } throttle;
  _Atomic (gint64) last_move; /* of a worker to another core */

  /* Only for threads that sleep, wake, start or exit. What is not atomic changes under it. */
  WEFT_OWN_LINE WeftSpinLock lock;
  GQueue sleepers; /* WeftWorkers, the last to fall asleep first */
  GQueue resuming; /* those whose wait is over, while all slots are taken */
  GQueue to_wake;  /* system calls are put off until the lock is released */
  guint n_to_spawn, n_threads;
  atomic_uint n_threads_ever;
  atomic_uint n_waiting_threads; /* its own that are inside an operation, and have no slot */
  atomic_uint n_blocked_ops;     /* on any thread */
  atomic_uint n_beyond_limit;    /* threads that run an operation without a slot */
  atomic_bool is_out_of_threads; /* all its own wait, and a start has failed */
  gint64 next_spawn;             /* after a failure, when to try again */
  pthread_t exited_thread;       /* joined by the next to exit; 0 if there is none */
  struct {
    guint64 n_resumed, progress; /* the latter counts started operations too */
    gint64 since;                /* when that last changed */
    _Atomic (gint64) patience, impatient_until;
  } stall;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare */
#define WEFT_FOR_EACH_SLOT(it, pool)                                                               \
  for (WeftSlot *it = (pool)->slots, *it##_end = it + (pool)->desc.n_workers; it < it##_end; it++)
#define WEFT_FOR_EACH_INBOX(it, pool)                                                              \
  for (WeftInbox *it = weft_ordered_get (&(pool)->newest_inbox); it != NULL; it = it->next)
#define WEFT_FOR_EACH_POOL(it, scheduler)                                                          \
  for (WeftPool *it = weft_ordered_get (&(scheduler)->newest_pool); it != NULL; it = it->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A look at all slots and inboxes, without a lock. */
typedef struct {
  gint64 time;
  guint n_workers, n_searching; /* the slots that are taken, and those of them that search */
  gboolean wants_holders;
  guint64 backlog; /* what nobody has taken */
  guint64 n_pushed, n_foreign, n_nested, n_parked;
} WeftPoolSample;

/* No lock is held for these, unless a comment says so. The first asks the policy. */
WeftPool *weft_pool_new (struct WeftScheduler *scheduler, guint number, GError **error);
void weft_pool_free_list (WeftPool *first);

/* In a forked child: leaves the pool fit only for the forking thread to find its way out. */
void weft_pool_reset_after_fork (WeftPool *pool);

WeftSchedulerState weft_pool_get_state (const WeftPool *pool); /* an inherited one is stopped */
guint weft_pool_count_slots (WeftPool *pool, WeftSlotState state);
guint weft_pool_count_running (WeftPool *pool); /* the threads with a slot, or beyond the limit */
gboolean weft_pool_has_work (WeftPool *pool);
WeftPoolSample weft_pool_sample (WeftPool *pool);

/* The queue for what the calling thread makes ready. It may be no @worker, or another pool's. */
WeftSlot *weft_pool_get_slot_for (WeftPool *pool, const WeftWorker *worker);

/* Afterwards each ready operation that has a record is in a ready queue, and none in an inbox. */
void weft_pool_resolve_all (WeftPool *pool, WeftSlot *slot);

/* Gives free slots to resuming threads, and makes sure of a polling worker or arms the pool. The
 * first takes the lock itself. */
void weft_pool_attend (WeftPool *pool);
void weft_pool_update_and_unlock (WeftPool *pool);

/* With the lock. A worker that is woken or started counts as polling at once. */
void weft_pool_wake_worker (WeftPool *pool);
void weft_pool_resume_waiters (WeftPool *pool, gboolean is_stalled);

/* With the lock: joins the worker that exited last. A caller that @is_exiting takes its place. */
void weft_pool_unlock_and_join (WeftPool *pool, gboolean is_exiting);

/* Starts the first worker if there is none. */
gboolean weft_pool_start (WeftPool *pool, GError **error);

/* After a stop: waits until nothing runs and the idle workers are gone. Inside a fork it may give
 * up, and then gives FALSE. */
gboolean weft_pool_join (WeftPool *pool);

/* Whether all slots have been taken for some time, in which nothing has started or resumed. If so,
 * one waiter resumes without a slot. Ask again after half of the patience. */
gboolean weft_pool_check_stall (WeftPool *pool);
gint64 weft_pool_get_patience (const WeftPool *pool);

static inline gboolean
weft_pool_may_run (const WeftPool *pool, const WeftOp *op, gboolean is_own_thread)
{
  return is_own_thread || (weft_op_is_on_cpu (op) && !(pool->desc.flags & WEFT_POOL_NO_GUESTS));
}

/* The calling thread's, or NULL if it has none yet. */
static inline WeftInbox *
weft_pool_peek_inbox (WeftPool *pool)
{
  return atomic_load_explicit (&pool->inboxes[weft_thread_index], memory_order_acquire);
}

/* Makes a polling worker look for work now. */
static inline void
weft_pool_hurry_poller (WeftPool *pool)
{
  if (weft_counter_get (&pool->n_polling) > 0)
    weft_signal_raise (&pool->poll_signal, WEFT_WOKEN);
}
