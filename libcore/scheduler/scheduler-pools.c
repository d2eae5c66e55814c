/* SPDX-License-Identifier: Apache-2.0 */

/* The life of a scheduler's pools: how they are made, started and stopped, and what becomes of them
 * at a fork and at the exit of the process. */

#include "base/process-state-private.h"
#include "base/sanitizer-private.h"
#include "scheduler/scheduler-private.h"

#define RETRY_PAUSE (10 * WEFT_MILLISECOND)

WeftPool *
weft_scheduler_get_pool (WeftScheduler *self, guint number, GError **error)
{
  WeftPool *pool = weft_scheduler_look_up_pool (self, number);

  if (G_LIKELY (pool != NULL))
    return pool;
  pthread_mutex_lock (&self->pools_mutex);
  pool = weft_scheduler_look_up_pool (self, number);
  gboolean is_new = pool == NULL && (pool = weft_pool_new (self, number, error)) != NULL;
  if (is_new) {
    pool->next = weft_counter_get (&self->newest_pool);
    weft_ordered_set (&self->newest_pool, pool);
    weft_ordered_set (&self->pools[number], pool);
  }
  pthread_mutex_unlock (&self->pools_mutex);
  if (is_new)
    weft_engine_log (self->engine, "pool %s has up to %u workers", pool->desc.name,
                     pool->desc.n_workers);
  return pool;
}

gboolean
weft_scheduler_use_pool (WeftScheduler *self, WeftPool *pool, GError **error)
{
  gboolean succeeded = TRUE;

  if (G_LIKELY (weft_ordered_get (&pool->is_used)))
    return TRUE;
  pthread_mutex_lock (&self->pools_mutex);
  if (!weft_counter_get (&pool->is_used) &&
      weft_counter_get (&self->state) == WEFT_SCHEDULER_RUNNING)
    succeeded = weft_pool_start (pool, error);
  weft_ordered_set (&pool->is_used, succeeded);
  pthread_mutex_unlock (&self->pools_mutex);
  return succeeded;
}

/* The next four need the control mutex. */

static void
set_state (WeftScheduler *self, WeftSchedulerState state)
{
  pthread_mutex_lock (&self->pools_mutex);
  /* A halt that comes while the threads are being started stands. */
  if (state != WEFT_SCHEDULER_RUNNING || weft_counter_get (&self->state) == WEFT_SCHEDULER_STARTING)
    weft_ordered_set (&self->state, state);
  pthread_mutex_unlock (&self->pools_mutex);
  WEFT_FOR_EACH_POOL (pool, self)
    weft_pool_attend (pool);
}

static void
stop_pools (WeftScheduler *self, WeftSchedulerState state)
{
  set_state (self, state);
  WEFT_FOR_EACH_POOL (pool, self) {
    /* Nobody will join the workers that are left, so they keep the engine's memory for good. */
    if (!weft_pool_join (pool) && state == WEFT_SCHEDULER_ENDED)
      weft_engine_hold (self->engine);
  }
  weft_gpus_stop (&self->gpus);
}

/* No pool runs before all have a thread, so that no operation has run if the start fails. One that
 * comes into use meanwhile starts a thread when it finds work. */
static gboolean
start_pools (WeftScheduler *self, GError **error)
{
  set_state (self, WEFT_SCHEDULER_STARTING);
  WEFT_FOR_EACH_POOL (pool, self) {
    if (weft_ordered_get (&pool->is_used) && !weft_pool_start (pool, error)) {
      stop_pools (self, WEFT_SCHEDULER_STOPPED);
      return FALSE;
    }
  }
  set_state (self, WEFT_SCHEDULER_RUNNING);
  return TRUE;
}

/* A pool that has lost its last thread, and could not start another, has nobody to try again. */
static void
replace_lost_threads (WeftScheduler *self)
{
  WEFT_FOR_EACH_POOL (pool, self) {
    while (weft_pool_has_work (pool) && !weft_pool_start (pool, NULL))
      weft_sleep (RETRY_PAUSE);
  }
}

static gboolean
stop_or_start (WeftScheduler *self, WeftSchedulerState goal, GError **error)
{
  if (!weft_wait_check_outside (self->tracker, error))
    return FALSE;

  pthread_mutex_lock (&self->control_mutex);
  WeftSchedulerState state = weft_counter_get (&self->state);
  gboolean succeeded = state < WEFT_SCHEDULER_ENDED || weft_fail_shutdown (error);
  if (succeeded && state != WEFT_SCHEDULER_RUNNING && goal == WEFT_SCHEDULER_RUNNING) {
    succeeded = start_pools (self, error);
  } else if (state == WEFT_SCHEDULER_RUNNING && state != goal) {
    replace_lost_threads (self);
    if ((succeeded = weft_wait_quietly (self->tracker, error)))
      stop_pools (self, goal);
  }
  pthread_mutex_unlock (&self->control_mutex);
  if (succeeded && goal == WEFT_SCHEDULER_STOPPED) {
    weft_resource_cache_trim (&self->tracker->cache);
    weft_gpus_trim (&self->gpus);
  }
  return succeeded;
}

