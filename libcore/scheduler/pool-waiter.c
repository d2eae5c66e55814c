/* SPDX-License-Identifier: Apache-2.0 */

/* Waiters that run the operations they wait for. */

#include "base/process-state-private.h"
#include "engine/engine-private.h"
#include "scheduler/scheduler-private.h"
#include "tracker/closure-private.h"
#include "tracker/scan-private.h"
#include "tracker/wait-chain-private.h"

#define MANY_BLOCKED_OPS 256

/* Makes the calling thread a worker of @pool for a while, if a slot is free. */
static gboolean
try_enter (WeftWorker *guest, WeftPool *pool)
{
  WeftSlot *slot = weft_pool_claim_slot (pool, WEFT_SLOT_BUSY);

  if (slot == NULL)
    return FALSE;
  if (weft_pool_is_paused (pool)) {
    weft_pool_free_slot (slot);
    return FALSE;
  }
  weft_worker_init (guest, pool, FALSE);
  guest->slot = slot;
  return TRUE;
}

static void
leave (WeftWorker *guest)
{
  WeftPool *pool = guest->pool;

  if (G_LIKELY (!guest->is_beyond_limit)) {
    weft_pool_free_slot (guest->slot);
    return;
  }
  weft_pool_lock (pool);
  weft_pool_take_slot_from (pool, guest);
  weft_pool_update (pool);
  weft_pool_unlock (pool);
}

/* In a child, the forking thread cannot have an OpenMP team, so it leaves operations to workers
 * that can. */
static gboolean
would_lack_threads (WeftPool *pool)
{
  return G_UNLIKELY (weft_thread_has_forked) &&
         weft_openmp_get_budget (&pool->tracker->engine->openmp) > 1;
}

/* A thread that pushes and waits in turn does best if no worker takes its operations. */
static void
note_quick_waiter (WeftPool *pool)
{
  if (weft_counter_get (&pool->n_working) > 0 && !weft_counter_get (&pool->has_quick_waiter) &&
      weft_pool_count_slots (pool, WEFT_SLOT_SEARCHING) > 0)
    weft_counter_set (&pool->has_quick_waiter, TRUE);
}

/* For a waiter whose inbox has a single record. Whatever else it has pushed, to any pool, or has
 * left in the queue, may add to the demand for OpenMP threads. */
static void
note_round_trip (WeftWorker *guest, WeftInbox *own)
{
  WeftSlot *slot = guest->slot;
  guint64 n_pushed = weft_counter_get (&own->queue.pusher->n_pushed);

  guest->is_in_round_trip =
      n_pushed == slot->lone_waiter.n_pushed + 1 && weft_counter_get (&slot->length) == 0;
  slot->lone_waiter.n_pushed = n_pushed;
  if (!guest->is_in_round_trip)
    slot->lone_waiter.time = 0;
  note_quick_waiter (guest->pool);
}

/* The waiter is already on a core, while a worker woken in its place may wait milliseconds for one.
 * So it does not ask the throttle first. */
void
weft_pool_help (WeftPool *pool, WeftWait *wait)
{
  WeftInbox *own = weft_pool_peek_inbox (pool);
  guint64 n_own = own != NULL ? weft_inbox_count (own) : 0;
  WeftWorker guest;
  WeftRunner runner;

  if (n_own == 0 && !weft_pool_has_work (pool))
    return;
  if (weft_wait_may_help (wait) && !(pool->desc.flags & WEFT_POOL_NO_GUESTS) &&
      !would_lack_threads (pool) && try_enter (&guest, pool)) {
    WeftSavedTeam own_team;

    own_team.size = 0;
    guest.saved_team = &own_team;

    if (n_own > 0 && weft_inbox_refresh (own))
      guest.inbox = own;
    if (n_own == 1 && wait->var != NULL)
      note_round_trip (&guest, own);
    weft_worker_open_runner (&guest, &runner);
    weft_worker_work (&guest, &runner, wait);

    /* Return the execution resources before releasing the slot: weft_engine_stop() trims the cache
     * once all slots are free. */
    weft_run_context_leave (&runner.run);
    leave (&guest);
    weft_runner_close (&runner);
    weft_openmp_restore_team_size (pool->tracker->engine, &own_team);
    if (weft_wait_may_end (wait) || guest.should_leave)
      return;
  }

  if (weft_pool_has_free_slot (pool) && weft_pool_has_work (pool))
    weft_pool_hurry_poller (pool);
}

