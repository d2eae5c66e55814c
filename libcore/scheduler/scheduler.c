/* SPDX-License-Identifier: Apache-2.0 */

/* The vtable of an engine that consists of a tracker, a policy and the pools that it names. */

#include "scheduler/scheduler-private.h"

#include "tracker/commute-private.h"
#include "tracker/marks-private.h"

/* A cleanup that deletes the next variable of a long list must not use up the stack. */
#define MAX_INLINE_DEPTH 32

#define SPAWN_RETRY_INTERVAL (250 * WEFT_MILLISECOND)

static gboolean
is_too_deep (void)
{
  const WeftRunner *runner = weft_runner_get_innermost ();

  return runner != NULL && runner->depth >= MAX_INLINE_DEPTH;
}

/* The calling thread as a worker of one of the pools, or NULL. */
static inline WeftWorker *
find_worker (const WeftScheduler *self)
{
  const WeftRunner *runner = weft_runner_find (self->tracker);

  return runner != NULL ? (WeftWorker *) runner->executor : NULL;
}

/* The tracker's WeftReadyFunc. A deletion's cleanup that has no pool, as after the shutdown, runs
 * on the calling thread. */
static void
dispatch (WeftOp *op, gpointer data)
{
  static _Thread_local WeftRunner *innermost;
  WeftScheduler *self = data;
  WeftPool *pool = weft_scheduler_look_up_pool (self, op->pool);

  if (G_LIKELY (pool != NULL)) {
    weft_slot_add (weft_pool_get_slot_for (pool, find_worker (self)), op);
  } else if (innermost != NULL && is_too_deep () && innermost == weft_runner_get_innermost () &&
             innermost->tracker == self->tracker) {
    weft_node_list_append (&innermost->released, &op->node);
  } else {
    WeftRunner runner, *outer = innermost;

    weft_runner_open (&runner, self->tracker, WEFT_NO_POOL);
    innermost = &runner;
    for (; op != NULL; op = weft_op_from_node (weft_node_list_pop (&runner.released))) {
      if (weft_scheduler_look_up_pool (self, op->pool) == NULL)
        weft_runner_offer (&runner, op);
      else
        dispatch (op, self);
    }
    innermost = outer;
    weft_runner_close (&runner);
  }
}

/* Whether the contract lets the push itself run the operation, if that is ready at once. */
static inline gboolean
may_run_inline (const WeftOpDesc *desc)
{
  return (desc->property == WEFT_PROPERTY_ASYNC || desc->property == WEFT_PROPERTY_DELETE_VAR) &&
         desc->context.type != WEFT_DEVICE_GPU;
}

/* For an operation that bypasses the inboxes: the push itself finds out whether it is ready. */
G_ALWAYS_INLINE static inline void
submit (WeftScheduler *self, WeftPool *pool, WeftOp *op, gboolean may_be_inline)
{
  WeftSchedulerState state = weft_counter_get (&self->state);

  if (may_be_inline && pool != NULL && !(pool->desc.flags & WEFT_POOL_NO_GUESTS) &&
      state != WEFT_SCHEDULER_STOPPED && state != WEFT_SCHEDULER_STARTING && !is_too_deep () &&
      weft_has_stack_to_run () && weft_op_count_commutes (op) == 0 && weft_op_is_ready (op)) {
    op->pool = pool->number; /* so that its completion can leave a stream to the event poller */
    weft_tracker_run (self->tracker, op);
    return;
  }
  if (pool != NULL &&
      (weft_ordered_get (&pool->is_used) || weft_scheduler_use_pool (self, pool, NULL)))
    op->pool = pool->number;
  if (weft_op_resolve (op))
    dispatch (op, self);
}

