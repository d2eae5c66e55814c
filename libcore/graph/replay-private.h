/* SPDX-License-Identifier: Apache-2.0 */

/* The fast path, for the engines that use the scheduler.
 *
 *   edges.c, offsets.c   the dependencies, and the tickets as offsets
 *   order.c, schedule.c  static schedules
 *   replayer.c           what a graph keeps for the fast path
 *   tuner.c              measures the operations, and chooses a schedule
 *   replay.c             one push, from its tickets to its end
 *   lane.c               how workers share its lanes
 *   steps.c              the loop that runs operations without records
 *   expand.c             records for the others
 *   needs.c              which operations a wait for a variable needs
 *
 * A push is a batch (tracker/batch-private.h). The pusher advances each variable's counts once, and
 * appends one record to its inbox. The worker that takes that record starts the lanes.
 *
 * Each operation still waits for its own tickets and counts its own ends. So waits, plain pushes
 * and other graphs see no difference, and the operation may get a record at any time before it
 * ends. It does if it is not ready when its lane comes to it, if it fails or is skipped, or if its
 * function pushes or waits.
 *
 * A worker claims an operation by advancing its lane's cursor, and leaves the lane's token in its
 * queue meanwhile. So if the operation takes long, another worker steals the token and goes on. */

#pragma once

#include "graph/schedule-private.h"
#include "scheduler/scheduler-private.h"
#include "tracker/batch-private.h"

/* Shorter operations gain from a second worker only if a schedule keeps the two apart. */
#define WEFT_SHORT_STEP WEFT_MICROSECOND

#define WEFT_N_CACHED_NEEDS 8

typedef struct WeftReplay WeftReplay;

/* See tuner.c. But for the samples, it changes under the replayer's lock. */
typedef struct {
  WeftSchedule *schedules[WEFT_N_SCHEDULES]; /* the expanded one always exists */
  WeftScheduleKind current;
  gint64 mean_cost;  /* of the plain operations */
  gint64 total_cost; /* if all were like those */

  guint32 *costs; /* by operation: what the schedules were made for */
  _Atomic (guint32) *samples[2];
  guint n_profiles_to_start;
  guint n_profiles_to_finish;
  guint n_evaluations;
  gboolean is_evaluating;
  guint generation; /* of the tracker */

  /* The last few pushes on the current schedule. */
  struct {
    guint n_pushes;
    gint64 total;
    gint64 best;
  } window;
  guint n_windows; /* since the last profile */

  /* By kind, since the last profile: the best time of the first window, of the latest, and of all.
   */
  gint64 first_best[WEFT_N_SCHEDULES];
  gint64 last_best[WEFT_N_SCHEDULES];
  gint64 best_ever[WEFT_N_SCHEDULES];
  guint trial_interval; /* in windows */
  guint n_until_trial;
} WeftTuner;

typedef struct {
  guint16 pool;
  int priority; /* the highest of its operations */
} WeftSideLane;

typedef struct WeftNeeds WeftNeeds;

typedef struct WeftReplayer {
  WeftGraph *graph;
  WeftScheduler *scheduler;
  WeftEdges edges;
  WeftPlacement placement;
  WeftSideLane *side_lanes;
  guint16 main_pool;   /* of the plain operations */
  WeftContext context; /* likewise */
  WeftContext gpu;     /* that of some operation on a GPU, or zero */
  guint32 group;       /* if all operations have the same */
  /* The push writes all records itself, for groups that differ or a policy that has a queue. */
  gboolean expands_at_once;

  _Atomic (guint16) *lane_slots; /* by main lane: the slot of its last holder */
  _Atomic (WeftNeeds *) needs[WEFT_N_CACHED_NEEDS];
  WEFT_OWN_LINE _Atomic (WeftWorker *)
      serial_holder; /* the latest to hold a serial lane, or NULL */

  /* It is taken only with a pusher's lock, so that a fork does not copy it while it is held. */
  WEFT_OWN_LINE WeftSpinLock lock;
  WeftReplay *free_replays;
  WeftTuner tuner;
} WeftReplayer;