/* Runs @op in the worker's slot, on top of the operation that waits. */
static void
run_nested (WeftWorker *worker, WeftOp *op)
{
  WeftEngine *engine = worker->pool->tracker->engine;
  WeftSavedTeam own_team, *outer_team = worker->saved_team;
  guint team_size = worker->team_size;

  /* The operation that waits may have set a size of its own. */
  own_team.size = team_size;
  own_team.extra.length = 0;
  if (G_UNLIKELY (!weft_openmp_has_team_size (engine->cpu, team_size)))
    weft_openmp_swap_team_size (engine, MAX (team_size, 1), &own_team);
  worker->saved_team = &own_team;
  weft_counter_add (&worker->slot->n_nested, 1);
  weft_worker_count_op (worker);
  weft_runner_run_inside (worker->pool->tracker, worker->pool->number, &worker->executor, op);
  worker->saved_team = outer_team;
  worker->team_size = team_size;
  if (G_UNLIKELY (!weft_openmp_has_team_size (engine->cpu, own_team.size)))
    weft_openmp_restore_team_size (engine, &own_team);
}

/* Takes the write at the end of @chain, if it is still in the queue of @slot. */
static inline WeftOp *
take_writer (WeftSlot *slot, const WeftWaitChain *chain, gboolean is_own_thread)
{
  WeftTrackedVar *var = chain->vars[chain->length - 1];
  WeftOp *op = NULL;

  weft_spin_lock (&slot->lock);
  if (weft_counter_get (&var->ready_queue) == slot->id) {
    op = (WeftOp *) weft_counter_get (&var->producer_hint);
    if (weft_wait_chain_ends_in (chain, op) && weft_pool_may_run (slot->pool, op, is_own_thread))
      weft_slot_remove (slot, op);
    else
      op = NULL;
  }
  weft_spin_unlock (&slot->lock);
  return op;
}

/* Takes the ready write that @wait needs next, or gives NULL. For one of another pool it also
 * enters that as @guest. @likely_pool becomes the pool in whose inboxes the write may be otherwise.
 *
 * It is not inlined, so that recursive waits do not each keep a WeftWaitChain on the stack. */
G_NO_INLINE static WeftOp *
take_ready_writer (WeftWorker *worker, WeftWait *wait, WeftWorker *guest, guint *likely_pool)
{
  g_auto (WeftWaitChain) chain;
  WeftTrackedVar *var = weft_wait_chain_follow (&chain, wait);
  guint32 id = weft_counter_get (&var->ready_queue);

  if (G_LIKELY (weft_slot_id_get_pool (id) == worker->pool->number))
    return take_writer (&worker->pool->slots[weft_slot_id_get_index (id)], &chain,
                        worker->is_own_thread);

  WeftPool *other =
      weft_scheduler_look_up_pool (worker->pool->scheduler, weft_slot_id_get_pool (id));
  *likely_pool = weft_counter_get (&weft_tracked_var_get_handle (var)->writer_pool);
  if (other == NULL || guest == NULL || !try_enter (guest, other))
    return NULL;

  WeftOp *op = take_writer (&other->slots[weft_slot_id_get_index (id)], &chain, FALSE);
  if (op == NULL)
    leave (guest);
  return op;
}

