/* SPDX-License-Identifier: Apache-2.0 */

/* An engine made of a tracker, a policy and the pools that it names. */

#include "scheduler-private.h"

#include "engine-private.h"
#include "fail-private.h"
#include "pool-private.h"

/* A cleanup that deletes the next variable of a long list must not use up the stack. */
#define MAX_INLINE_DEPTH 32

typedef enum {
  RUNNING,
  STOPPED,
  ENDED,
} State;

typedef struct {
  WeftEngine *engine;
  WeftTracker *tracker;
  WeftPolicy policy;

  /* Held through a stop, a start or a shutdown, which wait for operations. */
  pthread_mutex_t control_mutex;
  /* Held to add a pool or man it. The state changes under both. */
  pthread_mutex_t pools_mutex;
  _Atomic (State) state;

  _Atomic (WeftPool *) newest_pool;
  _Atomic (WeftPool *) pools[WEFT_MAX_POOLS];
} Scheduler;

static WeftPool *
get_newest_pool (Scheduler *self)
{
  return atomic_load_explicit (&self->newest_pool, memory_order_acquire);
}

static inline WeftPool *
look_up_pool (Scheduler *self, guint number)
{
  return number < WEFT_MAX_POOLS ? atomic_load_explicit (&self->pools[number], memory_order_acquire)
                                 : NULL;
}

static WeftPool *
add_pool (Scheduler *self, guint number, GError **error)
{
  const char *engine_name = self->engine->module->name;
  WeftPoolDesc desc = { 0 };

  if (number >= WEFT_MAX_POOLS) {
    weft_fail_argument (error, "%s chose pool %u, and the last is %d", engine_name, number,
                        WEFT_MAX_POOLS - 1);
    return NULL;
  }
  if (!self->policy.describe_pool (number, self->engine->settings, &desc, error))
    return NULL;
  if (desc.n_workers < 1 || desc.n_workers > WEFT_MAX_POOL_WORKERS) {
    weft_fail_argument (error, "%s asked for %u workers in a pool, and 1 to %d are allowed",
                        engine_name, desc.n_workers, WEFT_MAX_POOL_WORKERS);
    return NULL;
  }

  desc.name[sizeof desc.name - 1] = '\0';
  if (desc.name[0] == '\0')
    g_snprintf (desc.name, sizeof desc.name, "weft-%u", number);

  WeftPool *pool = weft_pool_new (self->tracker, number, &desc);
  if (pool == NULL) {
    weft_fail_memory (error, "a pool");
    return NULL;
  }

  pool->next = get_newest_pool (self);
  atomic_store_explicit (&self->newest_pool, pool, memory_order_release);
  atomic_store_explicit (&self->pools[number], pool, memory_order_release);
  return pool;
}

/* The pool may have no thread yet. */
static WeftPool *
get_pool (Scheduler *self, guint number, GError **error)
{
  WeftPool *pool = look_up_pool (self, number);
  if (pool != NULL)
    return pool;

  pthread_mutex_lock (&self->pools_mutex);
  pool = look_up_pool (self, number);
  gboolean is_new = pool == NULL;
  if (is_new)
    pool = add_pool (self, number, error);
  pthread_mutex_unlock (&self->pools_mutex);

  if (is_new && pool != NULL)
    weft_engine_log (self->engine, "pool %s has up to %u workers, with OpenMP teams of %u",
                     pool->desc.name, pool->desc.n_workers, pool->team_size);
  return pool;
}

static inline gboolean
is_used (WeftPool *pool)
{
  return atomic_load_explicit (&pool->is_used, memory_order_acquire);
}

