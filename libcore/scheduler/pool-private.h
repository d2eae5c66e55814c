/* SPDX-License-Identifier: Apache-2.0 */

/* A pool: its slots, its inboxes, and the threads that run its operations.
 *
 * A thread needs a slot to run an operation, and there are as many slots as the pool's limit. A
 * thread gives its slot up while its operation waits, so there may be more threads than slots.
 *
 * A worker without a slot either sleeps, or polls: it looks for work every few microseconds. If a
 * slot is free, then a worker is polling, or else there is no work and the pool is armed, which
 * makes the next thread that adds work wake one. So while work keeps coming no push makes a system
 * call, and when none comes no thread wakes.
 *
 * The pool's lock is only for threads that sleep, wake, start or exit. Running, pushing and
 * stealing do not take it, and a waiter takes and frees a slot without it. */

#pragma once

#include "scheduler/inbox-private.h"
#include "tracker/wait-private.h"

#include <weft/weft-policy.h>

/* The number of a pool that a forked child has inherited, and does not use. */
#define WEFT_INHERITED_POOL WEFT_MAX_POOLS

#define WEFT_MAX_DEFERRED_WAKES 4

/* Bits of a sleeping thread's signal. They are set under the pool's lock, as it leaves its list. */
enum {
  WEFT_SLEEPER_WOKEN = WEFT_WAIT_INTERRUPTED << 1,      /* must check for work */
  WEFT_SLEEPER_HAS_SLOT = WEFT_WAIT_INTERRUPTED << 2,   /* may resume */
  WEFT_SLEEPER_NO_THREADS = WEFT_WAIT_INTERRUPTED << 3, /* must fail its wait */
};

struct WeftPool {
  WeftTracker *tracker;
  struct WeftScheduler *scheduler;
  const WeftPolicy *policy;
  const atomic_uint *n_budget_changes;
  WeftPoolDesc desc;
  guint16 number;
  atomic_bool is_used; /* it has a thread, or gets one when the engine starts */
  WeftSlot *slots;
  WeftPool *next;
  _Atomic (WeftInbox *) newest_inbox; /* the others follow from its next */
  WeftInbox *inherited_inboxes;
  _Atomic (WeftInbox *) inboxes[WEFT_N_THREAD_INDICES];

  /* Pushers or workers read these at every operation. They change under the lock. */
  WEFT_OWN_LINE atomic_bool is_armed;
  WEFT_OWN_LINE atomic_bool wants_slots_back; /* it is paused, or a thread waits to resume */
  atomic_bool is_paused;                      /* no operation starts, and no wait resumes */
  atomic_bool must_hear_of_free_slots;

  /* Workers that have begun their first look for an operation, and that have ended it. A change
   * tells the others to size their teams anew. */
  atomic_uint n_joins;
  atomic_uint n_joined;

  /* The slots whose first operation has a positive priority. */
  WEFT_OWN_LINE atomic_uint n_urgent_slots;
  atomic_uint last_urgent_slot;

  /* A waiter has run the only operation itself, so a worker that searches is only in its way. */
  WEFT_OWN_LINE atomic_bool has_quick_waiter;
  /* Its own threads that neither poll nor sleep for lack of work. It changes under the lock. Each
   * waiter reads it, so it must not share a line with the poller's signal. */
  atomic_uint n_working;

  /* The count changes under the lock. A worker that polls alone sleeps on the signal between its
   * looks. */
  WEFT_OWN_LINE atomic_uint n_polling;
  WeftSignal poll_signal;

  /* See throttle.c. */
  struct {
    WEFT_OWN_LINE _Atomic (gint64)
        last_change;             /* when a trial began, or a worker left to compare */
    _Atomic (gint64) pause;      /* before the next trial */
    _Atomic (gint64) last_short; /* when a polling worker last found the operations short */
  } throttle;
  _Atomic (gint64) last_move; /* of a worker to another core */

