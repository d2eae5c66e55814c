/* SPDX-License-Identifier: Apache-2.0 */

/* What a thread needs in order to run a tracker's operations, one after the other.
 *
 * A runner lives on the stack. An operation that waits or pushes may start another, so the runners
 * of a thread form a chain, which is how a call knows that it comes from inside an operation. */

#pragma once

#include "base/fail-private.h"
#include "engine/run-context-private.h"
#include "tracker/tracker-private.h"

/* What the tracker and the GPU layer know of a thread that has a slot in a pool. */
typedef struct WeftExecutor {
  /* Of the pool. */
  guint n_workers;
  gboolean wants_urgent_streams;

  /* For an operation that waits on another engine. */
  void (*release_slot) (struct WeftExecutor *self);
  void (*reacquire_slot) (struct WeftExecutor *self);

  /* Between operations. Gives FALSE if the thread has something more urgent to do than to run the
   * successor of its last. Otherwise it checks a few more records, which parks such a successor. */
  gboolean (*look_ahead) (struct WeftExecutor *self);
} WeftExecutor;

/* Changes to shared counters that a thread has put off, so that it seldom touches their lines. That
 * delays no wait: it flushes them before it idles or turns to another epoch. */
typedef struct {
  /* By how much the epoch's count is too high. An end adds one, and a nested push takes one. */
  WeftEpoch *epoch;
  gint64 n_credits;

  guint n_ended; /* for the pending limit */

  WeftChunk *chunk;
  int n_dead_records;
} WeftEndBatch;

struct WeftRunner {
  WeftRunContext run; /* with the runner's frame */
  WeftTracker *tracker;
  guint depth; /* the number of runners further out */
  /* That of the tracker's next runner outwards, unless a pool sets it. It may be NULL. */
  WeftExecutor *executor;

  /* While its slot is released for a wait on another engine, `token` is not NULL. */
  struct {
    gconstpointer token;
    WeftExecutor *executor;
  } suspension;

  WeftOp *op;            /* whose function or destroy is being called, or NULL */
  WeftNodeList released; /* operations that the ends on this runner have made ready */
  gpointer unrecorded;   /* for the frame's functions, while they are not the runner's */

  /* If its owner allows it, an end releases only a part of a large fan-out, and leaves the variable
   * here, pinned. The owner must get weft_runner_release_more() called on it, by any runner. */
  _Bool may_release_in_parts;
  _Bool has_guests; /* it must finish the thread's paused guests: see guest-private.h */
  WeftTrackedVar *unreleased;

  WeftEndBatch *batch; /* that of the tracker's next runner outwards, if that is in an operation */
  WeftEndBatch own_batch;
};

extern const WeftFrameFuncs weft_runner_frame_funcs;

/* The slow half of weft_runner_from_frame(). */
WeftRunner *weft_runner_from_other_frame (WeftFrame *frame);

/* The first runner at or outside @frame, or NULL. If that one's operation has no record yet, it
 * gets one now. So no spin lock may be held, unless @frame is outside another runner. */
static inline WeftRunner *
weft_runner_from_frame (WeftFrame *frame)
{
  if (G_LIKELY (frame == NULL) || G_LIKELY (frame->funcs == &weft_runner_frame_funcs))
    return (WeftRunner *) frame;
  return weft_runner_from_other_frame (frame);
}

static inline WeftRunner *
weft_runner_get_innermost (void)
{
  return weft_runner_from_frame (weft_innermost_frame);
}

static inline WeftRunner *
weft_runner_get_outer (const WeftRunner *runner)
{
  return weft_runner_from_frame (runner->run.frame.outer);
}

/* The calling thread's innermost runner for @tracker, or NULL. */
static inline WeftRunner *
weft_runner_find (const WeftTracker *tracker)
{
  WeftRunner *runner = weft_runner_get_innermost ();

  while (G_UNLIKELY (runner != NULL) && runner->tracker != tracker)
    runner = weft_runner_get_outer (runner);
  return runner;
}

/* The same with no lock and no allocation, so its op may be NULL although it is in one. */
static inline const WeftRunner *
weft_runner_peek (const WeftTracker *tracker)
{
  for (const WeftFrame *frame = weft_innermost_frame; frame != NULL; frame = frame->outer) {
    if ((frame->funcs == &weft_runner_frame_funcs || frame->funcs->record_op != NULL) &&
        ((const WeftRunner *) frame)->tracker == tracker)
      return (const WeftRunner *) frame;
  }
  return NULL;
}

