/* SPDX-License-Identifier: Apache-2.0 */

/* What a scheduler does at a fork, and when the process exits. */

#include "base/process-state-private.h"
#include "scheduler/scheduler-private.h"

#define HALT_POLL_INTERVAL (200 * WEFT_MICROSECOND)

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

  /* An operation counts as blocked before it frees its slot, so that count is read last. */
  WEFT_FOR_EACH_POOL (pool, self)
    is_busy |= weft_pool_count_running (pool) > (own != NULL && own->pool == pool ? 1 : 0) ||
               weft_ordered_get (&pool->n_blocked_ops) > 0;
  return is_busy;
}

void
weft_scheduler_halt (gpointer data)
{
  WeftScheduler *self = data;
  gint64 timeout = weft_settings_get_int (self->engine->settings, "WEFT_EXIT_TIMEOUT_MS");
  gint64 deadline = weft_exit_get_start () + timeout * WEFT_MILLISECOND;

  pthread_mutex_lock (&self->pools_mutex);
  gboolean is_running = weft_counter_get (&self->state) == WEFT_SCHEDULER_RUNNING;
  weft_ordered_set (&self->state, is_running ? WEFT_SCHEDULER_HALTED : WEFT_SCHEDULER_ENDED);
  pthread_mutex_unlock (&self->pools_mutex);

  /* ThreadSanitizer would report a thread that has ended, and that nobody has joined. */
  WEFT_FOR_EACH_POOL (pool, self) {
    weft_spin_lock (&pool->lock);
    if (pool->has_exited_thread)
      pthread_detach (pool->exited_thread);
    pool->has_exited_thread = FALSE;
    weft_pool_update_and_unlock (pool);
  }
  while (are_other_threads_busy (self) && weft_now () < deadline)
    weft_sleep (HALT_POLL_INTERVAL);
}