gboolean
weft_scheduler_push (gpointer data, const WeftOpDesc *desc, GError **error)
{
  WeftScheduler *self = data;
  guint number = self->policy.place (desc);
  WeftPool *pool = weft_scheduler_look_up_pool (self, number);

  if (G_UNLIKELY (pool == NULL || !weft_ordered_get (&pool->is_used)) &&
      ((pool = weft_scheduler_get_pool (self, number, error)) == NULL ||
       !weft_scheduler_use_pool (self, pool, error)))
    return FALSE;
  if (G_UNLIKELY (weft_counter_get (&self->usual_pool) == NULL) &&
      (self->policy.flags & WEFT_POLICY_PLACES_BY_CONTEXT) &&
      desc->context.type == WEFT_DEVICE_CPU && desc->context.id == 0 &&
      desc->property == WEFT_PROPERTY_NORMAL)
    weft_ordered_set (&self->usual_pool, pool);

  WeftWorker *worker = find_worker (self);
  const WeftOp *parent = worker != NULL ? weft_runner_find_op (self->tracker) : NULL;

  if (desc->priority == 0 && !may_run_inline (desc) &&
      (parent == NULL || worker->pool != pool || !weft_worker_keeps_child (worker, parent))) {
    WeftInbox *inbox = weft_pool_get_inbox (pool);

    return inbox != NULL ? weft_tracker_append (self->tracker, &inbox->queue, desc, error)
                         : weft_fail_memory (error, "a queue");
  }

  WeftOp *op = weft_tracker_add_for_pool (self->tracker, pool->number, desc, error);

  if (op == NULL)
    return FALSE;
  weft_engine_hold (self->engine);
  submit (self, pool, op, may_run_inline (desc));
  weft_engine_release (self->engine);
  return TRUE;
}

static void
delete_var (gpointer data, WeftVar *var, const WeftOpDesc *cleanup)
{
  WeftScheduler *self = data;

  if (cleanup != NULL) {
    WeftPool *pool = weft_scheduler_get_pool (self, self->policy.place (cleanup), NULL);
    WeftOp *op = weft_tracker_delete_var (self->tracker, var, cleanup);

    /* A closed tracker's pools have no workers. An open one cannot close while @op is pending. */
    submit (self, weft_counter_get (&self->tracker->state) != WEFT_TRACKER_CLOSED ? pool : NULL, op,
            may_run_inline (cleanup));
  } else if (weft_tracked_var_defer_deletion (weft_var_get_tracked (var))) {
    weft_tracker_unpin_var (self->tracker, weft_var_get_tracked (var));
  }
}

/* The scheduler's WeftWaitFunc: it runs the operations that the wait needs, and sleeps otherwise. A
 * destroy that waits on a thread of an event poller goes on polling. */
static gboolean
wait_actively (WeftWait *wait, gpointer data, GError **error)
{
  WeftScheduler *self = data;
  WeftWorker *worker = find_worker (self);
  gboolean polls_events = weft_event_poller_is_own_thread (&self->gpus);

  if (worker != NULL && wait->var != NULL)
    return weft_worker_wait (worker, wait, error);
  WEFT_FOR_EACH_POOL (pool, self) {
    if (!polls_events)
      weft_pool_help (pool, wait);
    if (weft_wait_may_end (wait))
      return TRUE;
  }
  if (!weft_wait_check_deadlock (wait, error))
    return FALSE;
  while (polls_events && !weft_wait_may_end (wait))
    weft_event_poller_poll_and_sleep ();
  if (weft_wait_spin (wait))
    return TRUE;
  for (;;) {
    weft_wait_sleep (wait, 0, SPAWN_RETRY_INTERVAL);
    if (weft_wait_may_end (wait))
      return TRUE;
    /* A pool that could not start a thread has nobody else to try again, if no push comes. */
    WEFT_FOR_EACH_POOL (pool, self)
      weft_pool_attend (pool);
  }
}

