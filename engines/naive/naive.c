/* SPDX-License-Identifier: Apache-2.0 */

/* NaiveEngine: a push runs its operation on the calling thread.
 *
 * A push that may not wait (a nested one, a deletion, one while stopped) leaves its operation with
 * the tracker. When that becomes ready it goes to the queue, and the thread that made it so runs
 * it next. */

#include <weft/weft-plugin.h>

#include <stdatomic.h>

typedef enum {
  RUNNING,
  STOPPED,
  ENDING, /* runs, and can no longer be stopped */
} State;

typedef struct {
  WeftEngine *engine;
  WeftTracker *tracker;
  WeftReadyQueue *queue;
  /* Sequentially consistent, as is the queue: a start sees an operation, or its pusher the start.
   */
  _Atomic (State) state;
} Naive;

/* The engine whose queue this thread is working through. */
static _Thread_local Naive *draining;

static gboolean
is_stopped (Naive *self)
{
  return atomic_load_explicit (&self->state, memory_order_seq_cst) == STOPPED;
}

static void
enqueue (WeftOp *op, gpointer data)
{
  weft_ready_queue_push (((Naive *) data)->queue, op);
}

/* Runs the queue until it is empty, or until @awaited, if not NULL, has no writer left. */
static void
drain (Naive *self, WeftVar *awaited)
{
  WeftOp *op;

  while (!is_stopped (self) &&
         (awaited == NULL || weft_tracker_has_writer (self->tracker, awaited)) &&
         (op = weft_ready_queue_pop (self->queue)) != NULL) {
    Naive *outer = draining;

    draining = self;
    weft_tracker_run_to_end (self->tracker, op);
    draining = outer;
  }
}

/* An outer loop gets to the queue soon enough, and a long queue then costs no stack. */
static void
drain_unless_draining (Naive *self)
{
  if (draining != self)
    drain (self, NULL);
}

static void
run (Naive *self, WeftOp *op, gboolean may_wait)
{
  /* If the operation drops the last reference, the shutdown comes after it, on this thread. */
  WeftEngine *engine = weft_engine_ref (self->engine);

  if (is_stopped (self)) {
    if (weft_tracker_submit (self->tracker, op))
      enqueue (op, self);
  } else if (may_wait) {
    weft_tracker_await (self->tracker, op);
    weft_tracker_run_to_end (self->tracker, op);
  } else if (weft_tracker_submit (self->tracker, op)) {
    weft_tracker_run_to_end (self->tracker, op);
  }

  drain_unless_draining (self);
  weft_engine_unref (engine);
}

static gboolean
push (gpointer data, const WeftOpDesc *desc, GError **error)
{
  Naive *self = data;
  WeftOp *op = weft_tracker_add (self->tracker, desc, error);

  if (op != NULL)
    run (self, op, !weft_tracker_is_inside (self->tracker));
  return op != NULL;
}

static void
delete_var (gpointer data, WeftVar *var, const WeftOpDesc *cleanup)
{
  Naive *self = data;
  WeftOp *op = weft_tracker_delete_var (self->tracker, var, cleanup);

  if (op != NULL)
    run (self, op, FALSE);
}

static gboolean
wait_var (gpointer data, WeftVar *var, GError **error)
{
  Naive *self = data;

  if (weft_tracker_is_inside (self->tracker))
    drain (self, var);
  return weft_tracker_wait_var (self->tracker, var, error);
}

static gboolean
check_outside (Naive *self, GError **error)
{
  if (!weft_tracker_is_inside (self->tracker))
    return TRUE;

  g_set_error_literal (error, WEFT_ERROR, WEFT_ERROR_WOULD_DEADLOCK,
                       "An operation cannot stop, start or shut down its own engine");
  return FALSE;
}

static void
change_state (Naive *self, State from, State to)
{
  atomic_compare_exchange_strong_explicit (&self->state, &from, to, memory_order_seq_cst,
                                           memory_order_seq_cst);
}

static gboolean
stop (gpointer data, GError **error)
{
  Naive *self = data;

  if (!check_outside (self, error) ||
      (!is_stopped (self) && !weft_tracker_drain (self->tracker, error)))
    return FALSE;

  change_state (self, RUNNING, STOPPED);
  return TRUE;
}

static gboolean
start (gpointer data, GError **error)
{
  Naive *self = data;

  if (!check_outside (self, error))
    return FALSE;

  WeftEngine *engine = weft_engine_ref (self->engine);
  change_state (self, STOPPED, RUNNING);
  drain (self, NULL);
  weft_engine_unref (engine);
  return TRUE;
}

static gboolean
shut_down (gpointer data, GError **error)
{
  Naive *self = data;

  if (!check_outside (self, error))
    return FALSE;

  atomic_store_explicit (&self->state, ENDING, memory_order_seq_cst);
  drain (self, NULL);
  return weft_tracker_shutdown (self->tracker, error);
}

static gboolean
wait_all (gpointer data, GError **error)
{
  return weft_tracker_wait_all (((Naive *) data)->tracker, error);
}

static void
notify_shutdown (gpointer data)
{
  weft_tracker_notify_shutdown (((Naive *) data)->tracker);
}

static WeftVar *
new_var (gpointer data)
{
  return weft_tracker_new_var (((Naive *) data)->tracker);
}

static guint64
get_version (gpointer data, WeftVar *var)
{
  return weft_tracker_get_version (((Naive *) data)->tracker, var);
}

static gboolean
check_var (gpointer data, WeftVar *var, WeftCheck how, GError **error)
{
  return weft_tracker_check_var (((Naive *) data)->tracker, var, how, error);
}

static void
finalize (gpointer data)
{
  Naive *self = data;

  weft_ready_queue_free (self->queue);
  weft_tracker_free (self->tracker);
  g_free (self);
}

static gpointer
create (WeftEngine *engine, GError **error)
{
  Naive *self = g_new0 (Naive, 1);

  self->engine = engine;
  self->tracker = weft_tracker_new (engine, enqueue, self, error);
  self->queue = self->tracker != NULL ? weft_ready_queue_new (error) : NULL;
  if (self->queue == NULL)
    g_clear_pointer (&self, finalize);
  return self;
}

static const WeftEngineVTable vtable = {
  .size = sizeof (WeftEngineVTable),
  .flags = WEFT_ENGINE_PUSH_BLOCKS,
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

WEFT_DEFINE_MODULE (.name = "NaiveEngine",
                    .description = "Runs each operation in its push, and starts no thread",
                    .engine = &vtable)
