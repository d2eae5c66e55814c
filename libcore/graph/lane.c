/* SPDX-License-Identifier: Apache-2.0 */

/* How workers share a replay's lanes. */

#include "graph/replay-private.h"

/* Between two of a worker's reviews. */
#define BURST_TIME (20 * WEFT_MICROSECOND)
#define MAX_BURST 1024

/* How long a worker waits for another's operation, beyond that operation's usual time. It is about
 * what parking, releasing and stealing cost together. */
#define PATIENCE (2 * WEFT_MICROSECOND)
#define SPIN_STEP 40
#define MAX_VAIN_SPINS 4

/* About what sleeping and being woken cost. */
#define LONGEST_WATCH (50 * WEFT_MICROSECOND)

#define EXPANDED_AT_ONCE 64

static WeftPool *
get_pool (const WeftReplay *replay, WeftLane *lane)
{
  return weft_scheduler_look_up_pool (replay->replayer->scheduler,
                                      weft_lane_get_token (lane)->pool);
}

static void
stop_wanting_holder (WeftLane *lane)
{
  WeftSlot *slot = weft_counter_get (&lane->slot);

  if (weft_counter_get (&slot->wants_holder))
    weft_counter_set (&slot->wants_holder, FALSE);
}

/* The caller has a reference to the replay. */
static void
ref_lane (WeftReplay *replay, WeftLane *lane)
{
  if (atomic_fetch_add_explicit (&lane->n_refs, 1, memory_order_relaxed) == 0)
    weft_graph_run_ref (&replay->run, 1);
}

static void
unref_lane (WeftReplay *replay, WeftLane *lane)
{
  if (atomic_fetch_sub_explicit (&lane->n_refs, 1, memory_order_acq_rel) == 1)
    weft_graph_run_unref (&replay->run, 1);
}

static void
take_token_back (WeftReplay *replay, WeftLane *lane)
{
  if (weft_pool_take_back (get_pool (replay, lane), weft_lane_get_token (lane))) {
    stop_wanting_holder (lane);
    unref_lane (replay, lane);
  }
}

/* In a queue a token comes after the replay's own records, and before all that was pushed later. */
static guint64
get_token_seq (const WeftReplay *replay)
{
  const WeftBatch *batch = &replay->batch;

  return batch->record->node.seq + (guint64) (batch->n_members - 1) * batch->seq_step + 1;
}

/* This and weft_lane_retire() both update the flag, so the later sees what the earlier has done. */
void
weft_lane_offer (WeftReplay *replay, WeftLane *lane, WeftSlot *slot)
{
  WeftOp *token = weft_lane_get_token (lane);

  token->node.seq = get_token_seq (replay);
  token->epoch = replay->batch.record->epoch;
  weft_counter_set (&lane->slot, slot);
  ref_lane (replay, lane);
  weft_slot_add (slot, token);
  if (atomic_fetch_or_explicit (&lane->is_exhausted, FALSE, memory_order_acq_rel))
    take_token_back (replay, lane);
}

void
weft_lane_retire (WeftReplay *replay, WeftLane *lane)
{
  atomic_fetch_or_explicit (&lane->is_exhausted, TRUE, memory_order_acq_rel);
  take_token_back (replay, lane);
}

static WeftLane *
get_first_main_lane (WeftReplay *replay)
{
  return &replay->lanes[replay->replayer->placement.n_side_lanes];
}

static WeftLane *
get_end_of_lanes (WeftReplay *replay)
{
  return &replay->lanes[replay->schedule->n_lanes];
}

static gboolean
is_exhausted (const WeftReplay *replay, WeftLane *lane)
{
  return weft_counter_get (&lane->cursor) == weft_lane_get_length (replay, lane);
}

static gboolean
is_blocked (const WeftReplay *replay, WeftLane *lane)
{
  guint32 cursor = weft_counter_get (&lane->cursor);

  return cursor < weft_lane_get_length (replay, lane) &&
         !weft_replay_is_ready (replay, weft_lane_get_start (replay, lane) + cursor);
}

static gint64
get_patience (const WeftReplay *replay)
{
  return MIN (PATIENCE + 2 * replay->mean_cost, LONGEST_WATCH / 2);
}

/* Gives whether it has claimed any. The throttle does not judge a parallel schedule, since the
 * tuner does. */
