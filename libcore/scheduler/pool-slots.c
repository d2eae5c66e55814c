/* SPDX-License-Identifier: Apache-2.0 */

/* How threads take slots and give them up. An operation that waits gives its slot up, and needs one
 * to go on.
 *
 * It may hold a lock meanwhile, as one in pthread_once() does, and the operations that get the
 * slots may all block on that lock. The pool cannot tell that from long operations, so it goes by
 * time: when nothing has started or resumed for a while, the waiter goes on without a slot. The
 * first such stall takes half a second, so that the limit holds for ordinary programs. A program
 * that stalls again and again gets less patience each time. */

#include "scheduler/worker-private.h"

#define MOST_PATIENCE (500 * WEFT_MILLISECOND)
#define LEAST_PATIENCE (500 * WEFT_MICROSECOND)

static WeftSlot *
claim_slot (WeftPool *pool, WeftSlotState state)
{
  WeftSlot *home = weft_pool_get_slot_for (pool, NULL), *slot = home;

  do {
    WeftSlotState old = weft_ordered_get (&slot->state);

    if (old == WEFT_SLOT_FREE && weft_ordered_replace (&slot->state, &old, state))
      return slot;
    slot = slot->index + 1U < pool->desc.n_workers ? slot + 1 : pool->slots;
  } while (slot != home);
  return NULL;
}

gint64
weft_pool_get_patience (const WeftPool *pool)
{
  return weft_now () < weft_ordered_get (&pool->stall.impatient_until)
             ? weft_counter_get (&pool->stall.patience)
             : MOST_PATIENCE;
}

void
weft_worker_resume (WeftWorker *worker, WeftSlot *slot)
{
  WeftPool *pool = worker->pool;

  if (slot == NULL) {
    gint64 patience = weft_pool_get_patience (pool) / 4;

    weft_counter_set (&pool->stall.patience, MAX (patience, LEAST_PATIENCE));
    weft_ordered_set (&pool->stall.impatient_until, weft_now () + MOST_PATIENCE);
    weft_ordered_add (&pool->n_beyond_limit, 1);
  }
  weft_ordered_add (&pool->n_waiting_threads, worker->is_own_thread ? -1 : 0);
  weft_counter_set (&pool->is_out_of_threads, FALSE);
  pool->stall.n_resumed++;
  worker->is_beyond_limit = slot == NULL;
  worker->slot = slot != NULL ? slot : pool->slots;
  worker->throttle.time = 0;
  worker->n_pushed = 0;
}

/* After a notice of shutdown or a fork a wait must return, even if the pool is not running. */
void
weft_pool_resume_waiters (WeftPool *pool, gboolean is_stalled)
{
  WeftSlot *slot;

  while (pool->resuming.head != NULL &&
         (weft_pool_get_state (pool) == WEFT_SCHEDULER_RUNNING ||
          weft_tracker_is_aborting (pool->tracker) || pool->number == WEFT_INHERITED_POOL) &&
         ((slot = claim_slot (pool, WEFT_SLOT_BUSY)) != NULL || is_stalled)) {
    weft_worker_resume (pool->resuming.head->data, slot);
    g_queue_push_tail_link (&pool->to_wake, g_queue_pop_head_link (&pool->resuming));
    is_stalled = FALSE;
  }
}

gboolean
weft_pool_check_stall (WeftPool *pool)
{
  weft_spin_lock (&pool->lock);
  WeftPoolSample now = weft_pool_sample (pool);
  guint64 progress = now.n_foreign + now.n_nested + pool->stall.n_resumed;

  if (progress != pool->stall.progress || now.n_workers - now.n_searching < pool->desc.n_workers ||
      weft_pool_get_state (pool) != WEFT_SCHEDULER_RUNNING) {
    pool->stall.progress = progress;
    pool->stall.since = now.time;
  }

  gboolean is_stalled = now.time - pool->stall.since >= weft_pool_get_patience (pool);

  weft_pool_resume_waiters (pool, is_stalled);
  weft_pool_update_and_unlock (pool);
  return is_stalled;
}

gboolean
weft_worker_claim_slot (WeftWorker *worker, WeftSlotState state)
{
  worker->slot = claim_slot (worker->pool, state);
  if (worker->slot == NULL || weft_pool_get_state (worker->pool) == WEFT_SCHEDULER_RUNNING)
    return worker->slot != NULL;
  weft_worker_free_slot (worker);
  return FALSE;
}

void
weft_worker_free_slot (WeftWorker *worker)
{
  if (G_UNLIKELY (worker->is_beyond_limit))
    weft_ordered_add (&worker->pool->n_beyond_limit, -1);
  else
    weft_ordered_set (&worker->slot->state, WEFT_SLOT_FREE);
  worker->is_beyond_limit = FALSE;
  if (weft_ordered_get (&worker->pool->must_hear_of_free_slots))
    weft_pool_attend (worker->pool);
}

void
weft_worker_release_slot (WeftExecutor *executor)
{
  WeftWorker *worker = (WeftWorker *) executor;

  weft_ordered_add (&worker->pool->n_blocked_ops, 1);
  weft_ordered_add (&worker->pool->n_waiting_threads, worker->is_own_thread ? 1 : 0);
  weft_worker_free_slot (worker);
}

void
weft_worker_reacquire_slot (WeftExecutor *executor)
{
  WeftWorker *worker = (WeftWorker *) executor;
  WeftPool *pool = worker->pool;

  weft_spin_lock (&pool->lock);
  weft_ordered_add (&pool->n_blocked_ops, -1);
  g_queue_push_tail_link (&pool->resuming, &worker->link);
  weft_pool_update_and_unlock (pool);
  while (!weft_signal_test (&worker->signal, WEFT_WOKEN)) {
    weft_pool_check_stall (pool);
    weft_signal_timed_wait (&worker->signal, WEFT_WOKEN, weft_pool_get_patience (pool) / 2);
  }
  weft_signal_clear (&worker->signal, WEFT_WOKEN);
}