/* It begins with a short way for the wait of a recursion, whose child is still in its own queue. */
static gboolean
wait_var (gpointer data, WeftVar *var, GError **error)
{
  WeftTracker *tracker = ((WeftScheduler *) data)->tracker;
  WeftTrackedVar *tracked = weft_var_get_tracked (var);
  WeftWorker *worker = find_worker (data);

  atomic_fetch_add_explicit (&((WeftVarHandle *) var)->n_pins, 1, memory_order_relaxed);
  guint64 ticket = weft_tracker_get_wait_ticket (tracker, (WeftVarHandle *) var);
  WeftOp *op = NULL;

  if (worker != NULL && tracker->call_observer == NULL && weft_has_stack_to_run ())
    op = weft_slot_take_writer (worker->slot, tracked, ticket, NULL, worker->is_own_thread);
  if (op != NULL) {
    weft_worker_run_nested (worker, op);
    if (weft_tracked_var_has_reached (tracked, ticket) &&
        weft_marks_of (tracked) == WEFT_NO_MARKS && !weft_tracker_is_aborting (tracker)) {
      weft_tracker_unpin_var (tracker, tracked);
      return TRUE;
    }
  }
  return weft_wait_for_pinned_var (tracker, tracked, ticket, WEFT_NO_DEADLINE, wait_actively, data,
                                   error);
}

static gboolean
wait_until (gpointer data, WeftVar *var, gint64 deadline, GError **error)
{
  WeftTracker *tracker = ((WeftScheduler *) data)->tracker;

  return var != NULL ? weft_wait_for_var (tracker, var, deadline, wait_actively, data, error)
                     : weft_wait_for_all (tracker, deadline, wait_actively, data, error);
}

static gboolean
wait_all (gpointer data, GError **error)
{
  return wait_until (data, NULL, WEFT_NO_DEADLINE, error);
}

static gpointer
acquire (gpointer data, WeftVar *var, WeftAcquireMode mode, gint64 deadline, GError **error)
{
  return weft_lease_acquire (((WeftScheduler *) data)->tracker, var, mode, deadline, wait_actively,
                             data, error);
}

static void
release (gpointer data, gpointer lease)
{
  weft_completion_finish (lease, NULL);
}

static void
notify_shutdown (gpointer data)
{
  WeftScheduler *self = data;

  weft_tracker_notify_shutdown (self->tracker);
  WEFT_FOR_EACH_POOL (pool, self)
    weft_pool_attend (pool);
}

static gpointer
create (WeftEngine *engine, GError **error)
{
  g_autofree WeftScheduler *self = g_try_new0 (WeftScheduler, 1);

  if (self == NULL)
    weft_fail_memory (error, "an engine");
  if (self == NULL || (self->tracker = weft_tracker_new (engine, dispatch, self, error)) == NULL)
    return NULL;
  self->engine = engine;
  self->policy = engine->module->policy;
  self->policy.queue_size += -self->policy.queue_size % WEFT_CACHE_LINE; /* whole lines */
  if (self->policy.peek == NULL)
    self->tracker->user_size = 0;
  weft_gpus_init (&self->gpus, self->tracker);
  pthread_mutex_init (&self->control_mutex, NULL);
  pthread_mutex_init (&self->pools_mutex, NULL);
  return g_steal_pointer (&self);
}

static void
finalize (gpointer data)
{
  WeftScheduler *self = data;

  weft_pool_free_list (weft_counter_get (&self->newest_pool));
  weft_pool_free_list (self->inherited_pools);
  weft_gpus_clear (&self->gpus);
  weft_tracker_free (self->tracker);
  pthread_mutex_destroy (&self->pools_mutex);
  pthread_mutex_destroy (&self->control_mutex);
  g_free (self);
}

const WeftEngineVTable weft_scheduler_vtable = {
  .size = sizeof (WeftEngineVTable),
  .flags = WEFT_ENGINE_CONCURRENT | WEFT_ENGINE_COMMUTES,
  WEFT_TRACKER_SLOTS,
  .create = create,
  .shutdown = weft_scheduler_shut_down,
  .finalize = finalize,
  .delete_var = delete_var,
  .push = weft_scheduler_push,
  .wait_var = wait_var,
  .wait_all = wait_all,
  .stop = weft_scheduler_stop,
  .start = weft_scheduler_start,
  .notify_shutdown = notify_shutdown,
  .fork = weft_scheduler_fork,
  .halt = weft_scheduler_halt,
  .wait_until = wait_until,
  .acquire = acquire,
  .release = release,
};