typedef struct {
  WEFT_OWN_LINE _Atomic (guint32) cursor; /* how many of its operations have been claimed */
  _Atomic (gint64) last_start;            /* roughly when a worker began its latest few */
  atomic_uint n_vain_spins;               /* in a row */

  WEFT_OWN_LINE _Atomic (WeftWorker *) holder; /* the last to take the token, while it is at work */
  _Atomic (WeftSlot *) slot;                   /* whose queue the token belongs in */
  atomic_uint is_exhausted;
  /* One for the token while it is in a queue, and one for each worker that has taken it. They share
   * one reference to the replay, whose count all workers would otherwise write. */
  atomic_uint n_refs;
  /* A WeftOp. */
  _Alignas(WEFT_RECORD_ALIGNMENT) char token[sizeof (WeftOp)];
} WeftLane;

typedef enum {
  WEFT_STEP_PENDING,
  WEFT_STEP_RUNNING,
  WEFT_STEP_GONE, /* it has its outcome, or a record */
} WeftStepState;

/* The records of so many neighbouring operations share one reference to the replay. Otherwise all
 * workers would write one cache line. */
#define WEFT_OPS_PER_RECORD_COUNT 128

typedef struct {
  WEFT_OWN_LINE atomic_uint n_records;
} WeftRecordCount;

/* One segment in one push: see fusion-private.h. */
typedef struct {
  WeftOp *record; /* NULL until it is written, and from its destroy on */

  /* Under the mutex of the stall timer. */
  GList link;
  gboolean could_start; /* one of its members could, at the timer's last look */
} WeftSegmentRun;

/* One push. It is reused, and freed with the graph. */
struct WeftReplay {
  WeftBatch batch;
  WeftReplayer *replayer;
  guint64 *bases;           /* see WeftGraphAccess */
  _Atomic (guint8) *states; /* by position, a WeftStepState */
  WeftRecordCount *record_counts;
  WeftSegmentRun *segments;
  WeftArgsCopy *args_buffer;
  gsize args_capacity;
  WeftReplay *next_free;

  /* The first that needs them sets these, under the lock of the batch's pusher. */
  WeftSchedule *schedule; /* referenced */
  gint64 mean_cost;
  _Atomic (guint32) *samples; /* NULL unless this push is profiled */
  gint64 start;

  /* Under weft_scan_lock(). */
  gboolean has_copies;
  WeftOp *copies;

  /* A reference is held by the batch's record until a worker has started the lanes, by each token,
   * by each count of records that is not 0, and by each thread that works on it. */
  WEFT_OWN_LINE WeftGraphRun run;
  WeftLane lanes[];
};

/* replayer.c */

/* Gives @graph its replayer, unless its engine has no fast path for it. */
gboolean weft_graph_prepare (WeftGraph *graph, GError **error);
void weft_replayer_free (WeftReplayer *replayer);

static inline void
weft_replayer_lock (WeftReplayer *replayer, WeftPusher *pusher)
{
  weft_spin_lock (&pusher->lock);
  weft_spin_lock (&replayer->lock);
}

static inline void
weft_replayer_unlock (WeftReplayer *replayer, WeftPusher *pusher)
{
  weft_spin_unlock (&replayer->lock);
  weft_spin_unlock (&pusher->lock);
}

/* tuner.c */

gboolean weft_tuner_init (WeftReplayer *replayer);
void weft_tuner_clear (WeftTuner *tuner);

/* With the lock: gives @replay its schedule. */
void weft_tuner_begin_push (WeftTuner *tuner, WeftReplay *replay);

/* With the lock. After TRUE, weft_tuner_evaluate() must follow without it. */
gboolean weft_tuner_end_push (WeftTuner *tuner, const WeftReplay *replay, gint64 now);
void weft_tuner_evaluate (WeftReplayer *replayer);

/* replay.c */

/* As weft_graph_push(). */
gboolean weft_replayer_push (WeftReplayer *replayer, gconstpointer args, gsize args_size,
                             GError **error);
void weft_replay_free (WeftReplay *replay);

/* Both choose it if that is still to be done. The second is for a holder of the pusher's lock. */
const WeftSchedule *weft_replay_get_schedule (WeftReplay *replay);
const WeftSchedule *weft_replay_get_schedule_locked (WeftReplay *replay);

static inline WeftTracker *
weft_replay_get_tracker (const WeftReplay *replay)
{
  return replay->replayer->scheduler->tracker;
}

/* The edges by which a push hands out its tickets. A fused graph uses those of the recorded one. */
static inline const WeftEdges *
weft_replayer_get_recorded_edges (const WeftReplayer *replayer)
{
  return &replayer->graph->recorded->replayer->edges;
}

static inline WeftOp *
weft_lane_get_token (WeftLane *lane)
{
  return (WeftOp *) lane->token;
}

