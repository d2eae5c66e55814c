/* SPDX-License-Identifier: Apache-2.0 */

/* The way of an operation into the tracker. */

#include "base/fail-private.h"
#include "base/timestamp-private.h"
#include "engine/engine-private.h"
#include "engine/op-desc-private.h"
#include "tracker/batch-private.h"
#include "tracker/commute-private.h"
#include "tracker/observers-private.h"
#include "tracker/record-private.h"
#include "tracker/tracker-private.h"

#include <sched.h>
#include <string.h>

G_ALWAYS_INLINE static inline WeftPlan
make_plan (WeftTracker *tracker, const WeftOpDesc *desc)
{
  WeftPlan plan = weft_plan_payload (desc);

  plan.parent = weft_runner_find_busy (tracker);
  if (G_UNLIKELY (weft_counter_get (&weft_n_timing_clients) > 0)) {
    const WeftTraceObserver *observer = weft_get_trace_observer ();

    plan.traits |= WEFT_OP_IS_TIMED;
    plan.tail_size += sizeof (WeftOpTimes);
    plan.time = weft_timestamp ();
    if (observer != NULL)
      observer->push (tracker, plan.time);
  }
  plan.ignores_limit = plan.parent != NULL;
  if (plan.parent != NULL) {
    plan.traits |= WEFT_OP_IS_NESTED;
    plan.is_from_function = !weft_op_has_outcome (plan.parent->op);
    if (desc->group == 0 && plan.is_from_function)
      plan.group = weft_op_get_group (plan.parent->op);
  }

  if (G_UNLIKELY (desc->n_commutes > 0))
    weft_commute_prepare (tracker, desc);
  weft_plan_add_options (&plan);
  weft_plan_pad_tail (&plan, tracker->user_size);
  return plan;
}

void
weft_record_find_updates (WeftOp *op, const WeftOpDesc *desc, guint32 n_plain_writes)
{
  op->n_updates = 0;
  if (op->n_accesses - op->n_writes == desc->n_reads)
    return;

  for (gsize i = 0; i < desc->n_reads; i++)
    ((WeftVarHandle *) desc->reads[i])->last_seq = 0;
  for (guint32 i = 0; i < n_plain_writes; i++) {
    WeftAccess access = op->accesses[i];

    if (weft_tracked_var_get_handle (access.var)->last_seq == 0) {
      op->accesses[i] = op->accesses[op->n_updates];
      op->accesses[op->n_updates++] = access;
    }
  }
}

/* Traces want small numbers, and pay for a shared counter. */
WeftOpTimes
weft_record_make_times (WeftTracker *tracker, const WeftPusher *pusher, WeftRunner *runner,
                        gint64 time, guint32 n_more)
{
  WeftOp *parent = runner != NULL ? runner->op : NULL;
  WeftOpTimes times = { .pushed = time, .number = pusher->seq };

  if (pusher->follows_clock)
    times.number =
        tracker->pushers.last_counted_seq +
        atomic_fetch_add_explicit (&tracker->trace.last_number, 1 + n_more, memory_order_relaxed) +
        1;
  if (parent != NULL)
    times.parent = weft_op_has (parent, WEFT_OP_IS_TIMED) ? weft_op_get_times (parent)->number
                                                          : parent->node.seq;
  return times;
}

/* Whether a tracker that is not open takes it all the same. */
static gboolean
is_let_in (WeftTracker *tracker, const WeftPlan *plan)
{
  return plan->is_deletion ||
         (plan->parent != NULL && weft_counter_get (&tracker->state) == WEFT_TRACKER_CLOSING &&
          !weft_tracker_is_aborting (tracker));
}

/* TRUE with the pusher's lock held, and the operation's variables its own. */
static gboolean
lock_for_push (WeftTracker *tracker, WeftPusher *pusher, const WeftPlan *plan, GError **error)
{
  for (gboolean has_asked = FALSE;; has_asked = TRUE) {
    weft_pusher_lock_for (pusher, &tracker->pushers, plan->desc);

    gboolean has_pushed = pusher->has_pushed;
    gboolean is_open = weft_counter_get (&tracker->state) == WEFT_TRACKER_OPEN;

    if (G_LIKELY (has_pushed) &&
        (G_LIKELY (is_open) ? weft_pusher_has_grant (pusher, plan->ignores_limit) ||
                                  (plan->ignores_limit && has_asked)
                            : is_let_in (tracker, plan)))
      return TRUE;
    weft_spin_unlock (&pusher->lock);

    if (!has_pushed) {
      weft_pushers_activate (&tracker->pushers, pusher);
    } else if (!is_open) {
      return weft_fail_shutdown (error);
    } else if (plan->ignores_limit) {
      weft_pending_limit_exceed (tracker, pusher);
    } else if (!weft_pending_limit_wait (tracker, pusher, !(plan->desc->flags & WEFT_OP_NO_WAIT))) {
      weft_set_error (error, WEFT_ERROR_WOULD_BLOCK, "There is no room for more pending work");
      return FALSE;
    }
  }
}

