/* SPDX-License-Identifier: Apache-2.0 */

/* Waiting for data, and reading it. Each call plans under the lock, and then waits without it. */

#include "base/sanitizer-private.h"
#include "data/plan-private.h"
#include "engine/run-context-private.h"
#include "graph/capture-private.h"

typedef struct {
  WeftData *data;
  gboolean may_wait;      /* for memory */
  WeftVar *after_readers; /* if not NULL, it is written after all uses so far */
  guint64 version;
} Wait;

/* The reader and the caller share it, since a wait may fail while the reader is pending. */
typedef struct {
  WeftData *data;
  gboolean may_wait;
  WeftVar *var;
  atomic_uint n_owners;

  WeftSpinLock lock;
  gpointer to; /* NULL once the caller has left */
  GError *error;
} Read;

gboolean
weft_data_resolve (WeftData **data, GError **error)
{
  WeftDataProxy *proxy = weft_data_get_proxy (*data);

  return proxy == NULL || (*data = proxy->funcs->get_readable (proxy, error)) != NULL;
}

static gboolean
check_waitable (const WeftData *data, gboolean waits_for_readers, GError **error)
{
  if (data == NULL)
    return weft_fail_argument (error, "The data is NULL");
  if (!weft_check_not_capturing (data->manager->engine, "a wait for data", error))
    return FALSE;
  if (!weft_data_is_used_by_caller (data, waits_for_readers))
    return TRUE;

  weft_set_error (error, WEFT_ERROR_WOULD_DEADLOCK,
                  "An operation cannot wait for its own use of the data");
  return FALSE;
}

/* A wait for a step would hang behind a write that the caller's own read holds up. The engine sees
 * that only in a wait for the data's variable. */
gboolean
weft_data_check_usable (WeftData *data, gboolean writes, gint64 timeout, GError **error)
{
  return check_waitable (data, writes, error) && (!weft_data_is_used_by_caller (data, TRUE) ||
                                                  weft_data_wait_timeout (data, timeout, error));
}

gboolean
weft_data_settle (WeftData *data, gboolean may_wait, GError **error)
{
  gboolean is_folded = weft_reduction_fold (data, may_wait, error);

  if (data->wrapped != NULL && !data->wrapped->is_valid)
    weft_transfer_push (data->wrapped, weft_data_find_source (data, data->wrapped));
  return is_folded;
}

static gboolean
plan_wait (WeftManager *manager, gpointer pointer, GError **error)
{
  Wait *wait = pointer;
  WeftData *data = wait->data;
  gboolean succeeded = weft_data_settle (data, wait->may_wait, error);

  wait->version = data->version;
  if (wait->after_readers != NULL)
    weft_step_push (
        manager, (WeftOpDesc){ .name = "(unwrap)", WEFT_WRITES (data->var, wait->after_readers) });
  return succeeded;
}

static gint64
get_time_left (gint64 timeout, gint64 start)
{
  gint64 elapsed = g_get_monotonic_time () - start;

  return timeout < 0 ? timeout : MAX (timeout - elapsed, 0);
}

/* The variable of wrapped memory lasts as long as the data. */
static gboolean
wait_for_wrapped (const WeftData *data, gint64 timeout, GError **error)
{
  return data->wrapped == NULL || weft_var_wait_timeout (data->wrapped->var, timeout, error);
}

gboolean
weft_data_wait_timeout (WeftData *data, gint64 timeout, GError **error)
{
  if (!weft_data_resolve (&data, error))
    return FALSE;

  Wait wait = { .data = data, .may_wait = weft_may_wait_for_memory () };
  gint64 start = g_get_monotonic_time ();

  return check_waitable (data, FALSE, error) &&
         weft_manager_call_locked (data->manager, plan_wait, &wait, error) &&
         weft_var_wait_timeout (data->var, timeout, error) &&
         wait_for_wrapped (data, get_time_left (timeout, start), error) &&
         weft_data_check_loss (data, wait.version, error);
}

gboolean
weft_data_wait (WeftData *data, GError **error)
{
  return weft_data_wait_timeout (data, -1, error);
}