/* Starts a pool's first thread before its first operation, while there is still a push to fail. */
static gboolean
use_pool (Scheduler *self, WeftPool *pool, GError **error)
{
  gboolean succeeded = TRUE;

  if (is_used (pool))
    return TRUE;

  pthread_mutex_lock (&self->pools_mutex);
  if (!is_used (pool) && weft_counter_get (&self->state) == RUNNING) {
    succeeded = weft_pool_man (pool, error);
    if (succeeded)
      weft_pool_thaw (pool);
  }
  atomic_store_explicit (&pool->is_used, succeeded, memory_order_release);
  pthread_mutex_unlock (&self->pools_mutex);
  return succeeded;
}

static gboolean
is_too_deep (void)
{
  return weft_innermost_runner != NULL && weft_innermost_runner->depth >= MAX_INLINE_DEPTH;
}

static void dispatch (WeftOp *op, gpointer data);

/* For a cleanup that could get no pool, as after the shutdown. */
static void
run_homeless (Scheduler *self, WeftOp *op)
{
  static _Thread_local WeftRunner *innermost;
  WeftRunner *outer = innermost;
  WeftRunner runner;

  if (is_too_deep () && outer == weft_innermost_runner && outer->tracker == self->tracker) {
    weft_node_list_append (&outer->released, &op->node);
    return;
  }

  weft_runner_open (&runner, self->tracker, WEFT_NO_POOL);
  innermost = &runner;
  for (; op != NULL; op = weft_op_from_node (weft_node_list_pop (&runner.released))) {
    if (op->pool == WEFT_NO_POOL)
      weft_runner_offer (&runner, op);
    else
      dispatch (op, self);
  }
  innermost = outer;
  weft_runner_close (&runner);
}

static void
dispatch (WeftOp *op, gpointer data)
{
  Scheduler *self = data;

  if (G_LIKELY (op->pool != WEFT_NO_POOL))
    weft_pool_add_ready (look_up_pool (self, op->pool), op);
  else
    run_homeless (self, op);
}

static inline gboolean
is_for_pusher (const WeftOpDesc *desc)
{
  return (desc->property == WEFT_PROPERTY_ASYNC || desc->property == WEFT_PROPERTY_DELETE_VAR) &&
         desc->context.type != WEFT_DEVICE_GPU;
}

static gboolean
try_run_inline (Scheduler *self, WeftPool *pool, WeftOp *op)
{
  if ((pool->desc.flags & WEFT_POOL_NO_GUESTS) || weft_counter_get (&self->state) == STOPPED ||
      is_too_deep () || !weft_op_is_ready (op))
    return FALSE;

  weft_tracker_run (self->tracker, op);
  return TRUE;
}

static void
submit (Scheduler *self, WeftOp *op, guint16 pool)
{
  op->pool = pool;
  if (weft_op_resolve (op))
    dispatch (op, self);
}

/* For what cannot wait its turn in a stream: the push itself finds out whether it is ready. */
static gboolean
push_eagerly (Scheduler *self, WeftPool *pool, const WeftOpDesc *desc, GError **error)
{
  WeftOp *op = weft_tracker_add (self->tracker, desc, error);
  if (op == NULL)
    return FALSE;

  WeftEngine *engine = self->engine;
  weft_engine_hold (engine);
  if (!is_for_pusher (desc) || !try_run_inline (self, pool, op))
    submit (self, op, pool->number);
  weft_engine_release (engine);
  return TRUE;
}

G_NO_INLINE static gboolean
push_in_general (Scheduler *self, guint number, const WeftOpDesc *desc, GError **error)
{
  WeftPool *pool = get_pool (self, number, error);

  if (pool == NULL || !use_pool (self, pool, error))
    return FALSE;
  if (desc->priority != 0 || is_for_pusher (desc))
    return push_eagerly (self, pool, desc, error);
  return weft_tracker_append (self->tracker, &pool->stream, desc, error);
}

static gboolean
push (gpointer data, const WeftOpDesc *desc, GError **error)
{
  Scheduler *self = data;
  guint number = self->policy.place (desc);
  WeftPool *pool = look_up_pool (self, number);

  if (G_LIKELY (pool != NULL && is_used (pool) && desc->priority == 0 &&
                desc->property == WEFT_PROPERTY_NORMAL))
    return weft_tracker_append (self->tracker, &pool->stream, desc, error);
  return push_in_general (self, number, desc, error);
}

