/* SPDX-License-Identifier: Apache-2.0 */

/* Planning and writing an operation's record. It is all inline, so that each path of a push
 * contains only the parts that its plan can have. */

#pragma once

#include "tracker/commute-private.h"
#include "tracker/runner-private.h"

#include <string.h>

#define WEFT_CREDITS_AT_ONCE 1024

/* What can be worked out about a push before the lock is taken. */
typedef struct {
  const WeftOpDesc *desc;
  WeftRunner *parent; /* the runner of the operation that pushes, or NULL */
  gint64 time;        /* if it is timed */
  gsize name_size;
  gsize data_size;
  gsize user_size;
  gsize tail_size; /* of all that follows the accesses */
  guint32 group;
  guint32 n_more;            /* for a batch: its members but one */
  gboolean is_from_function; /* of the parent, and not from its destroy */
  gboolean ignores_limit;
  gboolean is_deletion;
  gboolean is_usual; /* on cpu(0), with priority 0 */
  guint16 traits;
  guint8 property;
} WeftPlan;

/* Moves the writes that @desc also reads to the front, and counts them. */
void weft_record_find_updates (WeftOp *op, const WeftOpDesc *desc, guint32 n_plain_writes);

/* @runner is that of the operation that pushes, or NULL. */
WeftOpTimes weft_record_make_times (WeftTracker *tracker, const WeftPusher *pusher,
                                    WeftRunner *runner, gint64 time, guint32 n_more);

/* Plans the parts that need no look at the calling thread. */
G_ALWAYS_INLINE static inline WeftPlan
weft_plan_payload (const WeftOpDesc *desc)
{
  WeftPlan plan = { .desc = desc, .data_size = desc->data_size };

  if (desc->async_func != NULL) {
    plan.traits |= WEFT_OP_IS_ASYNC;
    plan.tail_size = sizeof (WeftOpCompletion);
  }
  if (desc->group != 0) {
    plan.traits |= WEFT_OP_HAS_EXTRAS;
    plan.tail_size += sizeof (WeftOpExtras);
    plan.group = desc->group;
  }
  if (desc->name != NULL) {
    plan.traits |= WEFT_OP_IS_NAMED;
    plan.name_size = strlen (desc->name) + 1;
  }
  return plan;
}

/* Adds what the flags, the property and the commuting writes ask for, once the group is known. */
G_ALWAYS_INLINE static inline void
weft_plan_add_options (WeftPlan *plan)
{
  const WeftOpDesc *desc = plan->desc;

  plan->property = desc->property;
  if (G_UNLIKELY (plan->group != 0 || desc->n_commutes > 0) && desc->group == 0) {
    plan->traits |= WEFT_OP_HAS_EXTRAS;
    plan->tail_size += sizeof (WeftOpExtras);
  }
  if (G_UNLIKELY (desc->n_commutes > 0))
    plan->traits |= WEFT_OP_HAS_COMMUTES;
  if ((desc->flags & WEFT_OP_NO_SKIP) || desc->property == WEFT_PROPERTY_DELETE_VAR)
    plan->traits |= WEFT_OP_IGNORES_MARKS;
  if (desc->flags & WEFT_OP_STRICT)
    plan->traits |= WEFT_OP_IS_STRICT;
  if (desc->flags & WEFT_OP_CAPTURABLE)
    plan->traits |= WEFT_OP_KEEPS_DEVICE;
}

/* The last step of planning. */
G_ALWAYS_INLINE static inline void
weft_plan_pad_tail (WeftPlan *plan, gsize user_size)
{
  plan->tail_size = weft_record_align (plan->tail_size + plan->name_size) +
                    weft_record_align (plan->data_size) + user_size;
  plan->user_size = user_size;
}

/* Completes @plan for a push from the function of a plain operation, or gives FALSE. */
G_ALWAYS_INLINE static inline gboolean
weft_plan_nested (WeftPlan *plan, WeftTracker *tracker)
{
  WeftRunner *runner = (WeftRunner *) weft_innermost_frame;

  if (G_UNLIKELY (runner->run.frame.funcs != &weft_runner_frame_funcs) ||
      G_UNLIKELY (runner->tracker != tracker) || G_UNLIKELY (runner->op == NULL) ||
      G_UNLIKELY (weft_op_has (runner->op, WEFT_OP_HAS_EXTRAS)) ||
      G_UNLIKELY (weft_op_has_outcome (runner->op)))
    return FALSE;
  plan->parent = runner;
  plan->is_from_function = plan->ignores_limit = TRUE;
  plan->traits |= WEFT_OP_IS_NESTED;
  return TRUE;
}

