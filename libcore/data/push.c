/* SPDX-License-Identifier: Apache-2.0 */

/* The push of an operation with uses.
 *
 * The operation must get its place in the engine under the lock, so that the plan and the engine
 * agree on the order. But a push that waited there, at the pending limit, would hold up the
 * operations that it waits for. So it is made with WEFT_OP_NO_WAIT, and tried again. */

#include "base/sanitizer-private.h"
#include "data/plan-private.h"
#include "engine/op-desc-private.h"

#include <string.h>

#define MAX_READY_USES 8
#define MAX_READY_DATA_SIZE                                                                        \
  (WEFT_PLAN_CALL_SIZE - sizeof (WeftDataCall) - MAX_READY_USES * sizeof (WeftCallUse))

_Thread_local WeftDataPlan *weft_open_plan;

typedef struct {
  WeftOpDesc desc;
  gboolean may_wait; /* for memory */
} Push;

gboolean
weft_data_check_uses (WeftDataHooks *hooks, const WeftOpDesc *op, GError **error)
{
  if (op->n_uses > WEFT_MAX_OP_USES)
    return weft_fail_argument (error, "n_uses is %zu, and the limit is %d", op->n_uses,
                               WEFT_MAX_OP_USES);
  if (op->uses == NULL)
    return weft_fail_argument (error, "uses is NULL, but n_uses is %zu", op->n_uses);

  for (gsize i = 0; i < op->n_uses; i++) {
    const WeftUse *use = &op->uses[i];

    if (use->data == NULL)
      return weft_fail_argument (error, "The data of uses[%zu] is NULL", i);
    if (use->data->manager == NULL)
      return weft_fail_argument (error, "The data of uses[%zu] %s", i,
                                 weft_data_get_proxy (use->data)->funcs->usage);
    if (&use->data->manager->hooks != hooks)
      return weft_fail_argument (error, "The data of uses[%zu] belongs to another engine", i);
    if (weft_counter_get (&use->data->is_unwrapped))
      return weft_fail_argument (error, "The data of uses[%zu] has been unwrapped", i);
    if (use->mode < WEFT_USE_READ || use->mode > WEFT_USE_REDUCE)
      return weft_fail_argument (error, "uses[%zu] has the unknown mode %d", i, (int) use->mode);
  }
  return TRUE;
}

void
weft_open_plan_close (const WeftDataCall *call)
{
  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ALL);
  WeftDataPlan *plan = weft_open_plan;

  if (call->plan_id != (guint32) plan->id)
    return;
  weft_open_plan = NULL;
  weft_plan_commit (plan);
  weft_manager_unlock (plan->manager);
}

static gboolean
plan_and_push (WeftManager *manager, gpointer data, GError **error)
{
  const Push *push = data;
  WeftEngine *engine = manager->engine;
  WeftDataPlan plan;

  if (!weft_manager_lock (manager, error))
    return FALSE;

  gboolean is_pushed = weft_plan_make (&plan, manager, &push->desc, push->may_wait, error);
  if (is_pushed) {
    plan.op.flags |= manager->no_wait;
    weft_open_plan = &plan;
    is_pushed = engine->vtable.push (engine->self, &plan.op, error);
    weft_open_plan = NULL;
  }
  if (!plan.is_committed) {
    if (is_pushed)
      weft_plan_commit (&plan);
    weft_manager_unlock (manager);
  }
  weft_plan_clear (&plan);
  return is_pushed;
}

/* An empty operation waits at the limit in place of the real one. Where it has taken the only room
 * that there was, the next attempt must also see it end. */
static gboolean
wait_for_room (WeftEngine *engine, gboolean until_ended, GError **error)
{
  g_autoptr (WeftVar) var = weft_var_new (engine);

  if (var == NULL)
    return weft_fail_memory (error, "an operation");
  return weft_engine_push (engine,
                           &(WeftOpDesc){ .name = "(await room)",
                                          .func = weft_do_nothing,
                                          WEFT_WRITES (var),
                                          .property = WEFT_PROPERTY_ASYNC,
                                          .flags = WEFT_OP_NO_SKIP },
                           error) &&
         (!until_ended || weft_var_wait (var, error));
}

static gboolean
push_until_accepted (WeftManager *manager, Push *push, GError **error)
{
  for (gboolean is_first = TRUE;; is_first = FALSE) {
    g_autoptr (GError) refusal = NULL;

    if (weft_manager_enter (manager, WEFT_ADMIT_AS_PUSH, plan_and_push, push, &refusal))
      return TRUE;
    if ((push->desc.flags & WEFT_OP_NO_WAIT) ||
        !g_error_matches (refusal, WEFT_ERROR, WEFT_ERROR_WOULD_BLOCK)) {
      g_propagate_error (error, g_steal_pointer (&refusal));
      return FALSE;
    }
    if (!wait_for_room (manager->engine, !is_first, error))
      return FALSE;
  }
}