gboolean
weft_data_is_ready (WeftData *data, GError **error)
{
  if (!weft_data_resolve (&data, error))
    return FALSE;

  Wait wait = { .data = data, .may_wait = weft_may_wait_for_memory () };

  if (data == NULL)
    return weft_fail_argument (error, "The data is NULL");
  return weft_manager_call_locked (data->manager, plan_wait, &wait, error) &&
         weft_var_is_ready (data->var, error) &&
         (data->wrapped == NULL || weft_var_is_ready (data->wrapped->var, error));
}

/* Without a ready copy, a push takes the path that checks its uses. */
static gboolean
refuse_later_uses (WeftManager *manager, gpointer pointer, GError **error)
{
  WeftData *data = pointer;

  weft_counter_set (&data->is_unwrapped, TRUE);
  data->ready_copy = NULL;
  return TRUE;
}

/* The first wait gives the result, since the step that follows the readers counts as a write. */
static gboolean
wait_for_all_uses (WeftData *data, GError **error)
{
  g_autoptr (WeftVar) after_readers = weft_step_new_var (data->manager);
  gboolean succeeded = weft_data_wait (data, error);

  weft_manager_call_locked (data->manager, plan_wait,
                            &(Wait){ .data = data, .after_readers = after_readers }, NULL);
  weft_var_wait (after_readers, NULL);
  if (data->wrapped != NULL)
    weft_manager_call_locked (data->manager, refuse_later_uses, data, NULL);
  return succeeded;
}

gboolean
weft_data_unwrap (WeftData *data, GError **error)
{
  WeftData *real = data;
  gboolean succeeded = weft_data_resolve (&real, error) && check_waitable (real, TRUE, error) &&
                       wait_for_all_uses (real, error);

  weft_data_free (data);
  return succeeded;
}

static void
leave_read (gpointer pointer)
{
  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ALL);
  Read *read = pointer;

  if (atomic_fetch_sub_explicit (&read->n_owners, 1, memory_order_acq_rel) == 1) {
    g_clear_error (&read->error);
    g_free (read);
  }
}

static gboolean
run_read (WeftRunContext *run, gpointer pointer, GError **error)
{
  const WeftCallUse *use = &run->data_call->uses[0];
  Read *read = pointer;

  weft_spin_lock (&read->lock);
  if (weft_run_context_get_data (run, 0) == NULL)
    read->error = weft_data_explain_loss (read->data, weft_call_use_get_version (use));
  else if (read->to != NULL)
    weft_copy_read (use->copy, 0, use->copy->size, read->to, NULL);
  weft_spin_unlock (&read->lock);
  return TRUE;
}

static gboolean
plan_read (WeftManager *manager, gpointer pointer, GError **error)
{
  Read *read = pointer;

  return weft_plan_push_step (manager,
                              &(WeftOpDesc){ .name = "(read)",
                                             .func = run_read,
                                             .data = read,
                                             .destroy = leave_read,
                                             WEFT_WRITES (read->var),
                                             WEFT_USES ({ read->data, WEFT_USE_READ }) },
                              read->may_wait, error);
}

gboolean
weft_data_read (WeftData *data, gpointer to, GError **error)
{
  if (!weft_data_resolve (&data, error) || !weft_data_check_usable (data, FALSE, -1, error))
    return FALSE;
  if (to == NULL && data->size > 0)
    return weft_fail_argument (error, "The memory to read into is NULL");

  g_autoptr (WeftVar) var = weft_var_new (data->manager->engine);
  Read *read = var != NULL ? g_try_new (Read, 1) : NULL;
  if (read == NULL)
    return weft_fail_memory (error, "a read");

  *read = (Read){
    .data = data, .may_wait = weft_may_wait_for_memory (), .var = var, .n_owners = 2, .to = to
  };
  if (!weft_manager_call_locked (data->manager, plan_read, read, error)) {
    g_free (read);
    return FALSE;
  }

  /* The reader's variable inherits the marks of the data, so this wait reports them. */
  gboolean succeeded = weft_var_wait (var, error);

  weft_spin_lock (&read->lock);
  read->to = NULL;
  if (succeeded && read->error != NULL) {
    g_propagate_error (error, g_steal_pointer (&read->error));
    succeeded = FALSE;
  }
  weft_spin_unlock (&read->lock);
  leave_read (read);
  return succeeded;
}