/* The same, with space reserved too. */
static gboolean
begin_push (WeftTracker *tracker, WeftPusher *pusher, WeftArena *arena, const WeftPlan *plan,
            GError **error)
{
  if (G_UNLIKELY (!lock_for_push (tracker, pusher, plan, error)))
    return FALSE;
  if (G_LIKELY (weft_arena_reserve (arena, &pusher->chunks, weft_plan_get_max_size (plan))))
    return TRUE;
  weft_spin_unlock (&pusher->lock);
  return error != NULL && weft_fail_memory (error, "an operation");
}

/* As begin_push(), if it meets no obstacle. Otherwise it gives FALSE and leaves it all to that. It
 * calls nothing, so its callers have few registers to save. */
G_ALWAYS_INLINE static inline gboolean
try_begin_push (WeftPusher *pusher, WeftArena *arena, const WeftPlan *plan)
{
  const WeftOpDesc *desc = plan->desc;

  if (G_UNLIKELY (!weft_spin_try_lock (&pusher->lock)))
    return FALSE;
  if (G_LIKELY (weft_pusher_has_grant (pusher, plan->ignores_limit)) &&
      G_LIKELY (weft_arena_fits (arena, weft_plan_get_max_size (plan))) &&
      weft_pusher_owns (pusher, desc->writes, desc->n_writes) &&
      weft_pusher_owns (pusher, desc->reads, desc->n_reads))
    return TRUE;
  weft_spin_unlock (&pusher->lock);
  return FALSE;
}

/* Zero if a push from outside needs nothing but what weft_plan_payload() gives. */
static inline guintptr
find_complications (const WeftOpDesc *desc)
{
  return desc->n_commutes | desc->flags | desc->property |
         weft_counter_get (&weft_n_timing_clients);
}

/* Zero if weft_plan_payload() would give a plan of zeros. */
static inline guintptr
find_payload (const WeftOpDesc *desc)
{
  return (guintptr) desc->async_func | (guintptr) desc->name | desc->data_size | desc->group;
}

G_NO_INLINE static WeftOp *
add_in_general (WeftTracker *tracker, guint16 pool, const WeftOpDesc *desc,
                WeftPendingLease *pending, GError **error)
{
  WeftPusher *pusher = weft_pushers_get_own (&tracker->pushers);
  WeftLeaseState *leases =
      pending != NULL
          ? weft_tracked_var_get_lease_state (weft_var_get_tracked (&pending->var->head))
          : NULL;
  WeftPlan plan = make_plan (tracker, desc);

  plan.ignores_limit |= pending != NULL;
  if (!begin_push (tracker, pusher, &pusher->unqueued, &plan, error))
    return NULL;
  if (pending != NULL) {
    pending->read_ticket = weft_counter_get (&pending->var->read_ticket);
    g_queue_push_tail_link (&leases->pending, &pending->link);
  }

  WeftOp *op = weft_record_write (tracker, pusher, &pusher->unqueued, &plan, pool);

  weft_spin_unlock (&pusher->lock);
  return op;
}

G_ALWAYS_INLINE static inline WeftOp *
add_as_planned (WeftTracker *tracker, guint16 pool, const WeftPlan *plan, GError **error)
{
  WeftPusher *pusher = weft_pushers_get_own (&tracker->pushers);

  if (G_UNLIKELY (!try_begin_push (pusher, &pusher->unqueued, plan)))
    return add_in_general (tracker, pool, plan->desc, NULL, error);

  WeftOp *op = weft_record_write (tracker, pusher, &pusher->unqueued, plan, pool);

  weft_spin_unlock (&pusher->lock);
  return op;
}

WeftOp *
weft_tracker_add_for_pool (WeftTracker *tracker, guint16 pool, const WeftOpDesc *desc,
                           GError **error)
{
  if (G_UNLIKELY (find_complications (desc) != 0))
    return add_in_general (tracker, pool, desc, NULL, error);

  WeftPlan plan = weft_plan_payload (desc);

  weft_plan_pad_tail (&plan, tracker->user_size);
  if (weft_innermost_frame != NULL && !weft_plan_nested (&plan, tracker))
    return add_in_general (tracker, pool, desc, NULL, error);
  return add_as_planned (tracker, pool, &plan, error);
}

G_NO_INLINE static WeftOp *
add_short (WeftTracker *tracker, const WeftOpDesc *op, gsize op_size, GError **error)
{
  WeftOpDesc desc;

  op = weft_op_desc_complete (&desc, op, op_size, error);
  return op != NULL ? add_in_general (tracker, WEFT_NO_POOL, op, NULL, error) : NULL;
}

