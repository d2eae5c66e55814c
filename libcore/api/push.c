/* SPDX-License-Identifier: Apache-2.0 */

/* The public push, with a direct path for the usual case: on cpu(0), with no priority and no
 * property, in an engine that has Weft's scheduler.
 *
 * That path checks the descriptor and writes the record in one function, with no call to the vtable
 * or the policy. At anything unusual, a fault in the descriptor included, it has changed nothing,
 * and starts again on the general path. */

#include "engine/op-desc-private.h"
#include "scheduler/scheduler-private.h"
#include "tracker/observers-private.h"
#include "tracker/record-private.h"

/* Zero for a usual push, with no commuting write and no trace. */
static inline gsize
find_unusual (const WeftOpDesc *desc)
{
  return (((guint) desc->context.type ^ WEFT_DEVICE_CPU) | (guint) desc->context.id |
          (guint) desc->property | (guint) desc->priority |
          (guint) weft_counter_get (&weft_n_timing_clients)) |
         desc->n_commutes | (desc->n_reads | desc->n_writes) / (WEFT_MAX_OP_VARS / 2);
}

/* Zero if a plan of zeros will do, but for the flags. */
static inline gsize
find_payload (const WeftScheduler *self, const WeftOpDesc *desc)
{
  return desc->group | (guintptr) desc->async_func | (guintptr) desc->name | desc->data_size |
         self->tracker->user_size;
}

G_ALWAYS_INLINE static inline gboolean
are_own (const WeftEngine *engine, const WeftPusher *pusher, WeftVar *const *vars, gsize n_vars)
{
  if (n_vars == 0)
    return TRUE;
  if (G_UNLIKELY (vars == NULL))
    return FALSE;
  do {
    const WeftVar *var = vars[n_vars - 1];

    if (G_UNLIKELY (var == NULL) || G_UNLIKELY (weft_var_get_owner (var) != (guintptr) engine) ||
        G_UNLIKELY (weft_counter_get (&((WeftVarHandle *) var)->pusher) != pusher))
      return FALSE;
  } while (--n_vars > 0);
  return TRUE;
}

/* TRUE with the pusher's lock held. */
G_ALWAYS_INLINE static inline gboolean
try_begin (const WeftEngine *engine, WeftPusher *pusher, const WeftArena *arena,
           const WeftPlan *plan)
{
  const WeftOpDesc *desc = plan->desc;

  if (G_UNLIKELY (!weft_spin_try_lock (&pusher->lock)))
    return FALSE;
  if (G_LIKELY (weft_pusher_has_grant (pusher, plan->ignores_limit)) &&
      G_LIKELY (weft_arena_fits (arena, weft_plan_get_max_size (plan))) &&
      are_own (engine, pusher, desc->writes, desc->n_writes) &&
      are_own (engine, pusher, desc->reads, desc->n_reads))
    return TRUE;
  weft_spin_unlock (&pusher->lock);
  return FALSE;
}

G_ALWAYS_INLINE static inline gboolean
try_append (const WeftEngine *engine, const WeftScheduler *self, const WeftPlan *plan)
{
  WeftPool *pool = atomic_load_explicit (&self->usual_pool, memory_order_acquire);
  WeftInbox *inbox = G_LIKELY (pool != NULL) ? weft_pool_peek_inbox (pool) : NULL;

  if (G_UNLIKELY (inbox == NULL))
    return FALSE;

  WeftSubmissionQueue *queue = &inbox->queue;
  WeftPusher *pusher = queue->pusher;

  if (G_UNLIKELY (!try_begin (engine, pusher, &queue->arena, plan)))
    return FALSE;
  if (G_UNLIKELY (weft_counter_get (queue->is_armed))) {
    weft_spin_unlock (&pusher->lock);
    return FALSE;
  }
  weft_record_write (self->tracker, pusher, &queue->arena, plan, queue->pool);
  weft_spin_unlock (&pusher->lock);
  return TRUE;
}

/* Gives FALSE if the descriptor is faulty. */
G_ALWAYS_INLINE static inline gboolean
make_plan (WeftPlan *plan, const WeftScheduler *self, const WeftOpDesc *desc)
{
  if (G_UNLIKELY (desc->func != NULL ? desc->async_func != NULL : desc->async_func == NULL) ||
      G_UNLIKELY (desc->data_size > (desc->data != NULL ? WEFT_MAX_DATA_SIZE : 0)) ||
      G_UNLIKELY (desc->flags & ~(guint) (WEFT_OP_STRICT | WEFT_OP_NO_WAIT)))
    return FALSE;

  *plan = weft_plan_payload (desc);
  plan->is_usual = TRUE;
  plan->traits |= desc->flags & WEFT_OP_STRICT ? WEFT_OP_IS_STRICT : 0;
  weft_plan_pad_tail (plan, self->tracker->user_size);
  return TRUE;
}

