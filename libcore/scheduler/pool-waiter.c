/* SPDX-License-Identifier: Apache-2.0 */

/* Waiters that run the operations they wait for. */

#include "base/process-state-private.h"
#include "scheduler/scheduler-private.h"
#include "tracker/batch-private.h"
#include "tracker/closure-private.h"

#define MANY_BLOCKED_OPS 256

/* The waiter is already on a core, while a worker woken in its place may wait milliseconds for one.
 * So it does not ask the throttle first. In a child, the forking thread cannot have an OpenMP team,
 * so it leaves operations to workers that can. */
void
weft_pool_help (WeftPool *pool, WeftWait *wait)
{
  WeftInbox *own = weft_pool_peek_inbox (pool);
  guint64 n_own = own != NULL ? weft_inbox_count (own) : 0;
  WeftSavedTeam own_team;
  WeftWorker guest;
  WeftRunner runner;

  if (n_own == 0 && !weft_pool_has_work (pool))
    return;
  weft_worker_init (&guest, pool, FALSE);
  if (weft_wait_may_help (wait) && !(pool->desc.flags & WEFT_POOL_NO_GUESTS) &&
      !(weft_thread_has_forked && weft_openmp_get_budget (&pool->engine->openmp) > 1) &&
      weft_worker_claim_slot (&guest, WEFT_SLOT_BUSY)) {
    own_team.size = 0;
    guest.saved_team = &own_team;
    if (n_own > 0 && weft_inbox_refresh (own))
      guest.inbox = own;
    if (n_own == 1 && weft_counter_get (&guest.slot->length) == 0)
      guest.n_pushed = weft_counter_get (&own->queue.pusher->n_pushed);
    weft_runner_open (&runner, pool->tracker, pool->number);
    weft_worker_work (&guest, &runner, wait);

    /* The resources go back first: weft_engine_stop() trims their cache once all slots are free. */
    weft_run_context_leave (&runner.run);
    weft_worker_free_slot (&guest);
    weft_runner_close (&runner);
    weft_openmp_restore_team_size (pool->engine, &own_team);
    if (weft_wait_may_end (wait) || guest.should_leave)
      return;
  }
  if (weft_pool_count_slots (pool, WEFT_SLOT_FREE) > 0 && weft_pool_has_work (pool))
    weft_pool_hurry_poller (pool);
}

void
weft_worker_run_nested (WeftWorker *worker, WeftOp *op)
{
  WeftEngine *engine = worker->pool->engine;
  WeftSavedTeam own_team, *outer_team = worker->saved_team;
  guint team_size = worker->team_size;

  /* The operation that waits may have set a size of its own. */
  own_team.size = team_size;
  own_team.extra.length = 0;
  if (G_UNLIKELY (!weft_openmp_has_team_size (engine->cpu, team_size)))
    weft_openmp_swap_team_size (engine, MAX (team_size, 1), &own_team);
  worker->saved_team = &own_team;
  weft_counter_add (&worker->slot->n_nested, 1);
  weft_worker_count_ops (worker, 1);
  weft_runner_run_inside (worker->pool->tracker, worker->pool->number, &worker->executor, op);
  worker->saved_team = outer_team;
  worker->team_size = team_size;
  if (G_UNLIKELY (!weft_openmp_has_team_size (engine->cpu, own_team.size)))
    weft_openmp_restore_team_size (engine, &own_team);
}

/* Takes the ready write that @wait needs next, or gives NULL. For one of another pool it enters
 * that as @guest, and points @taker there. Not inlined, so that a recursion keeps no chains. */
G_NO_INLINE static WeftOp *
take_writer (WeftWorker **taker, WeftWait *wait, WeftWorker *guest)
{
  g_auto (WeftWaitChain) chain;
  WeftTrackedVar *var = weft_wait_chain_follow (&chain, wait);
  guint32 id = weft_counter_get (&var->ready_queue), number = id / WEFT_MAX_POOL_WORKERS;
  WeftPool *pool = weft_scheduler_look_up_pool ((*taker)->pool->scheduler, number);

  if (pool != NULL && pool != (*taker)->pool)
    weft_worker_init (*taker = guest, pool, FALSE);
  if (pool == NULL || (*taker == guest && !weft_worker_claim_slot (guest, WEFT_SLOT_BUSY)))
    return NULL;

  WeftSlot *slot = &pool->slots[id % WEFT_MAX_POOL_WORKERS];
  WeftOp *op = weft_slot_take_writer (slot, var, 0, &chain, (*taker)->is_own_thread);

  if (op == NULL && *taker == guest)
    weft_worker_free_slot (guest);
  return op;
}

