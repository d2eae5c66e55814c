/* SPDX-License-Identifier: Apache-2.0 */

/* The calls that ask an engine about its pending work. */

#include "base/fail-private.h"
#include "base/sanitizer-private.h"
#include "engine/engine-private.h"
#include "scheduler/scheduler-private.h"
#include "trace/trace-private.h"
#include "tracker/scan-private.h"
#include "tracker/wait-private.h"

static WeftTracker *
get_tracker (WeftEngine *engine, GError **error)
{
  if (engine == NULL) {
    weft_fail_no_engine (error);
    return NULL;
  }
  if (weft_counter_get (&engine->is_cut_off)) {
    weft_fail_shutdown (error);
    return NULL;
  }
  if (engine->tracker == NULL)
    weft_set_error (error, WEFT_ERROR_NOT_SUPPORTED, "%s is not built on the tracker",
                    engine->module->name);
  return engine->tracker;
}

gboolean
weft_engine_get_counters (WeftEngine *engine, guint64 *counters, gsize n_counters, GError **error)
{
  WEFT_YIELD_FORK_LOCKS;

  WeftTracker *tracker = get_tracker (engine, error);
  guint64 known[WEFT_COUNTER_PENDING + 1];

  if (tracker == NULL)
    return FALSE;
  if (counters == NULL)
    return weft_fail_argument (error, "counters is NULL");

  /* These two grow just before an operation ends, so they may be ahead of the scan. They are read
   * first, and capped below. */
  guint64 n_failed = weft_counter_get (&tracker->counters.n_failed);
  guint64 n_skipped = weft_counter_get (&tracker->counters.n_skipped);

  known[WEFT_COUNTER_PENDING] =
      weft_scan_count (tracker, WEFT_OP_DESTROYING, G_MAXUINT64, &known[WEFT_COUNTER_PUSHED]);
  known[WEFT_COUNTER_ENDED] = known[WEFT_COUNTER_PUSHED] - known[WEFT_COUNTER_PENDING];
  known[WEFT_COUNTER_FAILED] = MIN (n_failed, known[WEFT_COUNTER_ENDED]);
  known[WEFT_COUNTER_SKIPPED] =
      MIN (n_skipped, known[WEFT_COUNTER_ENDED] - known[WEFT_COUNTER_FAILED]);

  for (gsize i = 0; i < n_counters; i++)
    counters[i] = i < G_N_ELEMENTS (known) ? known[i] : 0;
  return TRUE;
}

char *
weft_engine_describe_pending (WeftEngine *engine, GError **error)
{
  WEFT_YIELD_FORK_LOCKS;

  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ALL);
  WeftTracker *tracker = get_tracker (engine, error);

  return tracker != NULL ? weft_tracker_describe_pending (tracker) : NULL;
}

static gboolean
waits_without_limit (WeftTracker *tracker, guint32 thread)
{
  WeftWait *wait = NULL;

  weft_waits_lock (tracker);
  do
    wait = weft_waits_get_next (tracker, wait);
  while (wait != NULL && (wait->listed.thread != thread || wait->notify.func != NULL));

  gboolean result = wait != NULL && !weft_wait_has_limit (wait) && !weft_wait_may_end (wait);
  weft_waits_unlock (tracker);
  return result;
}

static void
note_if_ready (WeftOp *op, gpointer has_ready)
{
  *(gboolean *) has_ready |= weft_op_is_ready (op);
}

/* With an operation that is ready, the waiter's timer may yet start a thread for it. In an engine
 * without workers it may do more, such as resume a guest. */
gboolean
weft_engine_holds_up_thread (WeftEngine *engine, int thread)
{
  WEFT_YIELD_FORK_LOCKS;

  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ALL);
  WeftTracker *tracker = get_tracker (engine, NULL);
  gboolean has_ready = FALSE;

  if (!weft_engine_has_scheduler (engine) || !waits_without_limit (tracker, (guint32) thread))
    return FALSE;

  weft_var_store_enter (&tracker->vars);
  weft_scan_lock (tracker);
  weft_scan_foreach (tracker, WEFT_OP_RUNNING, note_if_ready, &has_ready);
  weft_scan_unlock (tracker);
  weft_var_store_leave (&tracker->vars);
  return !has_ready;
}
