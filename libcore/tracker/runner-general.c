/* SPDX-License-Identifier: Apache-2.0 */

/* Running an operation that is not plain: skipped, asynchronous, or on a GPU. */

#include "engine/engine-private.h"
#include "tracker/batch-private.h"
#include "tracker/device-ordering-private.h"
#include "tracker/observers-private.h"
#include "tracker/runner-private.h"

/* The operation's own error counts before that of its device. */
static GError *
choose_error (GError *own, GError *device)
{
  if (own == NULL)
    return device;
  g_clear_error (&device);
  return own;
}

/* The host's part is over. Ends the operation, at once unless device work may still be running. */
static void
conclude (WeftRunner *runner, const WeftOpCompletion *completion, gpointer event, GError *error)
{
  WeftDeviceOrdering *ordering = runner->tracker->ordering;

  if (completion->submission == NULL && event == NULL)
    weft_runner_end (runner, completion->op, error);
  else
    ordering->end_later (ordering, runner, completion, event, error);
}

static void
conclude_completed (WeftRunner *runner, WeftOpCompletion *completion)
{
  conclude (runner, completion, completion->event,
            choose_error (completion->error, completion->device_error));
}

static void
finish (WeftCompletion *done, GError *error)
{
  WeftOpCompletion *completion = (WeftOpCompletion *) done;
  WeftRunner runner;

  completion->error = error;
  if (!(weft_signal_raise (&completion->signal, WEFT_COMPLETION_FINISHED) &
        WEFT_COMPLETION_RETURNED))
    return;

  WeftEngine *engine = completion->tracker->engine;
  weft_runner_open (&runner, completion->tracker, WEFT_NO_POOL);
  conclude_completed (&runner, completion);
  weft_runner_close (&runner);
  weft_engine_release (engine);
}

static void
finish_on_stream (WeftCompletion *done, gpointer stream, GError *error)
{
  WeftOpCompletion *completion = (WeftOpCompletion *) done;
  WeftTracker *tracker = completion->tracker;
  gint32 gpu = 0;

  if (completion->is_in_pool)
    completion->event = tracker->ordering->mark_stream (tracker->ordering, stream, &gpu);
  completion->event_gpu = (guint16) gpu;
  if (completion->event == NULL)
    weft_synchronize_foreign_stream (&tracker->engine->devices, stream,
                                     error == NULL ? &error : NULL);
  finish (done, error);
}

static gboolean
is_completion_cancelled (WeftCompletion *done)
{
  const WeftOpCompletion *completion = (WeftOpCompletion *) done;

  return weft_tracker_has_cancelled (completion->tracker, completion->op);
}

static const WeftCompletionFuncs completion_funcs = {
  .finish = finish,
  .finish_on_stream = finish_on_stream,
  .is_cancelled = is_completion_cancelled,
};

/* After the function. Without a submission, it waits for the device. */
static void
leave_device (WeftRunner *runner, WeftGpuSubmission *submission, WeftGpuTimer *timer,
              GError **error)
{
  WeftTracker *tracker = runner->tracker;

  if (submission != NULL) {
    tracker->ordering->unbind (tracker->ordering, runner, submission, error);
    return;
  }

  if (G_UNLIKELY (timer != NULL))
    weft_gpu_timer_stop (timer);
  weft_run_context_unbind (&runner->run, error);
  if (G_UNLIKELY (timer != NULL))
    weft_report_device_work (tracker, runner->op, timer);
}

/* The function has called pthread_exit(). It may have given its completion to another thread, or
 * not. So the operation ends now, and a later finish finds a function that has not returned. */
static void
fail_exited (WeftRunner *runner, WeftOpCompletion *completion, GError *error)
{
  if (weft_signal_test (&completion->signal, WEFT_COMPLETION_FINISHED)) {
    completion->error = choose_error (error, completion->error);
    conclude_completed (runner, completion);
    return;
  }
  weft_tracker_keep_record (runner->tracker, completion->op);
  conclude (runner, completion, NULL, choose_error (error, completion->device_error));
}

static void
await_completion (WeftRunner *runner, WeftOpCompletion *completion)
{
  if (weft_signal_test (&completion->signal, WEFT_COMPLETION_FINISHED))
    return;
  weft_frames_suspend (runner->tracker->engine, &completion);
  weft_signal_wait (&completion->signal, WEFT_COMPLETION_FINISHED);
  weft_frames_resume (runner->tracker->engine, &completion);
}

G_ALWAYS_INLINE static inline void
call_async (WeftRunner *runner, WeftOp *op, WeftGpuSubmission *submission, WeftGpuTimer *timer,
            gboolean is_bound, gboolean to_end)
{
  WeftOpCompletion *completion = weft_op_get_completion (op);

  *completion = (WeftOpCompletion){ .head.funcs = &completion_funcs,
                                    .tracker = runner->tracker,
                                    .op = op,
                                    .submission = submission,
                                    .is_in_pool = op->pool != WEFT_NO_POOL };
  GError *exit_error = weft_runner_call_async (runner, op, &completion->head);

  if (is_bound)
    leave_device (runner, submission, timer, &completion->device_error);

  if (G_UNLIKELY (exit_error != NULL)) {
    fail_exited (runner, completion, exit_error);
    return;
  }
  if (to_end) {
    await_completion (runner, completion);
  } else if (!weft_signal_test (&completion->signal, WEFT_COMPLETION_FINISHED)) {
    /* For finish(): a cleanup's completion may outlive the last reference and the last variable. */
    weft_engine_hold (runner->tracker->engine);
    if (!(weft_signal_set (&completion->signal, WEFT_COMPLETION_RETURNED) &
          WEFT_COMPLETION_FINISHED)) {
      runner->op = NULL;
      return;
    }
    weft_engine_release (runner->tracker->engine);
  }

  if (G_LIKELY (!is_bound && completion->event == NULL))
    weft_runner_end (runner, op, completion->error);
  else
    conclude_completed (runner, completion);
}