static gboolean
run_writer (WeftWorker *worker, WeftWait *wait)
{
  WeftWorker guest, *taker = worker;
  WeftOp *op = take_writer (&taker, wait, &guest);

  if (op != NULL && taker == worker) {
    weft_worker_run_nested (worker, op);
  } else if (op != NULL) {
    weft_worker_release_slot (&worker->executor);
    weft_worker_run_nested (taker, op);
    weft_worker_free_slot (taker);
    weft_worker_reacquire_slot (&worker->executor);
  }
  return op != NULL;
}

/* Afterwards each ready operation can be found by its variables. */
static void
resolve_all (WeftWorker *worker)
{
  WEFT_FOR_EACH_POOL (pool, worker->pool->scheduler)
    weft_pool_resolve_all (pool, weft_pool_get_slot_for (pool, worker));
  weft_tracker_expand_batches (worker->pool->tracker);
}

static void
take_if_queued (WeftOp *op, gpointer data)
{
  WeftWorker *guest = data;

  if (guest->successor == NULL && weft_ordered_get (&op->slot) != WEFT_NO_SLOT &&
      op->pool == guest->pool->number &&
      weft_pool_may_run (guest->pool, op, guest->is_own_thread) &&
      weft_pool_take_back (guest->pool, op))
    guest->successor = op;
}

/* Without a slot: runs a ready operation of @pool that @wait cannot end without, however far back.
 * Gives FALSE if there is none. */
static gboolean
run_beyond_limit (WeftWorker *worker, WeftPool *pool, const WeftWait *wait)
{
  WeftWorker guest;

  weft_worker_init (&guest, pool, worker->is_own_thread && worker->pool == pool);
  resolve_all (worker);
  weft_closure_foreach_needed (wait, WEFT_OP_RUNNING, take_if_queued, &guest);
  if (guest.successor == NULL)
    return FALSE;

  weft_spin_lock (&pool->lock);
  weft_worker_resume (&guest, NULL);
  weft_spin_unlock (&pool->lock);
  weft_worker_run_nested (&guest, g_steal_pointer (&guest.successor));
  weft_ordered_add (&pool->n_waiting_threads, guest.is_own_thread ? 1 : 0);
  weft_worker_free_slot (&guest);
  return TRUE;
}

/* Sleeps without the slot, and returns with one. Gives FALSE if the wait is not over, because the
 * thread's pool has run out of threads. Now and then it helps the pools that are stalled, and lets
 * each try again to start a thread. Thousands of such timers wake at a bounded rate. */
G_NO_INLINE static gboolean
block (WeftWorker *worker, WeftWait *wait, gboolean may_help)
{
  WeftPool *own = weft_own_pool;
  gint64 interval = weft_pool_get_patience (worker->pool) / 2;
  gboolean has_run = FALSE;

  weft_worker_release_slot (&worker->executor);
  while (!weft_wait_may_end (wait) &&
         !(own != NULL && own->tracker == wait->tracker &&
           weft_counter_get (&own->is_out_of_threads) &&
           weft_ordered_swap (&own->is_out_of_threads, FALSE) && weft_pool_has_work (own))) {
    gint64 n_too_many = (gint64) weft_counter_get (&worker->pool->n_blocked_ops) - MANY_BLOCKED_OPS;

    weft_wait_sleep (wait, 0,
                     has_run ? MIN (interval, WEFT_MILLISECOND)
                             : MAX (interval, n_too_many * WEFT_MILLISECOND));
    has_run = FALSE;
    interval = WEFT_SECOND;
    WEFT_FOR_EACH_POOL (pool, worker->pool->scheduler) {
      has_run |= !weft_wait_may_end (wait) && weft_pool_check_stall (pool) && may_help &&
                 weft_pool_has_work (pool) && run_beyond_limit (worker, pool, wait);
      interval = MIN (interval, weft_pool_get_patience (pool) / 2);
    }
  }
  weft_worker_reacquire_slot (&worker->executor);
  return weft_wait_may_end (wait);
}

gboolean
weft_worker_wait (WeftWorker *worker, WeftWait *wait, GError **error)
{
  gboolean may_help = weft_wait_may_help (wait);

  do {
    if (may_help &&
        (run_writer (worker, wait) || (resolve_all (worker), run_writer (worker, wait))))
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