static gboolean
run_burst (WeftLaneRunner *self, WeftLane *lane)
{
  WeftReplay *replay = self->replay;
  WeftWorker *worker = self->worker;
  gint64 longest = MIN (MAX_BURST, 16 * self->runner->tracker->limit.batch_size);

  weft_counter_set (&lane->last_start, worker->last_review);

  guint n_run =
      weft_lane_run_steps (self, lane, (guint) CLAMP (BURST_TIME / replay->mean_cost, 1, longest));

  if (n_run == 0 || self->must_return)
    return n_run > 0;
  weft_counter_add (&worker->slot->n_foreign, n_run);
  weft_worker_count_ops (worker, n_run);
  worker->should_leave &= replay->schedule->kind != WEFT_SCHEDULE_PARALLEL;
  self->must_return =
      worker->should_leave || (worker->wait != NULL && weft_wait_may_end (worker->wait));
  return TRUE;
}

/* A burst writes its lane's cache line even if it runs nothing, so this reads first. */
static gboolean
help_other_lanes (WeftLaneRunner *self, const WeftLane *own, gboolean even_if_held)
{
  gboolean has_run = FALSE;

  for (WeftLane *lane = get_first_main_lane (self->replay);
       lane < get_end_of_lanes (self->replay) && !self->must_return; lane++) {
    if (lane != own && (even_if_held || weft_counter_get (&lane->holder) == NULL) &&
        !weft_counter_get (&lane->is_exhausted) && !is_blocked (self->replay, lane))
      has_run |= run_burst (self, lane);
  }
  return has_run || self->must_return;
}

/* Gives TRUE as soon as the lane is not blocked. Otherwise sets @n_others to the operations that
 * other workers have taken meanwhile. If they seem stuck, the next spin is half as long. */
static gboolean
spin_for_lane (WeftLaneRunner *self, WeftLane *lane, guint64 *n_others)
{
  WeftPool *pool = self->pool;
  guint n_busy = weft_pool_count_slots (pool, WEFT_SLOT_BUSY);
  guint n_vain_spins = weft_counter_get (&lane->n_vain_spins);

  if (n_busy < 2 || n_busy > pool->engine->n_usable_cores || n_vain_spins > MAX_VAIN_SPINS)
    return FALSE;

  gint64 now = weft_now (), patience = get_patience (self->replay) >> n_vain_spins, start = now;
  guint64 n_before = WEFT_NEVER;

  for (; is_blocked (self->replay, lane); now = weft_now ()) {
    if (n_before == WEFT_NEVER && 2 * (now - start) > patience)
      n_before = weft_pool_sample (pool).n_foreign;
    if (now - start > patience) {
      *n_others = weft_pool_sample (pool).n_foreign - n_before;
      weft_counter_set (&lane->n_vain_spins, n_vain_spins + (*n_others > 1 ? 0 : 1));
      return FALSE;
    }
  }
  weft_counter_set (&lane->n_vain_spins, 0);
  return TRUE;
}

static void
expand_blocked (WeftLaneRunner *self, WeftLane *lane, guint32 most)
{
  WeftReplay *replay = self->replay;
  guint32 cursor = weft_counter_get (&lane->cursor), n_blocked = 0;

  most = MIN (most, weft_lane_get_length (replay, lane) - cursor);
  while (n_blocked < most &&
         !weft_replay_is_ready (replay, weft_lane_get_start (replay, lane) + cursor + n_blocked))
    n_blocked++;
  if (n_blocked > 0 && weft_lane_expand (replay, lane, cursor, n_blocked))
    weft_counter_add (&self->worker->slot->n_parked, n_blocked);
}

/* For a worker that has no successor: makes the oldest of what is first in the pool's queues its
 * successor. Gives FALSE if nothing there is from before @seq. */
static gboolean
take_older (WeftWorker *worker, guint64 seq)
{
  WeftSlot *oldest = NULL;

  WEFT_FOR_EACH_SLOT (slot, worker->pool) {
    guint64 first = weft_counter_get (&slot->first_seq);

    if (first < seq) {
      seq = first;
      oldest = slot;
    }
  }
  if (oldest != NULL)
    worker->successor = weft_slot_take (oldest, 0);
  return oldest != NULL;
}

/* The next operation is not ready, and those behind it must not wait for it. But a record costs ten
 * times what a step does, so this first tries whatever else may get it out of the way. Gives TRUE
 * if the worker should look at the lane again, and FALSE if it should return to the scheduler.
 *
 * While other workers end operations quickly, they are most likely working off records that this
 * lane waits for. To expand as fast as they do would keep them at it for good. */
