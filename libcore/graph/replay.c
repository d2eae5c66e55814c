/* SPDX-License-Identifier: Apache-2.0 */

/* One push of a graph on the fast path, from its tickets to its end. */

#include "graph/fusion-private.h"
#include "tracker/commute-private.h"

#include <stdlib.h>

/* The bases of the variables' first accesses. This is weft_commute_hand_out_tickets() for many. */
static void
pass_boundaries (const WeftReplay *replay)
{
  const WeftEdges *edges = weft_replayer_get_recorded_edges (replay->replayer);
  guint64 *first_tickets = replay->bases + replay->batch.n_vars;

  for (guint32 i = 0; i < edges->n_boundaries; i++) {
    const WeftVarBoundary *boundary = &edges->boundaries[i];
    WeftVarHandle *var = (WeftVarHandle *) replay->batch.vars[boundary->var];

    first_tickets[i] = weft_counter_get (&var->read_ticket);
    if (G_LIKELY (!boundary->begins_with_group && boundary->open_group == WEFT_NO_INDEX))
      continue;

    WeftCommuteState *commute =
        weft_tracked_var_get_commute_state (weft_var_get_tracked (&var->head));

    if (boundary->begins_with_group)
      first_tickets[i] =
          commute->group.open_at == var->n_pushed ? commute->group.ticket : var->n_pushed;
    if (boundary->open_group != WEFT_NO_INDEX) {
      const WeftGraphAccess *last = &edges->accesses[boundary->open_group];

      commute->group.ticket =
          last->offset + (last->base == last->var ? var->n_pushed : first_tickets[i]);
      commute->group.open_at = var->n_pushed + edges->effects[boundary->var].n_accesses;
    }
  }
}

static void
hand_out_tickets (WeftBatch *batch)
{
  const WeftReplay *replay = (WeftReplay *) batch;
  const WeftVarEffect *effect = weft_replayer_get_recorded_edges (replay->replayer)->effects;
  WeftVar *const *next = batch->vars;
  guint64 *base = replay->bases;

  pass_boundaries (replay);
  for (guint32 n_left = batch->n_vars; n_left > 0; n_left--, effect++) {
    WeftVarHandle *var = (WeftVarHandle *) *next++;
    guint64 n_pushed = *base++ = var->n_pushed;

    var->n_pushed = n_pushed + effect->n_accesses;
    if (effect->n_writes > 0) {
      var->n_writes += effect->n_writes;
      atomic_store_explicit (&var->read_ticket, n_pushed + effect->read_offset,
                             memory_order_release);
    }
  }
}

const WeftSchedule *
weft_replay_get_schedule_locked (WeftReplay *replay)
{
  if (replay->schedule == NULL) {
    weft_spin_lock (&replay->replayer->lock);
    weft_tuner_begin_push (&replay->replayer->tuner, replay);
    weft_spin_unlock (&replay->replayer->lock);
  }
  return replay->schedule;
}

const WeftSchedule *
weft_replay_get_schedule (WeftReplay *replay)
{
  gint64 now = weft_now ();

  weft_spin_lock (&replay->batch.pusher->lock);
  const WeftSchedule *schedule = weft_replay_get_schedule_locked (replay);
  replay->start = replay->start != 0 ? replay->start : now;
  weft_spin_unlock (&replay->batch.pusher->lock);
  return schedule;
}

static gboolean
is_needed (WeftBatch *batch, const WeftWait *wait, const WeftOpMembership *member)
{
  const _Bool *needs = weft_replay_find_needs ((WeftReplay *) batch, wait);

  return needs != NULL && (member == NULL || needs[member->index]);
}

static gboolean
try_ref (WeftBatch *batch)
{
  atomic_size_t *n_refs = &((WeftReplay *) batch)->run.n_refs;
  gsize old = weft_counter_get (n_refs);

  /* A cancellation after that push has returned must find all the records. */
  if (((WeftReplay *) batch)->replayer->expands_at_once)
    return FALSE;

  while (old > 0 && !atomic_compare_exchange_weak_explicit (
                        n_refs, &old, old + 1, memory_order_relaxed, memory_order_relaxed))
    continue;
  return old > 0;
}

static void
expand_and_unref (WeftBatch *batch)
{
  WeftReplay *replay = (WeftReplay *) batch;
  const WeftSchedule *schedule = weft_replay_get_schedule (replay);
  WeftPool *pool = weft_scheduler_look_up_pool (replay->replayer->scheduler, batch->record->pool);

  for (guint lane = 0; lane < schedule->n_lanes; lane++)
    weft_lane_expand_all (replay, &replay->lanes[lane]);
  weft_graph_run_unref (&replay->run,
                        pool != NULL && weft_pool_take_back (pool, batch->record) ? 2 : 1);
}