G_NO_INLINE static gboolean
push_in_general (WeftManager *manager, const WeftOpDesc *op, GError **error)
{
  Push push = { .desc = *op, .may_wait = weft_may_wait_for_memory () };

  return weft_op_desc_prepare_with_uses (&push.desc, manager->engine, error) &&
         push_until_accepted (manager, &push, error);
}

/* Whether a push of @op cannot call its function or a destroy, and fits the stack. */
static inline gboolean
is_simple (const WeftManager *manager, const WeftOpDesc *op)
{
  return ((guintptr) op->async_func | (guintptr) op->destroy | (guint) op->property |
          (op->flags & WEFT_OP_NO_SKIP) | (guint) manager->push_blocks) == 0 &&
         op->context.type == WEFT_DEVICE_CPU && op->func != NULL && op->uses != NULL &&
         op->n_uses <= MAX_READY_USES &&
         op->data_size <= (op->data != NULL ? MAX_READY_DATA_SIZE : 0) &&
         op->n_reads <= (op->reads != NULL ? WEFT_PLAN_N_VARS - MAX_READY_USES : 0) &&
         op->n_writes <= (op->writes != NULL ? WEFT_PLAN_N_VARS - MAX_READY_USES : 0) &&
         manager->engine->vtable.wait_until != NULL;
}

/* The fast path, under the lock: all data is on the host and needs no planning. At anything else, a
 * fault in the descriptor included, it has changed nothing. */
static inline gboolean
try_push_ready (WeftManager *manager, const WeftOpDesc *op)
{
  max_align_t call_space[WEFT_PLAN_CALL_SIZE / sizeof (max_align_t)];
  WeftVar *reads[WEFT_PLAN_N_VARS];
  WeftVar *writes[WEFT_PLAN_N_VARS];
  WeftDataCall *call = (WeftDataCall *) call_space;
  gsize n_uses = op->n_uses;
  gsize n_reads = 0;
  gsize n_writes = 0;

  for (; n_reads < op->n_reads; n_reads++)
    reads[n_reads] = op->reads[n_reads];
  for (; n_writes < op->n_writes; n_writes++)
    writes[n_writes] = op->writes[n_writes];

  for (gsize i = 0; i < n_uses; i++) {
    const WeftData *data = op->uses[i].data;
    WeftUseMode mode = op->uses[i].mode;

    if (G_UNLIKELY (data == NULL || data->manager != manager || data->ready_copy == NULL))
      return FALSE;
    if (mode == WEFT_USE_READ)
      reads[n_reads++] = data->var;
    else if (G_LIKELY (mode == WEFT_USE_UPDATE || mode == WEFT_USE_OVERWRITE))
      writes[n_writes++] = data->var;
    else
      return FALSE;
    call->uses[i] = weft_call_use_make (data->ready_copy, data->version, mode);
  }

  *call = (WeftDataCall){
    .func = op->func, .data = op->data, .n_uses = (guint16) n_uses, .has_data = op->data_size > 0
  };
  if (op->data_size > 0)
    memcpy (&call->uses[n_uses], op->data, op->data_size);

  WeftOpDesc plain = *op;
  plain.func = weft_data_call_run;
  plain.data = call;
  plain.data_size += sizeof *call + n_uses * sizeof (WeftCallUse);
  plain.reads = reads;
  plain.n_reads = n_reads;
  plain.writes = writes;
  plain.n_writes = n_writes;
  plain.flags |= WEFT_OP_NO_WAIT;
  plain.n_uses = 0;
  if (G_UNLIKELY (!weft_engine_push_sized (manager->engine, &plain, sizeof plain, NULL)))
    return FALSE;

  for (gsize i = 0; i < n_uses; i++) {
    if (call->uses[i].access & WEFT_CALL_WRITES)
      op->uses[i].data->version = weft_call_use_get_version (&call->uses[i]) + 1;
  }
  return TRUE;
}

gboolean
weft_data_push (WeftDataHooks *hooks, const WeftOpDesc *op, GError **error)
{
  WeftManager *manager = (WeftManager *) hooks;

  if (G_LIKELY (is_simple (manager, op)) && G_LIKELY (weft_spin_try_lock (&manager->lock))) {
    gboolean is_pushed = try_push_ready (manager, op);

    weft_spin_unlock (&manager->lock);
    if (G_LIKELY (is_pushed))
      return TRUE;
  }
  return push_in_general (manager, op, error);
}