/* The write may be unchecked, or in another pool. */
G_NO_INLINE static gboolean
find_and_run_writer (WeftWorker *worker, WeftWait *wait)
{
  guint number = WEFT_NO_POOL;
  WeftWorker guest;

  weft_pool_check_all (worker->pool, worker->slot);

  WeftOp *op = take_ready_writer (worker, wait, &guest, &number);
  WeftPool *other = weft_scheduler_look_up_pool (worker->pool->scheduler, number);

  if (op == NULL && other != NULL && other != worker->pool) {
    weft_pool_check_all (other, weft_pool_get_home_slot (other));
    op = take_ready_writer (worker, wait, &guest, &number);
  }
  if (op == NULL)
    return FALSE;
  if (op->pool == worker->pool->number) {
    run_nested (worker, op);
    return TRUE;
  }
  note_quick_waiter (guest.pool);
  weft_worker_release_slot (&worker->executor);
  run_nested (&guest, op);
  leave (&guest);
  weft_worker_reacquire_slot (&worker->executor);
  return TRUE;
}

typedef struct {
  WeftPool *pool;
  gboolean is_own_thread;
  WeftOp *op;
} Search;

static void
take_if_needed (WeftOp *op, gpointer data)
{
  Search *search = data;

  if (search->op == NULL &&
      atomic_load_explicit (&op->slot, memory_order_acquire) != WEFT_NO_SLOT &&
      weft_closure_is_needed (op) && op->pool == search->pool->number &&
      weft_pool_may_run (search->pool, op, search->is_own_thread) &&
      weft_pool_take_back (search->pool, op))
    search->op = op;
}

/* Without a slot: runs a ready operation of @pool that @wait cannot end without, however far back.
 * Gives FALSE if there is none. */
static gboolean
run_beyond_limit (WeftWorker *worker, WeftPool *pool, const WeftWait *wait)
{
  Search search = { .pool = pool, .is_own_thread = worker->is_own_thread && worker->pool == pool };
  WeftWorker guest;

  if (!weft_pool_has_work (pool))
    return FALSE;
  weft_pool_check_all (pool, pool->slots);
  weft_scan_lock (pool->tracker);
  if (weft_closure_mark_needed (wait))
    weft_scan_foreach (pool->tracker, WEFT_OP_RUNNING, take_if_needed, &search);
  weft_scan_unlock (pool->tracker);
  if (search.op == NULL)
    return FALSE;

  weft_worker_init (&guest, pool, search.is_own_thread);
  weft_pool_lock (pool);
  weft_pool_exceed_limit (pool, &guest);
  pool->n_waiting_threads -= search.is_own_thread ? 1 : 0;
  weft_pool_unlock (pool);

  run_nested (&guest, search.op);

  weft_pool_lock (pool);
  pool->n_waiting_threads += search.is_own_thread ? 1 : 0;
  weft_pool_unlock (pool);
  leave (&guest);
  return TRUE;
}

/* With the lock. Each blocked waiter has a timer, and thousands of those would keep the cores and
 * the lock from the operations that they wait for. So all together wake at a bounded rate. */
static gint64
get_least_sleep (const WeftPool *pool)
{
  return pool->n_blocked_ops > MANY_BLOCKED_OPS ? pool->n_blocked_ops * WEFT_MILLISECOND : 0;
}

/* For a blocked waiter: helps the pools that are stalled, and lets each try again to start a
 * thread. Gives the time until the next call. */
static gint64
look_after_pools (WeftWorker *worker, const WeftWait *wait, gboolean may_help)
{
  gint64 interval = WEFT_SECOND, least = 0;
  gboolean has_run = FALSE;

  WEFT_FOR_EACH_POOL (pool, worker->pool->scheduler) {
    weft_pool_lock (pool);
    gboolean is_stalled = weft_pool_is_stalled (pool);
    interval = MIN (interval, weft_pool_get_stall_interval (pool));
    least = MAX (least, get_least_sleep (pool));
    weft_pool_update (pool);
    weft_pool_unlock (pool);
    has_run |= is_stalled && may_help && run_beyond_limit (worker, pool, wait);
  }
  return has_run ? MIN (interval, WEFT_MILLISECOND) : MAX (interval, least);
}