void
weft_runner_run_plainly_async (WeftRunner *runner, WeftOp *op, gboolean to_end)
{
  call_async (runner, op, NULL, NULL, FALSE, to_end);
}

GError *
weft_runner_call_bound (WeftRunner *runner, WeftOp *op, WeftGpuSubmission *submission,
                        WeftGpuTimer *timer, gboolean to_end)
{
  GError *device_error = NULL;
  GError *own = NULL;

  /* The pool may be one that has CPU operations too. */
  WeftEngine *engine = runner->tracker->engine;
  gboolean limits_team = !weft_op_is_on_cpu (op) && runner->executor != NULL;
  WeftSavedTeam own_team;
  if (limits_team) {
    weft_openmp_find_runtimes (engine, weft_now ());
    weft_openmp_swap_team_size (engine, 1, &own_team);
  }

  if (G_UNLIKELY (!weft_op_is_on_cpu (op) && weft_op_get_trace_observer (op) != NULL))
    weft_gpu_timer_start (timer, runner->run.resources);
  else
    timer = NULL;

  if (weft_op_has (op, WEFT_OP_IS_ASYNC)) {
    call_async (runner, op, submission, timer, TRUE, to_end);
  } else {
    own = weft_runner_call (runner, op);
    leave_device (runner, submission, timer, &device_error);
  }

  if (limits_team)
    weft_openmp_restore_team_size (engine, &own_team);
  return choose_error (own, device_error);
}

static void
call_and_end (WeftRunner *runner, WeftOp *op, gboolean to_end)
{
  gboolean is_async = weft_op_has (op, WEFT_OP_IS_ASYNC);
  WeftGpuTimer timer;
  GError *error = weft_runner_call_bound (runner, op, NULL, &timer, to_end);

  if (!is_async)
    weft_runner_end (runner, op, error);
}

static void
order_by_host (WeftRunner *runner, WeftOp *op)
{
  runner->op = NULL;
  weft_op_change_traits (op, WEFT_OP_IS_HOST_ORDERED, 0);
  weft_counter_set (&op->progress, 0);
  weft_runner_offer (runner, op);
}

void
weft_runner_run_in_general (WeftRunner *runner, WeftOp *op, gboolean to_end)
{
  WeftTracker *tracker = runner->tracker;
  GError *error = NULL;

  if (weft_op_is_on_cpu (op) || weft_op_has (op, WEFT_OP_IS_BATCH))
    weft_run_context_release_device (&runner->run);
  if (weft_op_has (op, WEFT_OP_IS_BATCH)) {
    runner->op = NULL;
    weft_op_get_batch (op)->funcs->run (weft_op_get_batch (op), runner, op);
    return;
  }
  if (weft_op_has (op, WEFT_OP_IS_WITHDRAWN))
    weft_lease_end_merged (tracker, op);
  if (weft_op_has (op, WEFT_OP_IS_ORPHAN)) {
    weft_runner_end_orphan (runner, op);
    return;
  }

  /* Before the marks are read: those of an operation that is early may yet change. */
  gboolean is_early = weft_op_may_start_early (op) && !weft_op_is_ready (op);
  gboolean is_cancelled =
      weft_tracker_has_cancelled (tracker, op) && !weft_op_has (op, WEFT_OP_IGNORES_MARKS);
  gboolean is_aborted =
      weft_tracker_is_aborting (tracker) && op->property != WEFT_PROPERTY_DELETE_VAR;
  const GError *inherited = weft_failures_find_inherited (&tracker->failures, op);
  gboolean is_skipped = inherited != NULL && !weft_op_has (op, WEFT_OP_IGNORES_MARKS);
  gboolean may_submit = !is_aborted && !is_cancelled && !is_skipped &&
                        !(is_early && inherited != NULL) && op->pool != WEFT_NO_POOL &&
                        !weft_op_is_on_cpu (op) && runner->executor != NULL;

  if (weft_op_count_ops (op) > 1 && (is_aborted || is_cancelled || is_skipped ||
                                     ((const WeftOpMembership *) op->data)->is_stalled)) {
    weft_run_context_release_device (&runner->run);
    ((const WeftOpMembership *) op->data)->batch->funcs->split (runner, op);
    return;
  }
  if (may_submit && tracker->ordering->try_run (tracker->ordering, runner, op, inherited,
                                                is_early ? NULL : &error))
    return;

  weft_run_context_release_device (&runner->run);
  if (is_early)
    order_by_host (runner, op);
  else if (is_aborted)
    weft_runner_end_aborted (runner, op);
  else if (is_cancelled)
    weft_runner_end_cancelled (runner, op);
  else if (!is_skipped && error == NULL &&
           weft_run_context_move (
               &runner->run, tracker->engine, weft_op_is_on_cpu (op) ? WEFT_NO_GPU : op->device_id,
               runner->executor != NULL && runner->executor->wants_urgent_streams, &error) &&
           weft_run_context_bind (&runner->run, weft_op_get_context (op), inherited, &error))
    call_and_end (runner, op, to_end);
  else
    weft_runner_end (runner, op, error);
}

void
weft_tracker_release_rest (WeftTracker *tracker, WeftTrackedVar *var)
{
  WeftRunner runner;

  if (var == NULL)
    return;
  weft_runner_open (&runner, tracker, WEFT_NO_POOL);
  weft_runner_release_more (&runner, var);
  weft_runner_close (&runner);
}