static gboolean
get_past_blocked (WeftLaneRunner *self, WeftLane *lane)
{
  WeftSlot *slot = self->worker->slot;
  guint64 token_seq = get_token_seq (self->replay), n_others = 0;

  if (weft_counter_get (&slot->length) > 1 && weft_counter_get (&slot->first_seq) < token_seq)
    return FALSE;
  if (help_other_lanes (self, lane, FALSE) || spin_for_lane (self, lane, &n_others) ||
      help_other_lanes (self, lane, TRUE))
    return TRUE;
  if (!take_older (self->worker, token_seq))
    expand_blocked (self, lane, n_others > 1 ? 1 : EXPANDED_AT_ONCE);
  return FALSE;
}

/* Whether the tuner has found that one worker is best. */
static gboolean
is_for_one_worker (const WeftReplay *replay)
{
  return replay->mean_cost < WEFT_SHORT_STEP && replay->schedule->kind == WEFT_SCHEDULE_SERIAL;
}

static void
clear_holder (_Atomic (WeftWorker *) *holder, WeftWorker *worker)
{
  atomic_compare_exchange_strong_explicit (holder, &worker, NULL, memory_order_relaxed,
                                           memory_order_relaxed);
}

static void
work_in_lane (WeftReplay *replay, WeftLane *lane, WeftRunner *runner)
{
  WeftWorker *worker = (WeftWorker *) runner->executor;
  WeftLaneRunner self = { .replay = replay,
                          .worker = worker,
                          .runner = runner,
                          .pool = worker->pool,
                          .generation = runner->tracker->generation };
  gboolean may_release_in_parts = runner->may_release_in_parts;

  if (worker->wait != NULL && worker->wait->var != NULL)
    self.needs = weft_replay_find_needs (replay, worker->wait);
  weft_run_context_move (&runner->run, runner->tracker->engine, WEFT_NO_GPU, FALSE, NULL);
  runner->run.context = replay->replayer->context;
  runner->run.args = replay->run.args;
  runner->unrecorded = &self;
  runner->may_release_in_parts = FALSE;
  worker->is_in_lane = TRUE;
  while (!self.must_return && !is_exhausted (replay, lane) &&
         (weft_counter_get (&lane->holder) == worker || replay->mean_cost >= WEFT_SHORT_STEP)) {
    if (weft_replay_is_cancelled (replay))
      weft_lane_expand_all (replay, lane);
    else if (!run_burst (&self, lane) && !self.must_return && !is_exhausted (replay, lane) &&
             !get_past_blocked (&self, lane))
      break;
  }
  worker->is_in_lane = FALSE;
  runner->run.args = NULL;
  runner->may_release_in_parts = may_release_in_parts && runner->executor != NULL;
}

/* The caller has taken the token, or it was never offered.
 *
 * A worker that ran one push right behind another worker's would miss the cache at every variable.
 * So it first goes for the earlier push, where it watches that worker. */
static void
hold (WeftReplay *replay, WeftLane *lane, WeftRunner *runner)
{
  WeftReplayer *replayer = replay->replayer;
  WeftWorker *worker = (WeftWorker *) runner->executor;
  _Atomic (guint16) *last_slot = &replayer->lane_slots[lane - get_first_main_lane (replay)];
  gboolean is_for_one = is_for_one_worker (replay);

  if (is_for_one && weft_counter_get (&replayer->serial_holder) != NULL &&
      take_older (worker, get_token_seq (replay))) {
    weft_lane_offer (replay, lane, worker->slot);
    return;
  }
  if (is_for_one)
    weft_counter_set (&replayer->serial_holder, worker);
  if (weft_counter_get (last_slot) != worker->slot->index)
    weft_counter_set (last_slot, worker->slot->index);
  weft_counter_set (&lane->holder, worker);
  weft_lane_offer (replay, lane, worker->slot);

  work_in_lane (replay, lane, runner);

  clear_holder (&lane->holder, worker);
  if (is_for_one)
    clear_holder (&replayer->serial_holder, worker);
}

/* The lane's operations that have started. The cursor alone stands still during a chain. */
static guint32
count_started (const WeftReplay *replay, WeftLane *lane)
{
  const _Atomic (guint8) *states = replay->states + weft_lane_get_start (replay, lane);
  guint32 n_started = weft_counter_get (&lane->cursor);

  while (n_started > 0 && weft_counter_get (&states[n_started - 1]) == WEFT_STEP_PENDING)
    n_started--;
  return n_started;
}

static gboolean
is_held (WeftLane *lane)
{
  return weft_counter_get (&lane->holder) != NULL && !weft_counter_get (&lane->is_exhausted);
}

static gboolean
has_other_work (WeftWorker *worker)
{
  return weft_counter_get (&worker->pool->wants_slots_back) ||
         (worker->wait != NULL && weft_wait_may_end (worker->wait)) ||
         weft_pool_has_work (worker->pool);
}