  /* All that follows changes under the lock. */
  WEFT_OWN_LINE WeftSpinLock lock;
  _Bool has_deferred_wakeups;

  GQueue sleepers; /* WeftWorkers, the last to fall asleep first */
  GQueue resuming; /* WeftWorkers whose wait is over, while all slots are taken */
  GQueue blocked; /* the signals of its own threads that sleep in a wait, here or in another pool */
  guint n_blocked_ops;
  guint n_beyond_limit; /* threads that run an operation without a slot */

  guint n_threads;
  guint n_waiting_threads; /* those that are inside an operation and have no slot */
  atomic_uint n_threads_ever;
  gint64 next_spawn;   /* after a failure, when to try again */
  gboolean is_stopped; /* idle workers exit */
  WeftSignal *on_idle;
  gboolean detaches_workers;
  gboolean has_exited_thread;
  pthread_t exited_thread; /* joined by the next to exit */

  /* See pool-resume.c. */
  struct {
    guint64 n_resumed;
    guint64 progress; /* those and the operations taken, when it was last looked at */
    gint64 since;
    gint64 patience; /* valid for a while after last_excess */
    gint64 last_excess;
  } stall;

  /* System calls, put off until the lock is released. */
  guint n_to_spawn;
  guint n_to_wake;
  WeftSignal *to_wake[WEFT_MAX_DEFERRED_WAKES];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare */
#define WEFT_FOR_EACH_SLOT(slot, pool)                                                             \
  for (WeftSlot *slot = (pool)->slots, *const slot##_end = slot + (pool)->desc.n_workers;          \
       slot < slot##_end; slot++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A look at all slots and inboxes, without a lock. */
typedef struct {
  gint64 time;
  guint n_busy;
  guint n_searching;
  gboolean wants_holders;
  guint64 backlog; /* what nobody has taken */
  guint64 n_pushed;
  guint64 n_foreign;
  guint64 n_nested;
  guint64 n_parked;
} WeftPoolSample;

typedef struct WeftWorker WeftWorker;

/* pool.c */

/* The pool starts paused and stopped. Gives NULL when memory is out. */
WeftPool *weft_pool_new (struct WeftScheduler *scheduler, guint number, const WeftPoolDesc *desc);
void weft_pool_free (WeftPool *pool);

/* In a forked child: leaves the pool without operations and threads, and fit only for the forking
 * thread to find its way out. */
void weft_pool_reset_after_fork (WeftPool *pool);

/* The calling thread's. Gives NULL when memory is out. */
WeftInbox *weft_pool_get_inbox (WeftPool *pool);

/* The queue for what a thread without a slot makes ready. */
WeftSlot *weft_pool_get_home_slot (WeftPool *pool);

/* Takes a free slot, or gives NULL. The caller must then check that the pool is not paused. */
WeftSlot *weft_pool_claim_slot (WeftPool *pool, WeftSlotState state);

/* Without the lock. */
void weft_pool_free_slot (WeftSlot *slot);

gboolean weft_pool_has_free_slot (WeftPool *pool);
guint weft_pool_count_slots (WeftPool *pool, WeftSlotState state);
gboolean weft_pool_has_work (WeftPool *pool);
WeftPoolSample weft_pool_sample (WeftPool *pool);

/* Without the lock: resolves all that is unchecked and expands all batches, so that each ready
 * operation is in a ready queue. */
void weft_pool_check_all (WeftPool *pool, WeftSlot *slot);

/* Releases the rest of a variable's successors, and takes the pin on it. */
void weft_pool_release_all (WeftPool *pool, WeftTrackedVar *var);

/* pool-threads.c. Unless a comment says otherwise, the caller holds the lock. */

/* Gives free slots to resuming threads, and makes sure of a polling worker or arms the pool. */
void weft_pool_update (WeftPool *pool);

/* The same, and it takes the lock. */
void weft_pool_attend (WeftPool *pool);

void weft_pool_wake_worker (WeftPool *pool);

void weft_pool_signal (WeftPool *pool, WeftSignal *signal, guint bits);
void weft_pool_unlock_and_wake (WeftPool *pool);

/* A worker's last act. It releases the lock. */
void weft_pool_exit_worker (WeftPool *pool);

/* These take the lock. */

/* For the exit of the process, where ThreadSanitizer reports a thread that has ended and that
 * nobody has joined. */
void weft_pool_detach_workers (WeftPool *pool);

/* Starts the first worker if there is none. */
gboolean weft_pool_start (WeftPool *pool, GError **error);

/* Let workers take operations, and stop them from it. */
void weft_pool_unpause (WeftPool *pool);
void weft_pool_pause (WeftPool *pool);

/* Pauses, and tells the idle workers to exit. */
void weft_pool_stop (WeftPool *pool);

/* After a stop: waits until nothing runs and the idle workers are gone. Inside a fork it may give
 * up, and then gives FALSE. */
gboolean weft_pool_join (WeftPool *pool);

/* pool-resume.c. The caller holds the lock. */

void weft_pool_resume_waiters (WeftPool *pool);

/* Whether all slots have been taken for some time, in which nothing has started or resumed. */
gboolean weft_pool_is_stalled (WeftPool *pool);

/* How long a thread that depends on the pool should sleep before it asks that again. */
gint64 weft_pool_get_stall_interval (WeftPool *pool);

/* Lets @worker run without a slot. */
void weft_pool_exceed_limit (WeftPool *pool, WeftWorker *worker);

/* Frees @worker's slot, if it holds one. The caller then updates the pool. */
void weft_pool_take_slot_from (WeftPool *pool, WeftWorker *worker);

/* pool-waiter.c. No lock is held. */

/* For a thread without a slot: runs the pool's next operations while @wait needs them, and has the
 * workers look at what is left. */
void weft_pool_help (WeftPool *pool, WeftWait *wait);

/* pool-team.c: the size of the OpenMP team for an operation that a thread with a slot has just
 * taken. So many in its queues are no operations, and want no team. */
guint weft_pool_choose_team (WeftPool *pool, guint n_not_ops);

static inline gboolean
weft_pool_may_run (const WeftPool *pool, const WeftOp *op, gboolean is_own_thread)
{
  return is_own_thread || (weft_op_is_on_cpu (op) && !(pool->desc.flags & WEFT_POOL_NO_GUESTS));
}

static inline WeftInbox *
weft_pool_get_newest_inbox (WeftPool *pool)
{
  return atomic_load_explicit (&pool->newest_inbox, memory_order_acquire);
}

/* The calling thread's, or NULL if it has none yet. */
static inline WeftInbox *
weft_pool_peek_inbox (WeftPool *pool)
{
  return atomic_load_explicit (&pool->inboxes[weft_thread_index], memory_order_acquire);
}

static inline void
weft_pool_lock (WeftPool *pool)
{
  weft_spin_lock (&pool->lock);
}

static inline void
weft_pool_unlock (WeftPool *pool)
{
  if (G_UNLIKELY (pool->has_deferred_wakeups))
    weft_pool_unlock_and_wake (pool);
  else
    weft_spin_unlock (&pool->lock);
}

/* Makes a polling worker look for work now. */
static inline void
weft_pool_hurry_poller (WeftPool *pool)
{
  if (weft_counter_get (&pool->n_polling) > 0)
    weft_signal_raise (&pool->poll_signal, WEFT_SLEEPER_WOKEN);
}

static inline gboolean
weft_pool_is_used (WeftPool *pool)
{
  return atomic_load_explicit (&pool->is_used, memory_order_acquire);
}

/* Sequentially consistent, as is claiming a slot, so that one of the two sees the other. */
static inline gboolean
weft_pool_is_paused (WeftPool *pool)
{
  return atomic_load_explicit (&pool->is_paused, memory_order_seq_cst);
}