static const WeftBatchFuncs batch_funcs = {
  .hand_out_tickets = hand_out_tickets,
  .run = weft_replay_run,
  .is_needed = is_needed,
  .split = weft_replay_split,
  .try_ref = try_ref,
  .expand_and_unref = expand_and_unref,
  .count = weft_replay_count,
  .visit = weft_replay_visit,
  .drop_copies = weft_replay_drop_copies,
  .abandon = weft_replay_abandon,
};

static void
finish (WeftGraphRun *run)
{
  WeftReplay *replay = (WeftReplay *) ((char *) run - offsetof (WeftReplay, run));

  weft_tracker_end_batch (weft_replay_get_tracker (replay), &replay->batch);
}

void
weft_replay_free (WeftReplay *replay)
{
  g_free (replay->args_buffer);
  free (replay);
}

/* Its arrays lie behind the lanes. */
static WeftReplay *
new_replay (WeftReplayer *replayer)
{
  WeftGraph *graph = replayer->graph;
  guint n_side_lanes = replayer->placement.n_side_lanes;
  guint n_lanes = n_side_lanes + replayer->placement.max_main_lanes;
  gsize n_bases = (gsize) graph->n_vars + weft_replayer_get_recorded_edges (replayer)->n_boundaries;
  gsize bases_size = (n_bases * sizeof (guint64) / WEFT_CACHE_LINE + 1) * WEFT_CACHE_LINE;
  gsize n_counts = (graph->n_ops - 1) / WEFT_OPS_PER_RECORD_COUNT + 1;
  WeftReplay *replay = weft_try_alloc_lines (
      sizeof *replay + n_lanes * sizeof (WeftLane) + n_counts * sizeof (WeftRecordCount) +
      bases_size + graph->n_segments * sizeof (WeftSegmentRun) + graph->n_ops);

  if (replay == NULL)
    return NULL;
  replay->batch = (WeftBatch){
    .funcs = &batch_funcs,
    .vars = graph->vars,
    .n_vars = graph->n_vars,
    .n_members = graph->recorded->n_ops,
  };
  replay->replayer = replayer;
  replay->record_counts = (WeftRecordCount *) &replay->lanes[n_lanes];
  replay->bases = (guint64 *) &replay->record_counts[n_counts];
  replay->segments = (WeftSegmentRun *) (replay->bases + bases_size / sizeof (guint64));
  replay->states = (_Atomic (guint8) *) &replay->segments[graph->n_segments];
  replay->run.graph = graph;
  replay->run.finish = finish;
  for (guint lane = 0; lane < n_lanes; lane++) {
    WeftOp *token = weft_lane_get_token (&replay->lanes[lane]);

    token->data = replay;
    token->pool = lane < n_side_lanes ? replayer->side_lanes[lane].pool : replayer->main_pool;
    token->priority = lane < n_side_lanes ? replayer->side_lanes[lane].priority : 0;
    token->device_type = WEFT_DEVICE_CPU;
    atomic_init (&token->traits, WEFT_OP_IS_BATCH);
    atomic_init (&token->slot, WEFT_NO_SLOT);
  }
  return replay;
}

static void
put_back (WeftReplay *replay)
{
  WeftReplayer *replayer = replay->replayer;
  WeftPusher *pusher = weft_pushers_get_own (&replayer->scheduler->tracker->pushers);

  weft_replayer_lock (replayer, pusher);
  replay->next_free = replayer->free_replays;
  replayer->free_replays = replay;
  weft_replayer_unlock (replayer, pusher);
}

/* Gives NULL when memory is out. */
static WeftReplay *
take_replay (WeftReplayer *replayer, gconstpointer args, gsize args_size)
{
  WeftPusher *pusher = weft_pushers_get_own (&replayer->scheduler->tracker->pushers);

  weft_replayer_lock (replayer, pusher);
  WeftReplay *replay = replayer->free_replays;
  if (replay != NULL)
    replayer->free_replays = replay->next_free;
  weft_replayer_unlock (replayer, pusher);

  if (replay == NULL && (replay = new_replay (replayer)) == NULL)
    return NULL;
  if (args_size > replay->args_capacity) {
    g_free (replay->args_buffer);
    replay->args_buffer = g_try_malloc (sizeof (WeftArgsCopy) + args_size);
    replay->args_capacity = replay->args_buffer != NULL ? args_size : 0;
  }
  if (args_size > replay->args_capacity) {
    put_back (replay);
    return NULL;
  }
  replay->run.args = weft_args_copy_fill (replay->args_buffer, args, args_size);
  return replay;
}

