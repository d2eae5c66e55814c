/* SPDX-License-Identifier: Apache-2.0 */

/* The life of a pool's own thread: it polls, takes a slot, works, and polls again or sleeps. */

#include "engine/call-private.h"
#include "scheduler/worker-private.h"

#include <sys/prctl.h>

/* A polling worker may need two looks to see that the others are stuck. Rule 5 allows 100 µs. */
#define POLL_INTERVAL (40 * WEFT_MICROSECOND)
#define POLL_TIME (4 * POLL_INTERVAL)
#define TIMER_SLACK (5 * WEFT_MICROSECOND)

/* A pusher needs its core if it has begun a chunk within a few of the kernel's time slices, and has
 * a backlog in this range. One that is further ahead has time to spare. */
#define PUSHER_ACTIVE_TIME (10 * WEFT_MILLISECOND)
#define AHEAD 128
#define FAR_AHEAD 16384
#define MOVE_INTERVAL WEFT_MILLISECOND

/* Sleepers beyond the pool's limit, kept for the next operations that wait. */
#define MAX_SPARE_THREADS 8

_Thread_local WeftPool *weft_own_pool;

/* A process that a worker has forked has no thread of the host's to end it. So no worker sleeps
 * there, and the process ends with the last of them. */
gboolean weft_is_child, weft_is_child_of_worker;

/* The kernel may wake a thread on the core of a busy worker or pusher although another is idle, as
 * it does when it takes a halted virtual CPU for a busy one. The two would then take turns for
 * milliseconds. */
static void
move_to_free_core (WeftPool *pool, gint64 now)
{
  WeftCpuMask taken = { 0 };

  WEFT_FOR_EACH_SLOT (slot, pool) {
    if (weft_counter_get (&slot->state) != WEFT_SLOT_FREE)
      CPU_SET_S (weft_counter_get (&slot->cpu), sizeof taken, taken);
  }
  WEFT_FOR_EACH_INBOX (inbox, pool) {
    guint64 lead = weft_inbox_count (inbox);

    if (now - weft_counter_get (&inbox->queue.last_chunk_time) < PUSHER_ACTIVE_TIME &&
        lead >= AHEAD && lead < FAR_AHEAD)
      CPU_SET_S (weft_counter_get (&inbox->queue.cpu), sizeof taken, taken);
  }
  if (CPU_ISSET_S (sched_getcpu (), sizeof taken, taken) &&
      (guint) CPU_COUNT_S (sizeof taken, taken) < pool->engine->n_usable_cores) {
    weft_counter_set (&pool->last_move, now);
    weft_thread_move_off (taken);
  }
}

/* For a polling worker. Returns TRUE with a slot, or FALSE with the lock, to exit.
 *
 * One worker goes on polling for a while after each sign of work. A forked child, such as a data
 * loader's, shares the cores with its siblings, so there it does not poll for the next push. */
static gboolean
poll_for_work (WeftWorker *worker)
{
  WeftPool *pool = worker->pool;
  WeftPoolSample last = { 0 };
  gint64 last_sign = 0;

  for (gboolean may_join = !worker->should_leave;; may_join = TRUE) {
    WeftPoolSample now = weft_pool_sample (pool);

    if (now.backlog > 0 && now.time - weft_counter_get (&pool->last_move) > MOVE_INTERVAL)
      move_to_free_core (pool, now.time);
    if (may_join && weft_throttle_admits (worker, &last, &now) &&
        weft_worker_claim_slot (worker, WEFT_SLOT_JOINING)) {
      /* It wakes two more, so that a burst reaches n workers in log n wake-ups. */
      guint n_free = weft_pool_count_slots (pool, WEFT_SLOT_FREE);

      weft_spin_lock (&pool->lock);
      guint n_polling = weft_ordered_add (&pool->n_polling, -1) - 1;
      for (guint n = n_polling; n < n_polling + 2 && n < MIN (n_free, now.backlog / 2); n++)
        weft_pool_wake_worker (pool);
      weft_pool_update_and_unlock (pool);
      return TRUE;
    }
    if (now.n_pushed != last.n_pushed ||
        (now.n_workers < pool->desc.n_workers &&
         (now.backlog > 0 || now.n_foreign != last.n_foreign || now.n_nested != last.n_nested)))
      last_sign = now.time;
    last = now;
    if (now.time - last_sign < POLL_TIME && weft_ordered_get (&pool->n_polling) == 1 &&
        weft_pool_get_state (pool) == WEFT_SCHEDULER_RUNNING &&
        (now.backlog > 0 || !weft_is_child)) {
      weft_signal_timed_wait (&pool->poll_signal, WEFT_WOKEN, POLL_INTERVAL);
      weft_signal_clear (&pool->poll_signal, WEFT_WOKEN);
      continue;
    }

    /* After a halt it stays, since nobody would join it. */
    weft_spin_lock (&pool->lock);
    weft_ordered_add (&pool->n_polling, -1);
    WeftSchedulerState state = weft_pool_get_state (pool);
    if (state != WEFT_SCHEDULER_HALTED &&
        (state >= WEFT_SCHEDULER_STOPPED || weft_is_child_of_worker || weft_thread_has_exited ||
         pool->sleepers.length >= pool->desc.n_workers + MAX_SPARE_THREADS))
      return FALSE;
    g_queue_push_head_link (&pool->sleepers, &worker->link);
    weft_pool_update_and_unlock (pool);
    weft_signal_wait (&worker->signal, WEFT_WOKEN);
    weft_signal_clear (&worker->signal, WEFT_WOKEN);
    last.time = 0;
  }
}

void *
weft_pool_worker_main (void *data)
{
  WeftPool *pool = weft_own_pool = data;
  gint64 deadline = weft_now () + WEFT_TIME_INSIDE_FORK;
  WeftWorker worker;
  WeftRunner runner;

  /* One of the host's fork handlers may start a worker in a child. LLVM's OpenMP runtime resets
   * itself in a later one, and must not be called before. But that handler may need the worker. */
  while (weft_ordered_get (&weft_child_is_in_handlers) && weft_now () < deadline)
    weft_sleep (POLL_INTERVAL);
  weft_counter_set (&pool->is_out_of_threads, FALSE);
  prctl (PR_SET_TIMERSLACK, (unsigned long) TIMER_SLACK);
  if (pool->engine->cpu->prepare_thread != NULL)
    pool->engine->cpu->prepare_thread ();
  if (pool->desc.prepare_worker != NULL)
    pool->desc.prepare_worker (pool->number);

  weft_worker_init (&worker, pool, TRUE);
  weft_runner_open (&runner, pool->tracker, pool->number);
  while (poll_for_work (&worker)) {
    weft_openmp_find_runtimes (pool->engine, weft_now ());
    weft_worker_work (&worker, &runner, NULL);
    weft_ordered_add (&pool->n_polling, 1);
    weft_worker_free_slot (&worker);
    weft_runner_flush (&runner);
  }
  weft_pool_unlock_and_join (pool, TRUE);

  /* An exit does not wait for this thread any more, so it must not call a driver. */
  if (weft_run_context_holds_device (&runner.run))
    runner.run.resources = NULL;
  weft_runner_close (&runner);
  return NULL;
}