/* The size of the record if no variable is named twice. */
static inline gsize
weft_plan_get_max_size (const WeftPlan *plan)
{
  gsize n_accesses = plan->desc->n_reads + plan->desc->n_writes +
                     (plan->traits & WEFT_OP_HAS_COMMUTES ? plan->desc->n_commutes : 0);

  return sizeof (WeftOp) + n_accesses * sizeof (WeftAccess) + plan->tail_size;
}

static inline gboolean
weft_pusher_has_grant (WeftPusher *pusher, gboolean ignores_limit)
{
  return weft_counter_get (&pusher->n_pushed) <
         weft_counter_get (ignores_limit ? &pusher->nested_until : &pusher->admit_until);
}

G_ALWAYS_INLINE static inline gboolean
weft_vars_would_be_ready (const WeftPusher *pusher, WeftVar *const *next, gsize n_vars,
                          gboolean are_written)
{
  for (; n_vars > 0; n_vars--) {
    WeftVarHandle *var = (WeftVarHandle *) *next++;

    if (weft_counter_get (&var->pusher) != pusher ||
        !weft_tracked_var_has_reached (weft_var_get_tracked (&var->head),
                                       are_written ? var->n_pushed
                                                   : weft_counter_get (&var->read_ticket)))
      return FALSE;
  }
  return TRUE;
}

/* Under the lock of @pusher: whether it owns the variables, and all tickets would be due at once.
 */
G_ALWAYS_INLINE static inline gboolean
weft_record_would_be_ready (const WeftPusher *pusher, const WeftOpDesc *desc)
{
  return weft_vars_would_be_ready (pusher, desc->writes, desc->n_writes, TRUE) &&
         weft_vars_would_be_ready (pusher, desc->reads, desc->n_reads, FALSE);
}

/* Returns the end of the accesses. */
G_ALWAYS_INLINE static inline char *
weft_record_hand_out_tickets (WeftOp *op, const WeftPlan *plan, guint64 seq, guint32 *n_commutes)
{
  const WeftOpDesc *desc = plan->desc;
  WeftAccess *access = op->accesses;
  WeftVar *const *next;

  next = desc->writes;
  for (gsize n = desc->n_writes; n > 0; n--) {
    WeftVarHandle *var = (WeftVarHandle *) *next++;
    if (G_UNLIKELY (var->last_seq == seq))
      continue;
    var->last_seq = seq;
    var->n_writes++;
    guint64 ticket = var->n_pushed++;
    *access++ = (WeftAccess){ .var = weft_var_get_tracked (&var->head), .ticket = ticket };
    weft_counter_set (&var->read_ticket, ticket + 1);
  }
  if (G_UNLIKELY (plan->traits & WEFT_OP_HAS_COMMUTES)) {
    const WeftAccess *first = access;
    access = weft_commute_hand_out_tickets (access, desc, seq);
    *n_commutes = (guint32) (access - first);
  }
  op->n_writes = (guint32) (access - op->accesses);

  next = desc->reads;
  for (gsize n = desc->n_reads; n > 0; n--) {
    WeftVarHandle *var = (WeftVarHandle *) *next++;
    if (G_UNLIKELY (var->last_seq == seq))
      continue;
    var->last_seq = seq;
    var->n_pushed++;
    *access++ = (WeftAccess){ .var = weft_var_get_tracked (&var->head),
                              .ticket = weft_counter_get (&var->read_ticket) };
  }
  op->n_accesses = (guint32) (access - op->accesses);
  return (char *) access;
}

G_ALWAYS_INLINE static inline void
weft_record_fill_header (WeftOp *op, const WeftPlan *plan, guint16 traits, guint16 pool)
{
  const WeftOpDesc *desc = plan->desc;

  op->priority = plan->is_usual ? 0 : desc->priority;
  op->pool = pool;
  if (plan->traits & WEFT_OP_IS_ASYNC)
    op->async_func = desc->async_func;
  else
    op->func = desc->func;
  op->data = desc->data;
  op->destroy = desc->destroy;
  atomic_init (&op->progress, 0);
  atomic_init (&op->traits, traits);
  atomic_init (&op->slot, WEFT_NO_SLOT);
  op->tail_size = (guint32) plan->tail_size;
  op->device_type = plan->is_usual ? WEFT_DEVICE_CPU : desc->context.type;
  op->property = plan->property;
  op->device_id = plan->is_usual ? 0 : (guint8) desc->context.id;
}