static void
delete_var (gpointer data, WeftVar *var, const WeftOpDesc *cleanup)
{
  Scheduler *self = data;
  WeftPool *pool = cleanup != NULL ? get_pool (self, self->policy.place (cleanup), NULL) : NULL;

  WeftOp *op = weft_tracker_delete_var (self->tracker, var, cleanup);
  if (op == NULL)
    return;

  /* While @op is pending the tracker cannot close, so this answer holds. */
  if (atomic_load_explicit (&self->tracker->state, memory_order_relaxed) == WEFT_TRACKER_CLOSED)
    pool = NULL;

  if (pool == NULL || !is_for_pusher (cleanup) || !try_run_inline (self, pool, op))
    submit (self, op, pool != NULL && use_pool (self, pool, NULL) ? pool->number : WEFT_NO_POOL);
}

static gboolean
wait_actively (WeftWait *wait, gpointer data, GError **error)
{
  Scheduler *self = data;
  const WeftRunner *runner = weft_runner_find (self->tracker);

  if (runner != NULL && runner->seat.pool != NULL && wait->var != NULL)
    return weft_pool_wait_seated (runner->seat, self->pools, wait, error);

  for (WeftPool *pool = get_newest_pool (self); pool != NULL; pool = pool->next) {
    weft_pool_visit (pool, wait);
    if (weft_wait_may_end (wait))
      return TRUE;
  }
  return weft_wait_idly (wait, NULL, error);
}

static gboolean
wait_var (gpointer data, WeftVar *var, GError **error)
{
  return weft_wait_for_var (((Scheduler *) data)->tracker, var, wait_actively, data, error);
}

static gboolean
wait_all (gpointer data, GError **error)
{
  return weft_wait_for_all (((Scheduler *) data)->tracker, wait_actively, data, error);
}

/* The next three need the control mutex. */

static void
send_workers_home (Scheduler *self, State state)
{
  pthread_mutex_lock (&self->pools_mutex);
  weft_counter_set (&self->state, state);
  pthread_mutex_unlock (&self->pools_mutex);

  for (WeftPool *pool = get_newest_pool (self); pool != NULL; pool = pool->next)
    weft_pool_dismiss (pool);
  for (WeftPool *pool = get_newest_pool (self); pool != NULL; pool = pool->next)
    weft_pool_settle (pool);
}

/* No pool is thawed before all have a thread, so that a failure has run nothing. */
static gboolean
call_workers_back (Scheduler *self, GError **error)
{
  gboolean succeeded = TRUE;

  pthread_mutex_lock (&self->pools_mutex);
  for (WeftPool *pool = get_newest_pool (self); pool != NULL && succeeded; pool = pool->next)
    succeeded = !is_used (pool) || weft_pool_man (pool, error);
  if (succeeded) {
    weft_counter_set (&self->state, RUNNING);
    for (WeftPool *pool = get_newest_pool (self); pool != NULL; pool = pool->next) {
      if (is_used (pool))
        weft_pool_thaw (pool);
    }
  }
  pthread_mutex_unlock (&self->pools_mutex);

  if (!succeeded)
    send_workers_home (self, STOPPED);
  return succeeded;
}

/* A shutdown has no way to fail, so if it needs threads and gets none, it waits for some. */
static void
finish_pending_work (Scheduler *self)
{
  while (!weft_tracker_try_close (self->tracker)) {
    if (weft_counter_get (&self->state) == RUNNING || call_workers_back (self, NULL))
      weft_wait_to_the_end (self->tracker);
    else
      g_usleep (G_USEC_PER_SEC / 100);
  }
}