/* The innermost of @tracker's runners that is in an operation, or NULL. */
static inline WeftRunner *
weft_runner_find_busy (const WeftTracker *tracker)
{
  WeftRunner *runner = weft_runner_get_innermost ();

  while (runner != NULL && (runner->tracker != tracker || runner->op == NULL))
    runner = weft_runner_get_outer (runner);
  return runner;
}

/* The innermost of @tracker's operations that the calling thread is in, or NULL. */
static inline const WeftOp *
weft_runner_find_op (const WeftTracker *tracker)
{
  const WeftRunner *runner = weft_runner_find_busy (tracker);

  return runner != NULL ? runner->op : NULL;
}

/* Local storage and streams are shared among the runners of one @owner. */
void weft_runner_open (WeftRunner *runner, WeftTracker *tracker, guint owner);

/* Hands over and flushes. Afterwards the tracker may be gone, unless the caller keeps it. */
void weft_runner_close (WeftRunner *runner);

/* Adds the batched ends to the shared counters. Call it before idling, and without a pool's lock.
 */
void weft_runner_flush (WeftRunner *runner);

/* Passes the released operations to the tracker's WeftReadyFunc. */
void weft_runner_hand_over (WeftRunner *runner);

/* Takes the pin on @var. */
void weft_runner_release_more (WeftRunner *runner, WeftTrackedVar *var);

/* The same for all the rest, which goes to the tracker's WeftReadyFunc. @var may be NULL. */
void weft_tracker_release_rest (WeftTracker *tracker, WeftTrackedVar *var);

/* For an operation that has no record: counts its ends on @vars, and hands over what they release.
 * The first has been counted, and has reached its wake_at. */
void weft_runner_release_vars (WeftRunner *runner, WeftTrackedVar *const *vars, gsize n_vars);

/* Counts @n_ops that have ended without records against the pending limit. */
void weft_runner_add_ends (WeftRunner *runner, guint n_ops);

/* Runs or skips @op, which is resolved. */
void weft_runner_run (WeftRunner *runner, WeftOp *op);

/* The same, and it waits for the completion. */
void weft_runner_run_to_end (WeftRunner *runner, WeftOp *op);

/* Between operations: returns when its tracker's guests have ended. It is in wait-running.c. */
void weft_runner_finish_guests (WeftRunner *runner);

/* As weft_runner_run() if it is ready. Otherwise parks it. */
static inline void
weft_runner_offer (WeftRunner *runner, WeftOp *op)
{
  if (weft_op_resolve (op))
    weft_runner_run (runner, op);
}

/* As weft_tracker_run_to_end(), for a ready CPU operation whose floating-point modes the thread
 * still has, on a thread with no frame. It gives TRUE, so that a push can end in a tail call. */
gboolean weft_runner_run_just_pushed (WeftTracker *tracker, WeftOp *op);

/* Offers @op to a runner of its own, on the thread of @executor. */
void weft_runner_run_inside (WeftTracker *tracker, guint owner, WeftExecutor *executor, WeftOp *op);

/* Ends @op, whose turn has come, with @error, which it takes, or NULL. */
void weft_runner_end (WeftRunner *runner, WeftOp *op, GError *error);

/* Ends the runner's operation, whose members have got records that take over its accesses. It calls
 * @destroy in place of the record's own. */
void weft_runner_end_split (WeftRunner *runner, WeftOp *op, GDestroyNotify destroy);

/* The rest is between runner.c and runner-general.c. */

void weft_runner_run_in_general (WeftRunner *runner, WeftOp *op, gboolean to_end);

/* For an asynchronous CPU operation that nothing skips. The caller has set the run's context. */
void weft_runner_run_plainly_async (WeftRunner *runner, WeftOp *op, gboolean to_end);

/* These end the runner's operation without calling it: after a notice of shutdown, as an orphan in
 * a forked child, and as cancelled. */
void weft_runner_end_aborted (WeftRunner *runner, WeftOp *op);
void weft_runner_end_orphan (WeftRunner *runner, WeftOp *op);
void weft_runner_end_cancelled (WeftRunner *runner, WeftOp *op);

/* Ends @op without counting its accesses, which another operation stands for now. */
void weft_tracker_discard (WeftTracker *tracker, WeftOp *op);

/* Wakes the waits among them, and adds the operations that are now ready to those released. */
void weft_runner_take_unparked (WeftRunner *runner, WeftNodeList *unparked);

/* These call an operation's function, note the time, and return its error or NULL. The only error
 * of an asynchronous function is that it has called pthread_exit(). */
GError *weft_runner_call (WeftRunner *runner, WeftOp *op);
GError *weft_runner_call_async (WeftRunner *runner, WeftOp *op, WeftCompletion *done);