/* The destroy of the batch's record. So a wait for everything covers the graph's destroys. */
static void
recycle (gpointer data)
{
  WeftReplay *replay = data;
  WeftReplayer *replayer = replay->replayer;
  WeftSchedule *schedule = replay->schedule;
  gint64 now = weft_now ();

  weft_replayer_lock (replayer, replay->batch.pusher);
  g_queue_unlink (&replay->batch.pusher->batches, &replay->batch.link);
  gboolean must_evaluate = weft_tuner_end_push (&replayer->tuner, replay, now);
  guint n_lanes = schedule->n_lanes;
  gboolean must_free = --schedule->n_refs == 0;
  weft_replayer_unlock (replayer, replay->batch.pusher);

  for (WeftLane *lane = replay->lanes; lane < replay->lanes + n_lanes; lane++) {
    weft_counter_set (&lane->cursor, 0);
    weft_counter_set (&lane->n_vain_spins, 0);
    weft_counter_set (&lane->is_exhausted, FALSE);
  }
  memset ((gpointer) replay->states, WEFT_STEP_PENDING, replayer->graph->n_ops);
  replay->schedule = NULL;
  replay->start = 0;
  put_back (replay);

  if (must_free)
    weft_schedule_free (schedule);
  /* With no other reference, the graph has been freed. */
  if (must_evaluate && weft_counter_get (&replayer->graph->recorded->n_refs) > 1)
    weft_tuner_evaluate (replayer);
  weft_graph_unref (replayer->graph->recorded);
}

static WeftPool *
use_pool (WeftScheduler *scheduler, guint number, GError **error)
{
  WeftPool *pool = weft_scheduler_get_pool (scheduler, number, error);

  return pool != NULL && weft_scheduler_use_pool (scheduler, pool, error) ? pool : NULL;
}

static gboolean
use_side_pools (const WeftReplayer *replayer, GError **error)
{
  for (guint lane = 0; lane < replayer->placement.n_side_lanes; lane++) {
    if (use_pool (replayer->scheduler, replayer->side_lanes[lane].pool, error) == NULL)
      return FALSE;
  }
  return TRUE;
}

/* Does all that could fail for a plain push of one of the operations. Sets @queue unless the pusher
 * must see to the batch's record itself. */
static gboolean
find_resources (const WeftReplayer *replayer, WeftSubmissionQueue **queue, GError **error)
{
  WeftContext gpu = replayer->gpu;

  if (gpu.type != 0 && !weft_devices_resolve (&replayer->graph->engine->devices, &gpu, error))
    return FALSE;
  /* The members of a segment that is split go to their own pools. */
  if (!use_side_pools (replayer, error) ||
      (replayer->graph->n_segments > 0 &&
       !use_side_pools (replayer->graph->recorded->replayer, error)))
    return FALSE;
  if (replayer->placement.n_plain == 0)
    return TRUE;

  WeftPool *pool = use_pool (replayer->scheduler, replayer->main_pool, error);

  if (pool == NULL || replayer->expands_at_once)
    return pool != NULL;

  WeftInbox *inbox = weft_pool_get_inbox (pool);

  if (inbox == NULL)
    return weft_fail_memory (error, "a queue");
  *queue = &inbox->queue;
  return TRUE;
}

gboolean
weft_replayer_push (WeftReplayer *replayer, gconstpointer args, gsize args_size, GError **error)
{
  WeftGraph *graph = replayer->graph->recorded;
  WeftSubmissionQueue *queue = NULL;

  if (!find_resources (replayer, &queue, error))
    return FALSE;

  WeftReplay *replay = take_replay (replayer, args, args_size);

  if (replay == NULL)
    return weft_fail_memory (error, "a graph's push");

  WeftOpDesc desc = { .func = weft_do_nothing,
                      .data = replay,
                      .destroy = recycle,
                      .context.type = WEFT_DEVICE_CPU,
                      .flags = graph->any_flags & WEFT_OP_NO_WAIT,
                      .group = replayer->group };

  /* The pusher's own reference also keeps the graph, and with it the engine. */
  weft_counter_set (&replay->run.n_refs, queue != NULL ? 2 : 1);
  weft_graph_ref (graph);
  if (!weft_tracker_add_batch (replayer->scheduler->tracker, queue, &desc, &replay->batch, error)) {
    put_back (replay);
    weft_graph_unref (graph);
    return FALSE;
  }

  if (replayer->expands_at_once) {
    expand_and_unref (&replay->batch);
    return TRUE;
  }
  for (guint lane = 0; lane < replayer->placement.n_side_lanes; lane++) {
    WeftPool *pool =
        weft_scheduler_look_up_pool (replayer->scheduler, replayer->side_lanes[lane].pool);

    weft_lane_offer (replay, &replay->lanes[lane], weft_pool_get_slot_for (pool, NULL));
  }
  weft_graph_run_unref (&replay->run, 1);
  return TRUE;
}