G_ALWAYS_INLINE static inline void
weft_record_fill_tail (WeftTracker *tracker, const WeftPusher *pusher, WeftOp *op,
                       const WeftPlan *plan, char *tail, guint32 n_commutes)
{
  char *next = tail + (plan->traits & WEFT_OP_IS_ASYNC ? sizeof (WeftOpCompletion) : 0);

  if (G_UNLIKELY (plan->traits & WEFT_OP_IS_TIMED)) {
    *(WeftOpTimes *) next =
        weft_record_make_times (tracker, pusher, plan->parent, plan->time, plan->n_more);
    next += sizeof (WeftOpTimes);
  }
  if (G_UNLIKELY (plan->traits & WEFT_OP_HAS_EXTRAS)) {
    *(WeftOpExtras *) next = (WeftOpExtras){ .group = plan->group, .n_commutes = n_commutes };
    next += sizeof (WeftOpExtras);
  }
  if (plan->name_size > 0)
    memcpy (next, plan->desc->name, plan->name_size);
  if (plan->data_size > 0)
    op->data =
        memcpy (tail + plan->tail_size - plan->user_size - weft_record_align (plan->data_size),
                plan->desc->data, plan->data_size);
  if (plan->user_size > 0)
    memset (tail + plan->tail_size - WEFT_USER_WORDS_SIZE, 0, WEFT_USER_WORDS_SIZE);
}

/* A nested operation joins its parent's epoch. The parent's runner counts it there in advance. */
G_ALWAYS_INLINE static inline void
weft_record_join_parent (WeftPusher *pusher, WeftOp *op, WeftRunner *parent)
{
  WeftEndBatch *batch = parent->batch;

  op->epoch = parent->op->epoch;
  pusher->n_in_other_epochs++;
  pusher->seq = MAX (pusher->seq, parent->op->node.seq);
  if (G_UNLIKELY (batch->epoch != op->epoch)) {
    weft_epoch_join (op->epoch, 1);
  } else if (G_UNLIKELY (batch->n_credits-- == 0)) {
    weft_epoch_join (op->epoch, WEFT_CREDITS_AT_ONCE);
    batch->n_credits += WEFT_CREDITS_AT_ONCE;
  }
}

/* Under the pusher's lock, with space reserved. In a submission queue, this publishes the
 * operation. */
G_ALWAYS_INLINE static inline WeftOp *
weft_record_write (WeftTracker *tracker, WeftPusher *pusher, WeftArena *arena, const WeftPlan *plan,
                   guint16 pool)
{
  const WeftOpDesc *desc = plan->desc;
  WeftOp *op = (WeftOp *) arena->position;
  guint16 traits = plan->traits;

  if (plan->parent != NULL)
    weft_record_join_parent (pusher, op, plan->parent);
  else
    op->epoch = pusher->epoch;
  if (plan->parent != NULL && plan->is_from_function &&
      G_UNLIKELY (weft_tracker_has_cancelled (tracker, plan->parent->op)))
    traits |= WEFT_OP_IS_CANCELLED;

  guint64 seq = op->node.seq = weft_pusher_take_seq (pusher);

  weft_counter_add (&pusher->n_pushed, 1);
  op->offset_in_chunk = (guint16) ((char *) op - (char *) arena->chunk);
  weft_record_fill_header (op, plan, traits, pool);
  weft_float_control_save (&op->float_modes);

  guint32 n_commutes = 0;
  char *tail = weft_record_hand_out_tickets (op, plan, seq, &n_commutes);
  if (G_UNLIKELY (plan->traits & WEFT_OP_IS_STRICT))
    weft_record_find_updates (op, desc, op->n_writes - n_commutes);

  weft_record_fill_tail (tracker, pusher, op, plan, tail, n_commutes);
  op->node.next = (WeftNode *) (tail + plan->tail_size);
  weft_arena_commit (arena, tail + plan->tail_size);
  return op;
}