WeftOp *
weft_tracker_add_sized (WeftTracker *tracker, const WeftOpDesc *op, gsize op_size, GError **error)
{
  const WeftPlan plain = { .desc = op,
                           .tail_size = WEFT_USER_WORDS_SIZE,
                           .user_size = WEFT_USER_WORDS_SIZE };

  if (G_UNLIKELY (op_size < WEFT_OP_DESC_SIZE_1_0))
    return add_short (tracker, op, op_size, error);
  if (((guintptr) weft_innermost_frame | find_complications (op) | find_payload (op)) != 0)
    return weft_tracker_add_for_pool (tracker, WEFT_NO_POOL, op, error);
  return add_as_planned (tracker, WEFT_NO_POOL, &plain, error);
}

/* The engine never holds such an operation, so its record has no user words. */
G_ALWAYS_INLINE static inline gboolean
try_push_and_run (WeftTracker *tracker, const WeftPlan *plan)
{
  WeftPusher *pusher = weft_pushers_peek_own (&tracker->pushers);

  if (G_UNLIKELY (pusher == NULL) || G_UNLIKELY (!weft_spin_try_lock (&pusher->lock)))
    return FALSE;
  if (G_UNLIKELY (!weft_pusher_has_grant (pusher, FALSE)) ||
      G_UNLIKELY (!weft_arena_fits (&pusher->unqueued, weft_plan_get_max_size (plan))) ||
      G_UNLIKELY (!weft_record_would_be_ready (pusher, plan->desc))) {
    weft_spin_unlock (&pusher->lock);
    return FALSE;
  }

  WeftOp *op = weft_record_write (tracker, pusher, &pusher->unqueued, plan, WEFT_NO_POOL);

  weft_spin_unlock (&pusher->lock);
  return weft_runner_run_just_pushed (tracker, op);
}

G_NO_INLINE static gboolean
try_push_and_run_with_payload (WeftTracker *tracker, const WeftOpDesc *desc)
{
  if (((guintptr) weft_innermost_frame | find_complications (desc)) != 0 ||
      desc->async_func != NULL || desc->context.type == WEFT_DEVICE_GPU)
    return FALSE;

  WeftPlan plan = weft_plan_payload (desc);

  weft_plan_pad_tail (&plan, 0);
  return try_push_and_run (tracker, &plan);
}

gboolean
weft_tracker_try_push_and_run_sized (WeftTracker *tracker, const WeftOpDesc *op, gsize op_size)
{
  if (G_UNLIKELY (op_size < WEFT_OP_DESC_SIZE_1_0))
    return FALSE;
  if (((guintptr) weft_innermost_frame | find_complications (op) | find_payload (op) |
       (guint) (op->context.id | op->priority)) != 0 ||
      op->context.type != WEFT_DEVICE_CPU)
    return try_push_and_run_with_payload (tracker, op);
  return try_push_and_run (tracker, &(WeftPlan){ .desc = op, .is_usual = TRUE });
}

WeftOp *
weft_tracker_add_lease (WeftTracker *tracker, const WeftOpDesc *desc, WeftPendingLease *pending,
                        GError **error)
{
  return add_in_general (tracker, WEFT_NO_POOL, desc, pending, error);
}

G_NO_INLINE static gboolean
append_in_general (WeftTracker *tracker, WeftSubmissionQueue *queue, const WeftOpDesc *desc,
                   GError **error)
{
  WeftEngine *engine = tracker->engine;
  WeftPusher *pusher = queue->pusher;
  WeftPlan plan = make_plan (tracker, desc);

  if (!begin_push (tracker, pusher, &queue->arena, &plan, error))
    return FALSE;

  if (queue->arena.position == queue->arena.chunk->gap_start) {
    weft_counter_set (&queue->cpu, sched_getcpu ());
    weft_counter_set (&queue->last_chunk_time, weft_now_roughly ());
  }

  /* Once the lock is released, the operation may have dropped the last reference. */
  gboolean must_alert = weft_counter_get (queue->is_armed);
  if (G_UNLIKELY (must_alert))
    weft_engine_hold (engine);
  weft_record_write (tracker, pusher, &queue->arena, &plan, queue->pool);
  weft_spin_unlock (&pusher->lock);
  if (G_UNLIKELY (must_alert)) {
    queue->alert (queue->reader);
    weft_engine_release (engine);
  }
  return TRUE;
}