static gboolean
stop (gpointer data, GError **error)
{
  Scheduler *self = data;

  if (!weft_wait_check_outside (self->tracker, error))
    return FALSE;

  pthread_mutex_lock (&self->control_mutex);
  State state = weft_counter_get (&self->state);
  gboolean succeeded = state != ENDED || weft_fail_shutdown (error);
  if (state == RUNNING) {
    succeeded = weft_wait_quietly (self->tracker, error);
    if (succeeded)
      send_workers_home (self, STOPPED);
  }
  pthread_mutex_unlock (&self->control_mutex);

  if (succeeded)
    weft_rack_empty (&self->tracker->rack);
  return succeeded;
}

static gboolean
start (gpointer data, GError **error)
{
  Scheduler *self = data;

  if (!weft_wait_check_outside (self->tracker, error))
    return FALSE;

  pthread_mutex_lock (&self->control_mutex);
  State state = weft_counter_get (&self->state);
  gboolean succeeded = state != ENDED || weft_fail_shutdown (error);
  if (state == STOPPED)
    succeeded = call_workers_back (self, error);
  pthread_mutex_unlock (&self->control_mutex);
  return succeeded;
}

static gboolean
shut_down (gpointer data, GError **error)
{
  Scheduler *self = data;

  if (!weft_wait_check_outside (self->tracker, error))
    return FALSE;

  pthread_mutex_lock (&self->control_mutex);
  finish_pending_work (self);
  send_workers_home (self, ENDED);
  pthread_mutex_unlock (&self->control_mutex);

  return weft_tracker_shutdown (self->tracker, error);
}

static void
notify_shutdown (gpointer data)
{
  Scheduler *self = data;

  weft_tracker_notify_shutdown (self->tracker);
  for (WeftPool *pool = get_newest_pool (self); pool != NULL; pool = pool->next) {
    weft_pool_lock (pool);
    weft_pool_seat_resuming (pool);
    weft_pool_unlock (pool);
  }
}

static WeftVar *
new_var (gpointer data)
{
  return weft_tracker_new_var (((Scheduler *) data)->tracker);
}

static guint64
get_version (gpointer data, WeftVar *var)
{
  return weft_tracker_get_version (((Scheduler *) data)->tracker, var);
}

static gboolean
check_var (gpointer data, WeftVar *var, WeftCheck how, GError **error)
{
  return weft_tracker_check_var (((Scheduler *) data)->tracker, var, how, error);
}

static gpointer
create (WeftEngine *engine, GError **error)
{
  g_autofree Scheduler *self = g_try_new0 (Scheduler, 1);
  if (self == NULL) {
    weft_fail_memory (error, "an engine");
    return NULL;
  }

  self->tracker = weft_tracker_new (engine, dispatch, self, error);
  if (self->tracker == NULL)
    return NULL;

  self->engine = engine;
  self->policy = engine->module->policy;
  pthread_mutex_init (&self->control_mutex, NULL);
  pthread_mutex_init (&self->pools_mutex, NULL);
  return g_steal_pointer (&self);
}

static void
finalize (gpointer data)
{
  Scheduler *self = data;

  for (WeftPool *pool = get_newest_pool (self), *next; pool != NULL; pool = next) {
    next = pool->next;
    weft_pool_free (pool);
  }
  weft_tracker_free (self->tracker);
  pthread_mutex_destroy (&self->pools_mutex);
  pthread_mutex_destroy (&self->control_mutex);
  g_free (self);
}

const WeftEngineVTable weft_scheduler_vtable = {
  .size = sizeof (WeftEngineVTable),
  .flags = WEFT_ENGINE_CONCURRENT,
  .create = create,
  .shutdown = shut_down,
  .finalize = finalize,
  .new_var = new_var,
  .delete_var = delete_var,
  .get_version = get_version,
  .check_var = check_var,
  .push = push,
  .wait_var = wait_var,
  .wait_all = wait_all,
  .stop = stop,
  .start = start,
  .notify_shutdown = notify_shutdown,
};