/* The position of its first operation. The replay has its schedule. */
static inline guint32
weft_lane_get_start (const WeftReplay *replay, const WeftLane *lane)
{
  return replay->schedule->lane_starts[lane - replay->lanes];
}

static inline guint32
weft_lane_get_length (const WeftReplay *replay, const WeftLane *lane)
{
  return weft_lane_get_start (replay, lane + 1) - weft_lane_get_start (replay, lane);
}

/* lane.c. The caller has a reference to the replay. */

/* Puts the token in the queue of @slot, and takes a reference for it. */
void weft_lane_offer (WeftReplay *replay, WeftLane *lane, WeftSlot *slot);

/* For the thread that has claimed its last operation. A token that stayed in a queue would keep a
 * wait for everything from returning. */
void weft_lane_retire (WeftReplay *replay, WeftLane *lane);

/* The batch's run function. */
void weft_replay_run (WeftBatch *batch, WeftRunner *runner, WeftOp *taken);

/* steps.c */

/* A worker, while it is in a replay's main lanes. */
typedef struct {
  WeftReplay *replay;
  WeftWorker *worker;
  WeftRunner *runner;
  const _Bool *needs;   /* by operation, if it may run only some; or NULL */
  guint generation;     /* of the tracker */
  gboolean must_return; /* to the scheduler */

  /* For the loop. */
  WeftPool *pool;
  const guint64 *bases;
  const WeftOp *record; /* the batch's */
  WeftFloatControl float_modes;
  const WeftStep *step; /* that is being called */
  guint n_passed;       /* the steps called or expanded, if it goes carefully */
  guint n_counted;      /* those that the pending limit knows of, or will by their records */
} WeftLaneRunner;

/* Runs about @n_steps operations of @lane, or fewer if the next is not ready or the worker must
 * return. Gives their number. */
guint weft_lane_run_steps (WeftLaneRunner *self, WeftLane *lane, guint n_steps);

static inline gboolean
weft_step_is_ready (const WeftStep *step, const WeftCheckItem *checks, const guint64 *bases)
{
  const WeftCheckItem *check = checks + step->first_check;

  for (guint n = step->n_checks; n > 0; n--, check++) {
    if (G_UNLIKELY (!weft_tracked_var_has_reached (check->var, bases[check->base] + check->offset)))
      return FALSE;
  }
  return TRUE;
}

static inline gboolean
weft_replay_is_ready (const WeftReplay *replay, guint32 position)
{
  return weft_step_is_ready (&replay->schedule->steps[position], replay->schedule->checks,
                             replay->bases);
}

static inline gboolean
weft_replay_is_cancelled (const WeftReplay *replay)
{
  return weft_tracker_has_cancelled (weft_replay_get_tracker (replay), replay->batch.record);
}

/* expand.c. The replay has its schedule, and the caller has a reference and holds no lock. */

/* Gives records to the claimed operations from position @first to before @end, and parks or queues
 * those. It waits for memory. */
void weft_replay_expand (WeftReplay *replay, guint32 first, guint32 end);

/* Claims and expands the lane's operations from @cursor on, or gives FALSE if that has moved. */
gboolean weft_lane_expand (WeftReplay *replay, WeftLane *lane, guint32 cursor, guint32 n_ops);

/* The same for all that are left. */
void weft_lane_expand_all (WeftReplay *replay, WeftLane *lane);

/* For an operation whose function the calling thread has called. */
WeftOp *weft_replay_record_running (WeftReplay *replay, guint32 position);

/* Gives a record to each member of the segment whose record is @whole, and appends those to
 * @records. @whole then stands for no operation. It waits for memory. */
void weft_replay_record_members (WeftReplay *replay, WeftOp *whole, WeftNodeList *records);

/* Parks or queues each. */
void weft_replay_offer_records (WeftReplay *replay, WeftNodeList *records);

/* A record's destroy, for its WeftGraphCall. */
void weft_replay_drop_record (gpointer data);

/* The batch's functions of these names. */
guint64 weft_replay_count (WeftBatch *batch);
void weft_replay_visit (WeftBatch *batch, guint32 stage, WeftOpVisitFunc func, gpointer data);
void weft_replay_drop_copies (WeftBatch *batch);
void weft_replay_abandon (WeftBatch *batch);

/* needs.c */

/* By operation, whether @wait for a variable needs it. Gives NULL if it needs none, or if that
 * cannot be told cheaply. */
const _Bool *weft_replay_find_needs (const WeftReplay *replay, const WeftWait *wait);
