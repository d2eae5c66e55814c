/* SPDX-License-Identifier: Apache-2.0 */

/* The life of a pool's own thread: it polls, takes a slot, works, and polls again or sleeps. */

#include "engine/call-private.h"
#include "engine/engine-private.h"
#include "scheduler/worker-private.h"

#include <sys/prctl.h>

/* A polling worker may need two looks to see that the others are stuck. Rule 5 allows 100 µs. */
#define POLL_INTERVAL (40 * WEFT_MICROSECOND)
#define POLL_TIME_AFTER_PUSH (4 * POLL_INTERVAL)
#define TIMER_SLACK (5 * WEFT_MICROSECOND)

#define FORK_HANDLERS_TIME (200 * WEFT_MILLISECOND)

#define MOVE_INTERVAL WEFT_MILLISECOND
#define FAR_AHEAD 16384

/* Sleepers beyond the pool's limit, kept for the next operations that wait. */
#define MAX_SPARE_THREADS 8

static _Thread_local WeftPool *own_pool __attribute__ ((tls_model ("initial-exec")));

/* A process that a worker has forked has no thread of the host's to end it. So no worker sleeps
 * there, and the process ends with the last of them. */
static gboolean is_child_of_worker;

/* Any forked child, such as a data loader's, shares the cores with its siblings. Polling for the
 * next push would take their time. */
static gboolean is_child;

void
weft_pool_note_fork (void)
{
  is_child = TRUE;
  is_child_of_worker |= own_pool != NULL;
}

WeftPool *
weft_pool_get_own (void)
{
  return own_pool;
}

static gboolean
try_join (WeftWorker *worker, const WeftPoolSample *sample)
{
  WeftPool *pool = worker->pool;

  weft_pool_lock (pool);
  if (weft_pool_is_paused (pool) ||
      (worker->slot = weft_pool_claim_slot (pool, WEFT_SLOT_JOINING)) == NULL) {
    weft_pool_unlock (pool);
    return FALSE;
  }
  weft_counter_add (&pool->n_polling, -1);
  weft_counter_add (&pool->n_working, 1);

  /* It wakes two, so that a burst reaches n workers in log n wake-ups. */
  guint n_free = weft_pool_count_slots (pool, WEFT_SLOT_FREE);
  for (guint i = 0;
       i < 2 && weft_counter_get (&pool->n_polling) < MIN (n_free, sample->backlog / 2); i++)
    weft_pool_wake_worker (pool);
  weft_pool_update (pool);
  weft_pool_unlock (pool);
  return TRUE;
}

/* With the lock, which it releases. It returns counted as polling. */
static void
sleep_until_woken (WeftWorker *worker)
{
  WeftPool *pool = worker->pool;

  g_queue_push_head_link (&pool->sleepers, &worker->link);
  weft_pool_update (pool);
  weft_pool_unlock (pool);
  weft_signal_wait (&worker->signal, WEFT_SLEEPER_WOKEN);
  weft_signal_clear (&worker->signal, WEFT_SLEEPER_WOKEN);
}

/* The kernel may wake a thread on the core of a busy worker or pusher although another is idle, as
 * it does when it takes a halted virtual CPU for a busy one. The two would then take turns for
 * milliseconds. */
static void
move_to_free_core (WeftPool *pool, gint64 now)
{
  if (now - weft_counter_get (&pool->last_move) < MOVE_INTERVAL)
    return;

  WeftCpuMask taken = { 0 };

  WEFT_FOR_EACH_SLOT (slot, pool) {
    if (weft_counter_get (&slot->state) != WEFT_SLOT_FREE)
      CPU_SET_S (weft_counter_get (&slot->cpu), sizeof taken, taken);
  }
  for (WeftInbox *inbox = weft_pool_get_newest_inbox (pool); inbox != NULL; inbox = inbox->next) {
    /* A pusher that is far ahead has time to spare for a worker that only polls. */
    if (weft_inbox_has_busy_pusher (inbox, now) && weft_inbox_count (inbox) < FAR_AHEAD)
      CPU_SET_S (weft_counter_get (&inbox->queue.cpu), sizeof taken, taken);
  }
  if (CPU_ISSET_S (sched_getcpu (), sizeof taken, taken) &&
      (guint) CPU_COUNT_S (sizeof taken, taken) < pool->tracker->engine->n_usable_cores) {
    weft_counter_set (&pool->last_move, now);
    weft_thread_move_off (taken);
  }
}