/* For a worker that has stolen a token: two workers in one lane of short operations are slower than
 * one. So it takes over only if the holder is stuck. Gives FALSE if it has put the token back. */
static gboolean
watch_holder (WeftReplay *replay, WeftLane *lane, WeftWorker *worker)
{
  gboolean is_short = replay->mean_cost < WEFT_SHORT_STEP;
  gboolean is_for_one = is_for_one_worker (replay);
  gint64 now = weft_now (), start = now;

  while (is_held (lane) && (is_short || is_blocked (replay, lane))) {
    guint32 n_started = count_started (replay, lane);

    for (gint64 deadline = now + get_patience (replay); now < deadline && is_held (lane);)
      now = weft_spin_until (now + SPIN_STEP);
    if (!is_held (lane) || count_started (replay, lane) < n_started + 2)
      break;

    /* A waiter stays, since it saves handing the graph to another core and back. */
    worker->should_leave = (is_for_one && worker->is_own_thread) || now - start > LONGEST_WATCH;
    if (worker->should_leave || has_other_work (worker)) {
      weft_lane_offer (replay, lane, weft_counter_get (&lane->slot));
      return FALSE;
    }
  }
  return TRUE;
}

/* Each lane goes to the slot that had it last, where its data is likely to be in the cache. */
static void
start_lanes (WeftReplay *replay, WeftRunner *runner)
{
  WeftSlot *own_slot = ((WeftWorker *) runner->executor)->slot;
  WeftPool *pool = own_slot->pool;
  const _Atomic (guint16) *last_slots = replay->replayer->lane_slots;
  WeftLane *lanes = get_first_main_lane (replay);
  guint n_lanes = (guint) (get_end_of_lanes (replay) - lanes), own = n_lanes - 1;
  gboolean lacks_workers = FALSE;

  while (own > 0 && weft_counter_get (&last_slots[own]) != own_slot->index)
    own--;
  for (guint i = 0; i < n_lanes; i++) {
    WeftSlot *slot = &pool->slots[weft_counter_get (&last_slots[i]) % pool->desc.n_workers];

    if (i == own || is_exhausted (replay, &lanes[i]))
      continue;
    if (slot == own_slot)
      slot = &pool->slots[(slot->index + i + 1 - (i > own ? 1 : 0)) % pool->desc.n_workers];
    if (slot == own_slot || weft_counter_get (&slot->state) == WEFT_SLOT_FREE) {
      weft_counter_set (&slot->wants_holder, TRUE);
      lacks_workers = TRUE;
    }
    weft_lane_offer (replay, &lanes[i], slot);
  }
  if (lacks_workers)
    weft_pool_hurry_poller (pool);
  if (!is_exhausted (replay, &lanes[own]))
    hold (replay, &lanes[own], runner);
}

static void
take_token (WeftReplay *replay, WeftLane *lane, WeftRunner *runner)
{
  stop_wanting_holder (lane);
  if (lane < get_first_main_lane (replay)) {
    weft_replay_get_schedule (replay);
    weft_lane_expand_all (replay, lane);
  } else if (watch_holder (replay, lane, (WeftWorker *) runner->executor) &&
             !is_exhausted (replay, lane)) {
    hold (replay, lane, runner);
  }
}

/* Their tokens may not be in a queue yet. */
static void
expand_urgent_lanes (WeftReplay *replay)
{
  const WeftReplayer *replayer = replay->replayer;

  for (guint i = 0; i < replayer->placement.n_side_lanes; i++) {
    if (replayer->side_lanes[i].pool == replayer->main_pool && replayer->side_lanes[i].priority > 0)
      weft_lane_expand_all (replay, &replay->lanes[i]);
  }
}

static void
begin (WeftReplay *replay, WeftRunner *runner)
{
  const WeftSchedule *schedule = weft_replay_get_schedule (replay);

  expand_urgent_lanes (replay);
  if (schedule->kind == WEFT_SCHEDULE_EXPANDED)
    weft_lane_expand_all (replay, get_first_main_lane (replay));
  else
    start_lanes (replay, runner);
}

/* The reference of what was taken serves the worker meanwhile. */
void
weft_replay_run (WeftBatch *batch, WeftRunner *runner, WeftOp *taken)
{
  WeftReplay *replay = (WeftReplay *) batch;

  if (taken == batch->record) {
    begin (replay, runner);
    weft_graph_run_unref (&replay->run, 1);
  } else {
    WeftLane *lane = (WeftLane *) ((char *) taken - offsetof (WeftLane, token));

    take_token (replay, lane, runner);
    unref_lane (replay, lane);
  }
}