G_ALWAYS_INLINE static inline gboolean
try_push_nested (const WeftEngine *engine, WeftScheduler *self, WeftPlan *plan)
{
  if (G_UNLIKELY (!weft_plan_nested (plan, self->tracker)))
    return FALSE;

  WeftWorker *worker = (WeftWorker *) plan->parent->executor;

  if (G_UNLIKELY (worker == NULL) ||
      G_UNLIKELY (worker->pool != atomic_load_explicit (&self->usual_pool, memory_order_relaxed)))
    return FALSE;
  if (!weft_worker_keeps_child (worker, plan->parent->op))
    return try_append (engine, self, plan);

  WeftPusher *pusher = weft_pushers_get_own (&self->tracker->pushers);

  if (G_UNLIKELY (!try_begin (engine, pusher, &pusher->unqueued, plan)))
    return FALSE;

  WeftOp *op =
      weft_record_write (self->tracker, pusher, &pusher->unqueued, plan, worker->pool->number);

  weft_spin_unlock (&pusher->lock);
  if (G_LIKELY (weft_op_resolve (op)))
    weft_slot_add (worker->slot, op);
  return TRUE;
}

G_NO_INLINE static gboolean
push_with_payload (WeftEngine *engine, const WeftOpDesc *desc, gsize op_size, GError **error)
{
  WeftPlan plan;

  return (make_plan (&plan, engine->self, desc) && try_append (engine, engine->self, &plan))
             ? TRUE
             : weft_engine_check_and_push (engine, desc, op_size, error);
}

G_NO_INLINE static gboolean
push_nested_with_payload (WeftEngine *engine, const WeftOpDesc *desc, gsize op_size, GError **error)
{
  WeftPlan plan;

  return (make_plan (&plan, engine->self, desc) && try_push_nested (engine, engine->self, &plan))
             ? TRUE
             : weft_engine_check_and_push (engine, desc, op_size, error);
}

static inline gboolean
push_any_payload (WeftEngine *engine, const WeftOpDesc *desc, gsize op_size, GError **error)
{
  return weft_innermost_frame == NULL ? push_with_payload (engine, desc, op_size, error)
                                      : push_nested_with_payload (engine, desc, op_size, error);
}

/* The usual push of C++: strict, with nothing else to plan. */
G_NO_INLINE static gboolean
push_strict (WeftEngine *engine, const WeftOpDesc *desc, gsize op_size, GError **error)
{
  WeftPlan plan = { .desc = desc, .is_usual = TRUE, .traits = WEFT_OP_IS_STRICT };

  return desc->flags == WEFT_OP_STRICT && weft_innermost_frame == NULL &&
                 try_append (engine, engine->self, &plan)
             ? TRUE
             : push_any_payload (engine, desc, op_size, error);
}

G_NO_INLINE static gboolean
push_nested (WeftEngine *engine, const WeftOpDesc *desc, gsize op_size, GError **error)
{
  return try_push_nested (engine, engine->self, &(WeftPlan){ .desc = desc, .is_usual = TRUE })
             ? TRUE
             : weft_engine_check_and_push (engine, desc, op_size, error);
}

static gboolean
push_directly (WeftEngine *engine, const WeftOpDesc *desc, gsize op_size, GError **error)
{
  const WeftScheduler *self = engine->self;

  if (G_UNLIKELY (find_unusual (desc) != 0))
    return weft_engine_check_and_push (engine, desc, op_size, error);
  if (find_payload (self, desc) != 0 || G_UNLIKELY (desc->func == NULL))
    return push_any_payload (engine, desc, op_size, error);
  if (desc->flags != 0)
    return push_strict (engine, desc, op_size, error);
  if (weft_innermost_frame != NULL)
    return push_nested (engine, desc, op_size, error);
  if (G_LIKELY (try_append (engine, self, &(WeftPlan){ .desc = desc, .is_usual = TRUE })))
    return TRUE;
  return weft_engine_check_and_push (engine, desc, op_size, error);
}

/* A fork, an exit and ThreadSanitizer replace the push slot, which turns the direct path off. */
gboolean
weft_engine_push_sized (WeftEngine *engine, const WeftOpDesc *op, gsize op_size, GError **error)
{
  if (G_LIKELY (engine != NULL) && G_LIKELY (op != NULL) &&
      G_LIKELY (weft_op_desc_is_usable_in_place (op, op_size, engine)) &&
      G_LIKELY (engine->vtable.push == weft_scheduler_push))
    return push_directly (engine, op, op_size, error);
  return weft_engine_check_and_push (engine, op, op_size, error);
}
