/* SPDX-License-Identifier: Apache-2.0 */

/* Waking, starting and stopping a pool's threads. */

#include "scheduler/worker-private.h"

#define SPAWN_PAUSE (10 * WEFT_MILLISECOND)

static gboolean
are_all_threads_waiting (const WeftPool *pool)
{
  return pool->n_threads == weft_ordered_get (&pool->n_waiting_threads);
}

void
weft_pool_wake_worker (WeftPool *pool)
{
  if (pool->sleepers.head != NULL) {
    g_queue_push_tail_link (&pool->to_wake, g_queue_pop_head_link (&pool->sleepers));
    weft_ordered_add (&pool->n_polling, 1);
  } else if (weft_now () >= pool->next_spawn || are_all_threads_waiting (pool)) {
    pool->n_threads++;
    pool->n_to_spawn++;
    weft_ordered_add (&pool->n_polling, 1);
  }
}

/* A needless store would take the cache line from all its readers. */
static void
set_flag (atomic_bool *flag, gboolean value)
{
  if (weft_counter_get (flag) != value)
    weft_ordered_set (flag, value);
}

/* Threads that add work read the flag under one of these locks. So once each has been taken, all
 * work is either visible here or alerts the pool. */
static void
arm (WeftPool *pool)
{
  if (weft_counter_get (&pool->is_armed))
    return;
  weft_ordered_set (&pool->is_armed, TRUE);
  WEFT_FOR_EACH_INBOX (inbox, pool) {
    weft_spin_lock (&inbox->queue.pusher->lock);
    weft_spin_unlock (&inbox->queue.pusher->lock);
  }
  WEFT_FOR_EACH_SLOT (slot, pool) {
    weft_spin_lock (&slot->lock);
    weft_spin_unlock (&slot->lock);
  }
}

/* For a thread that is counted already, without the lock. After a failure the pool goes on with the
 * threads that it has. If all of them wait, it only arms itself, and one of the waits will fail. */
static gboolean
spawn (WeftPool *pool, GError **error)
{
  if (weft_thread_start (&(pthread_t){ 0 }, pool->desc.name,
                         weft_ordered_add (&pool->n_threads_ever, 1), &pool->engine->thread_traits,
                         weft_pool_worker_main, pool, error))
    return TRUE;

  weft_spin_lock (&pool->lock);
  weft_ordered_add (&pool->n_polling, -1);
  pool->n_threads--;
  pool->next_spawn = weft_now () + SPAWN_PAUSE;
  if (are_all_threads_waiting (pool)) {
    weft_counter_set (&pool->is_out_of_threads, TRUE);
    arm (pool);
    weft_spin_unlock (&pool->lock);
  } else {
    weft_pool_update_and_unlock (pool);
  }
  return FALSE;
}

void
weft_pool_update_and_unlock (WeftPool *pool)
{
  WeftSchedulerState state = weft_pool_get_state (pool);
  gboolean is_running = state == WEFT_SCHEDULER_RUNNING, is_idle = FALSE;
  gboolean has_poller = weft_ordered_get (&pool->n_polling) > 0;

  while ((state == WEFT_SCHEDULER_STOPPED || state == WEFT_SCHEDULER_ENDED) &&
         pool->sleepers.head != NULL)
    weft_pool_wake_worker (pool);
  if (!has_poller || pool->resuming.head != NULL)
    set_flag (&pool->must_hear_of_free_slots, TRUE);
  weft_pool_resume_waiters (pool, FALSE);

  /* A worker counts as polling before it frees its slot, so that count is read again. */
  gboolean needs_poller = is_running && !has_poller &&
                          weft_pool_count_slots (pool, WEFT_SLOT_FREE) > 0 &&
                          weft_ordered_get (&pool->n_polling) == 0;
  gboolean wants_slots = !is_running || pool->resuming.head != NULL;

  if (needs_poller && !weft_pool_has_work (pool)) {
    arm (pool);
    is_idle = !weft_pool_has_work (pool);
  }
  if (needs_poller && !is_idle)
    weft_pool_wake_worker (pool);

  /* It also stays armed if a start has just failed, so that the next push tries again. */
  if (needs_poller && weft_ordered_get (&pool->n_polling) == 0)
    arm (pool);
  else
    set_flag (&pool->is_armed, FALSE);
  set_flag (&pool->wants_slots_back, wants_slots);
  set_flag (&pool->must_hear_of_free_slots,
            wants_slots || (weft_ordered_get (&pool->n_polling) == 0 && !is_idle));

  GQueue to_wake = pool->to_wake;
  guint n_to_spawn = pool->n_to_spawn;

  pool->to_wake = (GQueue) G_QUEUE_INIT;
  pool->n_to_spawn = 0;
  weft_spin_unlock (&pool->lock);
  for (GList *link; (link = g_queue_pop_head_link (&to_wake)) != NULL;)
    weft_signal_raise (&((WeftWorker *) link->data)->signal, WEFT_WOKEN);
  for (; n_to_spawn > 0; n_to_spawn--)
    spawn (pool, NULL);
}

void
weft_pool_attend (WeftPool *pool)
{
  weft_spin_lock (&pool->lock);
  weft_pool_update_and_unlock (pool);
}

void
weft_pool_unlock_and_join (WeftPool *pool, gboolean is_exiting)
{
  pthread_t exited = pool->exited_thread;

  pool->n_threads -= is_exiting ? 1 : 0;
  pool->exited_thread = is_exiting ? pthread_self () : 0;
  weft_pool_update_and_unlock (pool);
  if (exited != 0)
    weft_thread_join (exited);
}

gboolean
weft_pool_start (WeftPool *pool, GError **error)
{
  weft_spin_lock (&pool->lock);
  gboolean has_thread = pool->n_threads > 0;
  pool->next_spawn = 0;
  if (!has_thread) {
    pool->n_threads++;
    weft_ordered_add (&pool->n_polling, 1);
  }
  weft_spin_unlock (&pool->lock);
  return has_thread || spawn (pool, error);
}

gboolean
weft_pool_join (WeftPool *pool)
{
  gint64 deadline = weft_fork_handler_depth > 0 ? weft_now () + WEFT_TIME_INSIDE_FORK : G_MAXINT64;

  for (guint attempt = 0;; weft_back_off (attempt++)) {
    weft_spin_lock (&pool->lock);
    gboolean is_idle = weft_pool_count_running (pool) == 0 && are_all_threads_waiting (pool);
    if (is_idle || weft_now () > deadline) {
      weft_pool_unlock_and_join (pool, FALSE);
      return is_idle;
    }
    weft_spin_unlock (&pool->lock);
  }
}