/* Sleeps without the slot, and returns with one. Gives FALSE if the pool ran out of threads. */
G_NO_INLINE static gboolean
block (WeftWorker *worker, WeftWait *wait, gboolean may_help)
{
  WeftPool *own_pool = weft_pool_get_own ();
  GList link = { .data = wait->signal };

  /* A pool that can start no thread fails the wait of one of its own. */
  if (own_pool == NULL || own_pool->tracker != wait->tracker)
    own_pool = NULL;
  WeftPool *pool = own_pool != NULL ? own_pool : worker->pool;

  weft_pool_lock (pool);
  gint64 interval = MAX (weft_pool_get_stall_interval (pool), get_least_sleep (pool));
  if (own_pool != NULL)
    g_queue_push_tail_link (&pool->blocked, &link);
  /* While this thread ran an operation of another pool, a start may have failed with no wait to
   * fail. */
  if (pool != worker->pool)
    weft_pool_update (pool);
  weft_pool_unlock (pool);
  weft_worker_release_slot (&worker->executor);

  for (;;) {
    weft_wait_sleep (wait, WEFT_SLEEPER_NO_THREADS, interval);
    if (weft_wait_may_end (wait) || weft_signal_test (wait->signal, WEFT_SLEEPER_NO_THREADS))
      break;
    interval = look_after_pools (worker, wait, may_help);
  }

  if (own_pool != NULL) {
    weft_pool_lock (pool);
    /* In a forked child the list is empty. */
    if (pool->blocked.head != NULL)
      g_queue_unlink (&pool->blocked, &link);
    weft_pool_unlock (pool);
  }
  weft_worker_reacquire_slot (&worker->executor);
  return weft_wait_may_end (wait);
}

gboolean
weft_worker_run_writer (WeftWorker *worker, WeftTrackedVar *var, guint64 ticket)
{
  WeftSlot *slot = worker->slot;
  WeftOp *op = NULL;

  weft_spin_lock (&slot->lock);
  if (G_LIKELY (weft_counter_get (&var->ready_queue) == slot->id))
    op = (WeftOp *) weft_counter_get (&var->producer_hint);
  gboolean may_run = op != NULL && weft_op_writes_before (op, var, ticket) &&
                     weft_pool_may_run (worker->pool, op, worker->is_own_thread);
  if (may_run)
    weft_slot_remove (slot, op);
  weft_spin_unlock (&slot->lock);

  if (may_run)
    run_nested (worker, op);
  return may_run;
}

gboolean
weft_worker_wait (WeftWorker *worker, WeftWait *wait, GError **error)
{
  gboolean may_help = weft_wait_may_help (wait);

  do {
    guint likely_pool;
    WeftOp *op = may_help ? take_ready_writer (worker, wait, NULL, &likely_pool) : NULL;

    if (G_LIKELY (op != NULL)) {
      run_nested (worker, op);
      continue;
    }
    if (may_help && find_and_run_writer (worker, wait))
      continue;
    if (!weft_wait_check_deadlock (wait, error))
      return FALSE;

    /* If no other operation needs the slot, a short spin is cheaper than giving it up. */
    if (!weft_counter_get (&worker->pool->wants_slots_back) && !weft_pool_has_work (worker->pool) &&
        weft_wait_spin (wait))
      break;
    if (!block (worker, wait, may_help)) {
      g_set_error (error, WEFT_ERROR, WEFT_ERROR_NO_RESOURCES,
                   "All workers of the pool %s are waiting, and no other thread can be started",
                   worker->pool->desc.name);
      return FALSE;
    }
  } while (!weft_wait_may_end (wait));
  return TRUE;
}