gboolean
weft_scheduler_stop (gpointer data, GError **error)
{
  return stop_or_start (data, WEFT_SCHEDULER_STOPPED, error);
}

gboolean
weft_scheduler_start (gpointer data, GError **error)
{
  return stop_or_start (data, WEFT_SCHEDULER_RUNNING, error);
}

/* A shutdown cannot fail, so if it needs threads and none can be started, it keeps trying. */
gboolean
weft_scheduler_shut_down (gpointer data, GError **error)
{
  WeftScheduler *self = data;

  if (!weft_wait_check_outside (self->tracker, error))
    return FALSE;

  pthread_mutex_lock (&self->control_mutex);
  while (!weft_tracker_try_close (self->tracker)) {
    if (weft_counter_get (&self->state) == WEFT_SCHEDULER_RUNNING || start_pools (self, NULL)) {
      replace_lost_threads (self);
      weft_wait_to_the_end (self->tracker);
    } else {
      weft_sleep (RETRY_PAUSE);
    }
  }
  stop_pools (self, WEFT_SCHEDULER_ENDED);
  /* A pool may still have a pin on a variable that others have released meanwhile. */
  WEFT_FOR_EACH_POOL (pool, self)
    weft_pool_resolve_all (pool, pool->slots);
  pthread_mutex_unlock (&self->control_mutex);

  weft_gpus_trim (&self->gpus);
  return weft_tracker_shutdown (self->tracker, error);
}

/* The child makes new pools as it needs them, with its own number of workers. The old ones stay
 * allocated, since the forking thread may be in the middle of their code. */
gboolean
weft_scheduler_fork (gpointer data, WeftForkStep step)
{
  WeftScheduler *self = data;

  if (step == WEFT_FORK_STEP_DRAIN && weft_counter_get (&self->state) != WEFT_SCHEDULER_RUNNING)
    return FALSE;
  if (step == WEFT_FORK_STEP_CHILD) {
    pthread_mutex_init (&self->control_mutex, NULL);
    pthread_mutex_init (&self->pools_mutex, NULL);
    weft_is_child = TRUE;
    weft_is_child_of_worker |= weft_own_pool != NULL;
    weft_counter_set (&self->usual_pool, NULL);
    for (WeftPool *pool; (pool = weft_counter_get (&self->newest_pool)) != NULL;) {
      weft_counter_set (&self->newest_pool, pool->next);
      weft_counter_set (&self->pools[pool->number], NULL);
      weft_pool_reset_after_fork (pool);
      pool->next = self->inherited_pools;
      self->inherited_pools = pool;
    }
    weft_gpus_reset_after_fork (&self->gpus);
  }
  return weft_tracker_fork (self->tracker, step);
}

/* Whether another thread may still be in the program's code. It also halts the event pollers. */
static gboolean
are_other_threads_busy (WeftScheduler *self)
{
  const WeftRunner *runner = weft_runner_peek (self->tracker);
  const WeftWorker *own = runner != NULL ? (WeftWorker *) runner->executor : NULL;
  gboolean is_busy = !weft_gpus_try_halt (&self->gpus);

  /* An operation counts as blocked before it frees its slot, and resumes only under the lock. */
  WEFT_FOR_EACH_POOL (pool, self) {
    weft_spin_lock (&pool->lock);
    guint n_running = weft_pool_count_running (pool);
    is_busy |= n_running > (own != NULL && own->pool == pool ? 1 : 0) ||
               weft_ordered_get (&pool->n_blocked_ops) > 0 ||
               (pool->resuming.head != NULL && n_running < pool->desc.n_workers);
    weft_spin_unlock (&pool->lock);
  }
  return is_busy;
}

void
weft_scheduler_halt (gpointer data)
{
  WeftScheduler *self = data;
  gint64 timeout = weft_settings_get_int (self->engine->settings, "WEFT_EXIT_TIMEOUT_MS");
  gint64 deadline = weft_exit_get_start () + timeout * WEFT_MILLISECOND;

  pthread_mutex_lock (&self->pools_mutex);
  WeftSchedulerState state = weft_counter_get (&self->state);
  gboolean is_stopped = state == WEFT_SCHEDULER_STOPPED || state == WEFT_SCHEDULER_ENDED;
  weft_ordered_set (&self->state, is_stopped ? WEFT_SCHEDULER_ENDED : WEFT_SCHEDULER_HALTED);
  pthread_mutex_unlock (&self->pools_mutex);

  /* ThreadSanitizer would report a thread that has ended, and that nobody has joined. */
  WEFT_FOR_EACH_POOL (pool, self) {
    weft_spin_lock (&pool->lock);
    if (pool->exited_thread != 0 && (WEFT_IS_INSTRUMENTED || weft_sanitizer_needs_annotations ()))
      pthread_detach (pool->exited_thread);
    pool->exited_thread = 0;
    weft_pool_update_and_unlock (pool);
  }
  for (guint attempt = 0; are_other_threads_busy (self) && weft_now () < deadline; attempt++)
    weft_back_off (attempt);
}