/* One worker goes on polling for as long as there is a sign of work. */
static gboolean
must_poll_again (WeftPool *pool, const WeftPoolSample *last, const WeftPoolSample *now,
                 gint64 last_push)
{
  if (weft_counter_get (&pool->n_polling) > 1 || weft_pool_is_paused (pool))
    return FALSE;
  if (is_child && now->backlog == 0)
    return FALSE;
  return now->time - last_push < POLL_TIME_AFTER_PUSH ||
         (now->n_busy + now->n_searching < pool->desc.n_workers &&
          (now->backlog > 0 || last->time == 0 || now->n_foreign != last->n_foreign ||
           now->n_nested != last->n_nested));
}

/* For a polling worker. Returns TRUE with a slot, or FALSE with the lock, to exit. */
static gboolean
poll_for_work (WeftWorker *worker)
{
  WeftPool *pool = worker->pool;
  WeftPoolSample last = { 0 };
  gint64 last_push = 0;

  for (gboolean may_join = !worker->should_leave;; may_join = TRUE) {
    WeftPoolSample now = weft_pool_sample (pool);

    if (now.backlog > 0)
      move_to_free_core (pool, now.time);
    worker->throttle.rate_to_beat = 0;
    if (may_join && weft_throttle_admits (worker, last.time != 0 ? &last : NULL, &now) &&
        try_join (worker, &now))
      return TRUE;
    if (now.n_pushed != last.n_pushed)
      last_push = now.time;
    if (must_poll_again (pool, &last, &now, last_push)) {
      last = now;
      weft_signal_timed_wait (&pool->poll_signal, WEFT_SLEEPER_WOKEN, POLL_INTERVAL);
      weft_signal_clear (&pool->poll_signal, WEFT_SLEEPER_WOKEN);
      continue;
    }

    weft_pool_lock (pool);
    weft_counter_add (&pool->n_polling, -1);
    if (pool->is_stopped || is_child_of_worker || weft_thread_has_exited ||
        pool->sleepers.length >= pool->desc.n_workers + MAX_SPARE_THREADS)
      return FALSE;
    sleep_until_woken (worker);
    last.time = 0;
  }
}

/* One of the host's fork handlers may start a worker in a child. LLVM's OpenMP runtime resets
 * itself in a later handler, and must not be called meanwhile. The wait is limited, since the
 * host's handler may need the worker. */
static void
await_fork_handlers (void)
{
  gint64 deadline = weft_now () + FORK_HANDLERS_TIME;

  while (atomic_load_explicit (&weft_child_is_in_handlers, memory_order_acquire) &&
         weft_now () < deadline)
    weft_sleep (POLL_INTERVAL);
}

void *
weft_pool_worker_main (void *data)
{
  WeftPool *pool = own_pool = data;
  const WeftBackendVTable *cpu = pool->tracker->engine->cpu;
  WeftWorker worker;
  WeftRunner runner;

  prctl (PR_SET_TIMERSLACK, (unsigned long) TIMER_SLACK);
  await_fork_handlers ();
  if (cpu->prepare_thread != NULL)
    cpu->prepare_thread ();
  if (pool->desc.prepare_worker != NULL)
    pool->desc.prepare_worker (pool->number);

  weft_worker_init (&worker, pool, TRUE);
  weft_worker_open_runner (&worker, &runner);
  while (poll_for_work (&worker)) {
    weft_openmp_find_runtimes (pool->tracker->engine, weft_now ());
    weft_worker_work (&worker, &runner, NULL);

    weft_pool_lock (pool);
    weft_counter_add (&pool->n_working, -1);
    weft_counter_add (&pool->n_polling, 1);
    weft_pool_take_slot_from (pool, &worker);
    weft_pool_update (pool);
    weft_pool_unlock (pool);
    weft_runner_flush (&runner);
  }
  weft_pool_exit_worker (pool);

  /* An exit does not wait for this thread any more, so it must not call a driver. */
  if (weft_run_context_holds_device (&runner.run))
    runner.run.resources = NULL;
  weft_runner_close (&runner);
  return NULL;
}