gboolean
weft_tracker_append (WeftTracker *tracker, WeftSubmissionQueue *queue, const WeftOpDesc *desc,
                     GError **error)
{
  WeftPusher *pusher = queue->pusher;

  if (G_UNLIKELY (find_complications (desc) != 0))
    return append_in_general (tracker, queue, desc, error);

  WeftPlan plan = weft_plan_payload (desc);

  weft_plan_pad_tail (&plan, tracker->user_size);
  if ((weft_innermost_frame == NULL || weft_plan_nested (&plan, tracker)) &&
      G_LIKELY (try_begin_push (pusher, &queue->arena, &plan))) {
    if (G_LIKELY (!weft_counter_get (queue->is_armed))) {
      weft_record_write (tracker, pusher, &queue->arena, &plan, queue->pool);
      weft_spin_unlock (&pusher->lock);
      return TRUE;
    }
    weft_spin_unlock (&pusher->lock);
  }
  return append_in_general (tracker, queue, desc, error);
}

/* Under the pusher's lock. The record counts as the first member, and alone is in the epoch. */
static void
count_members (WeftPusher *pusher, WeftBatch *batch)
{
  guint32 n_more = batch->n_members - 1;

  batch->was_born_cancelled = weft_op_has (batch->record, WEFT_OP_IS_CANCELLED);
  batch->link = (GList){ .data = batch };
  batch->is_expanded = FALSE;
  g_queue_push_tail_link (&pusher->batches, &batch->link);
  weft_counter_set (&pusher->has_new_batches, TRUE);
  weft_counter_add (&pusher->n_pushed, n_more);
  pusher->n_in_other_epochs += n_more;
  pusher->seq += (guint64) n_more * batch->seq_step;
}

gboolean
weft_tracker_add_batch (WeftTracker *tracker, WeftSubmissionQueue *queue, const WeftOpDesc *desc,
                        WeftBatch *batch, GError **error)
{
  WeftPusher *pusher = queue != NULL ? queue->pusher : weft_pushers_get_own (&tracker->pushers);
  WeftArena *arena = queue != NULL ? &queue->arena : &pusher->unqueued;
  WeftPlan plan = make_plan (tracker, desc), for_lock = plan;

  plan.traits |= WEFT_OP_IS_BATCH;
  plan.n_more = batch->n_members - 1;
  for_lock.desc =
      &(WeftOpDesc){ .reads = batch->vars, .n_reads = batch->n_vars, .flags = desc->flags };
  if (!weft_counter_get (&tracker->has_batches))
    weft_counter_set (&tracker->has_batches, TRUE);
  if (!lock_for_push (tracker, pusher, &for_lock, error))
    return FALSE;
  if (!weft_arena_reserve (arena, &pusher->chunks, weft_plan_get_max_size (&plan))) {
    weft_spin_unlock (&pusher->lock);
    return weft_fail_memory (error, "a graph's push");
  }

  gboolean must_alert = queue != NULL && weft_counter_get (queue->is_armed);

  /* A worker may take the record before the lock is released. */
  batch->pusher = pusher;
  batch->seq_step = pusher->follows_clock ? WEFT_N_THREAD_INDICES : 1;
  batch->record = (WeftOp *) arena->position;
  batch->funcs->hand_out_tickets (batch);
  weft_record_write (tracker, pusher, arena, &plan, queue != NULL ? queue->pool : WEFT_NO_POOL);
  count_members (pusher, batch);
  weft_spin_unlock (&pusher->lock);
  if (must_alert)
    queue->alert (queue->reader);
  return TRUE;
}

/* A deletion has no way to fail, so when memory is out it waits for some to come free. */
static WeftOp *
add_cleanup (WeftTracker *tracker, const WeftOpDesc *cleanup)
{
  WeftPusher *pusher = weft_pushers_get_own (&tracker->pushers);
  WeftPlan plan = make_plan (tracker, cleanup);

  plan.is_deletion = plan.ignores_limit = TRUE;
  while (G_UNLIKELY (!begin_push (tracker, pusher, &pusher->unqueued, &plan, NULL)))
    weft_wait_for_memory ();

  WeftOp *op = weft_record_write (tracker, pusher, &pusher->unqueued, &plan, WEFT_NO_POOL);

  weft_spin_unlock (&pusher->lock);
  return op;
}

WeftOp *
weft_tracker_delete_var_sized (WeftTracker *tracker, WeftVar *var, const WeftOpDesc *cleanup,
                               gsize cleanup_size)
{
  WeftOpDesc desc;

  if (cleanup != NULL) {
    cleanup = weft_op_desc_complete (&desc, cleanup, cleanup_size, NULL);
    g_return_val_if_fail (cleanup != NULL, NULL);
  }

  WeftTrackedVar *tracked = weft_var_get_tracked (var);
  WeftOp *op = cleanup != NULL ? add_cleanup (tracker, cleanup) : NULL;

  if (weft_tracked_var_defer_deletion (tracked))
    weft_tracker_unpin_var (tracker, tracked);
  return op;
}

gboolean
weft_tracker_submit (WeftTracker *tracker, WeftOp *op)
{
  return weft_op_resolve (op);
}
