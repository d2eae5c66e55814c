/* SPDX-License-Identifier: Apache-2.0 */

#include "failures-private.h"

#include <weft/weft-error.h>

#define NOT_REPORTED G_MAXUINT64
#define MAX_LOGGED 16

typedef struct {
  GList link; /* in the unreported, which then own a reference */
  gsize n_refs;
  GError *error;
  guint64 seq;
  guint64 epoch;
  guint64 last_skipped; /* the last operation pushed before the report */
} Failure;

/* A set that is never empty. Variables share it, so that a skipped operation costs O(1). */
struct WeftMarks {
  gsize n_refs;
  GPtrArray *failures;   /* in push order */
  guint64 harmless_from; /* the seq from which on it is known to skip nothing */
};

static void
unref_failure (WeftFailures *failures, Failure *failure)
{
  if (--failure->n_refs > 0)
    return;

  g_error_free (failure->error);
  g_free (failure);
  atomic_fetch_sub_explicit (&failures->n_alive, 1, memory_order_relaxed);
}

static Failure *
new_failure (WeftFailures *failures, WeftOp *op, GError *error, gboolean is_quiet)
{
  Failure *failure = g_new (Failure, 1);

  *failure = (Failure){ .link.data = failure,
                        .n_refs = 1,
                        .error = error,
                        .seq = op->node.seq,
                        .epoch = op->epoch->number,
                        .last_skipped = is_quiet ? 0 : NOT_REPORTED };
  if (!is_quiet) {
    failure->n_refs++;
    g_queue_push_tail_link (&failures->unreported, &failure->link);
  }
  atomic_fetch_add_explicit (&failures->n_alive, 1, memory_order_relaxed);
  return failure;
}

/* Hands the reference of the unreported to the caller.
 *
 * An operation that has seen the failure as unreported did so under the mutex, after its own push,
 * so the count read here covers it. */
static void
mark_reported (WeftFailures *failures, Failure *failure)
{
  failure->last_skipped = atomic_load_explicit (failures->n_pushed, memory_order_relaxed);
  g_queue_unlink (&failures->unreported, &failure->link);
}

static Failure *
get_failure (const WeftMarks *marks, guint index)
{
  return g_ptr_array_index (marks->failures, index);
}

static gboolean
skips (const Failure *failure, const WeftOp *op)
{
  return op->node.seq <= failure->last_skipped;
}

static WeftMarks *
get_marks (WeftTrackedVar *var)
{
  return atomic_load_explicit (&var->marks, memory_order_relaxed);
}

static WeftMarks *
new_marks (void)
{
  WeftMarks *marks = g_new (WeftMarks, 1);

  *marks = (WeftMarks){ .n_refs = 1, .failures = g_ptr_array_new () };
  return marks;
}

static void
unref_marks (WeftFailures *failures, WeftMarks *marks)
{
  if (marks == NULL || --marks->n_refs > 0)
    return;

  for (guint i = 0; i < marks->failures->len; i++)
    unref_failure (failures, get_failure (marks, i));
  g_ptr_array_unref (marks->failures);
  g_free (marks);
}

static void
set_marks (WeftFailures *failures, WeftTrackedVar *var, WeftMarks *marks)
{
  if (marks != NULL)
    marks->n_refs++;
  unref_marks (failures, atomic_exchange_explicit (&var->marks, marks, memory_order_relaxed));
}

static void
add_mark (WeftMarks *marks, Failure *failure)
{
  guint low = 0;
  guint high = marks->failures->len;

  while (low < high) {
    guint middle = low + (high - low) / 2;
    if (get_failure (marks, middle) == failure)
      return;
    if (get_failure (marks, middle)->seq < failure->seq)
      low = middle + 1;
    else
      high = middle;
  }

  failure->n_refs++;
  g_ptr_array_insert (marks->failures, (gint) low, failure);
  marks->harmless_from = G_MAXUINT64;
}

static void
add_marks_that_skip (WeftMarks *marks, const WeftMarks *source, const WeftOp *op)
{
  for (guint i = 0; i < source->failures->len; i++) {
    if (skips (get_failure (source, i), op))
      add_mark (marks, get_failure (source, i));
  }
}

static Failure *
find_first_to_skip (WeftMarks *marks, const WeftOp *op)
{
  if (marks == NULL || op->node.seq >= marks->harmless_from)
    return NULL;

  for (guint i = 0; i < marks->failures->len; i++) {
    if (skips (get_failure (marks, i), op))
      return get_failure (marks, i);
  }
  marks->harmless_from = op->node.seq;
  return NULL;
}

/* An operation holds its variables, so no other can change whether they are marked. */
static gboolean
touches_marks (const WeftOp *op)
{
  for (guint32 i = 0; i < op->n_accesses; i++) {
    if (get_marks (op->accesses[i].var) != NULL)
      return TRUE;
  }
  return FALSE;
}

const GError *
weft_failures_find_inherited (WeftFailures *failures, WeftOp *op)
{
  const Failure *earliest = NULL;

  if (!touches_marks (op))
    return NULL;

  pthread_mutex_lock (&failures->mutex);
  for (guint32 i = 0; i < op->n_accesses; i++) {
    const Failure *failure = find_first_to_skip (get_marks (op->accesses[i].var), op);
    if (failure != NULL && (earliest == NULL || failure->seq < earliest->seq))
      earliest = failure;
  }
  pthread_mutex_unlock (&failures->mutex);
  return earliest != NULL ? earliest->error : NULL;
}

/* The largest set that @op can pass on as it is, or NULL. Counts in @n_sets, roughly but exactly up
 * to 1, the different sets that skip @op. */
static WeftMarks *
choose_base (const WeftOp *op, guint *n_sets)
{
  WeftMarks *base = NULL;

  for (guint32 i = 0; i < op->n_accesses; i++) {
    WeftMarks *marks = get_marks (op->accesses[i].var);
    const Failure *first = marks != base ? find_first_to_skip (marks, op) : NULL;

    if (first == NULL)
      continue;
    ++*n_sets;
    if (first == get_failure (marks, 0) &&
        (base == NULL || marks->failures->len > base->failures->len))
      base = marks;
  }
  return base;
}

static gboolean
is_only_on_writes (const WeftMarks *marks, const WeftOp *op)
{
  gsize n_writes = 0;

  for (guint32 i = 0; i < op->n_writes; i++)
    n_writes += get_marks (op->accesses[i].var) == marks;
  return n_writes == marks->n_refs;
}

/* The marks for the variables that @op writes, or NULL. A set that only they have grows in place,
 * so that gathering n failures in one variable does not copy it n times. */
static WeftMarks *
gather_marks (const WeftOp *op, Failure *own)
{
  guint n_sets = 0;
  WeftMarks *marks = choose_base (op, &n_sets);

  if (n_sets == 0 && own == NULL)
    return NULL;

  if (marks != NULL && n_sets == 1 && own == NULL) {
    marks->n_refs++;
    return marks;
  }

  if (marks != NULL && is_only_on_writes (marks, op))
    marks->n_refs++;
  else
    marks = new_marks ();

  for (guint32 i = 0; i < op->n_accesses; i++) {
    const WeftMarks *source = get_marks (op->accesses[i].var);
    if (source != NULL && source != marks)
      add_marks_that_skip (marks, source, op);
  }
  if (own != NULL)
    add_mark (marks, own);
  return marks;
}

void
weft_failures_settle (WeftFailures *failures, WeftOp *op, GError *error, gboolean is_quiet)
{
  if (error == NULL && (op->n_writes == 0 || !touches_marks (op)))
    return;

  if (error != NULL && weft_op_get_name (op) != NULL)
    g_prefix_error (&error, "%s: ", weft_op_get_name (op));

  pthread_mutex_lock (&failures->mutex);
  Failure *own = error != NULL ? new_failure (failures, op, error, is_quiet) : NULL;
  WeftMarks *marks = op->n_writes > 0 ? gather_marks (op, own) : NULL;

  for (guint32 i = 0; i < op->n_writes; i++)
    set_marks (failures, op->accesses[i].var, marks);
  unref_marks (failures, marks);
  if (own != NULL)
    unref_failure (failures, own);
  pthread_mutex_unlock (&failures->mutex);
}

static GError *
explain_marks (WeftFailures *failures, const WeftMarks *marks, WeftCheck how)
{
  for (guint i = 0; i < marks->failures->len; i++) {
    Failure *failure = get_failure (marks, i);
    if (failure->last_skipped != NOT_REPORTED)
      continue;

    GError *copy = g_error_copy (failure->error);
    if (how == WEFT_CHECK_TAKE) {
      mark_reported (failures, failure);
      unref_failure (failures, failure);
    }
    return copy;
  }

  return g_error_new (WEFT_ERROR, WEFT_ERROR_STALE,
                      "The variable's last write failed or was skipped: %s",
                      get_failure (marks, 0)->error->message);
}

gboolean
weft_failures_check_var (WeftFailures *failures, WeftTrackedVar *var, WeftCheck how, GError **error)
{
  if (G_LIKELY (get_marks (var) == NULL))
    return TRUE;

  pthread_mutex_lock (&failures->mutex);
  const WeftMarks *marks = get_marks (var);
  GError *found = marks != NULL ? explain_marks (failures, marks, how) : NULL;
  pthread_mutex_unlock (&failures->mutex);

  if (found == NULL)
    return TRUE;
  g_propagate_error (error, found);
  return FALSE;
}

static int
compare_seq (gconstpointer a, gconstpointer b)
{
  guint64 left = (*(Failure *const *) a)->seq;
  guint64 right = (*(Failure *const *) b)->seq;

  return (left > right) - (left < right);
}

/* Reports the failures up to @last_epoch, and copies the earliest of them to @errors, which has
 * room for @max_errors. Returns how many there were. */
static guint
take_unreported (WeftFailures *failures, guint64 last_epoch, GError **errors, guint max_errors)
{
  if (!weft_failures_exist (failures))
    return 0;

  g_autoptr (GPtrArray) taken = g_ptr_array_new ();

  pthread_mutex_lock (&failures->mutex);
  for (GList *link = failures->unreported.head, *next; link != NULL; link = next) {
    Failure *failure = link->data;
    next = link->next;
    if (failure->epoch <= last_epoch) {
      mark_reported (failures, failure);
      g_ptr_array_add (taken, failure);
    }
  }

  g_ptr_array_sort (taken, compare_seq);
  for (guint i = 0; i < taken->len; i++) {
    Failure *failure = g_ptr_array_index (taken, i);
    if (i < max_errors)
      errors[i] = g_error_copy (failure->error);
    unref_failure (failures, failure);
  }
  pthread_mutex_unlock (&failures->mutex);
  return taken->len;
}

gboolean
weft_failures_report (WeftFailures *failures, guint64 last_epoch, GError **error)
{
  g_autoptr (GError) earliest = NULL;
  guint n_failures = take_unreported (failures, last_epoch, &earliest, 1);

  if (earliest == NULL)
    return TRUE;

  if (n_failures == 1)
    g_propagate_error (error, g_steal_pointer (&earliest));
  else
    g_set_error (error, earliest->domain, earliest->code, "%s (and %u more %s)", earliest->message,
                 n_failures - 1, n_failures == 2 ? "failure" : "failures");
  return FALSE;
}

void
weft_failures_log (WeftFailures *failures)
{
  GError *errors[MAX_LOGGED] = { NULL };
  guint n_failures = take_unreported (failures, G_MAXUINT64, errors, MAX_LOGGED);

  for (guint i = 0; i < MAX_LOGGED && errors[i] != NULL; i++) {
    g_warning ("No wait reported this failure: %s", errors[i]->message);
    g_error_free (errors[i]);
  }
  if (n_failures > MAX_LOGGED)
    g_warning ("No wait reported %u more", n_failures - MAX_LOGGED);
}

void
weft_failures_forget_var (WeftFailures *failures, WeftTrackedVar *var)
{
  if (G_LIKELY (get_marks (var) == NULL))
    return;

  pthread_mutex_lock (&failures->mutex);
  set_marks (failures, var, NULL);
  pthread_mutex_unlock (&failures->mutex);
}

void
weft_failures_init (WeftFailures *failures, const _Atomic (guint64) *n_pushed)
{
  pthread_mutex_init (&failures->mutex, NULL);
  failures->n_pushed = n_pushed;
  g_queue_init (&failures->unreported);
  atomic_init (&failures->n_alive, 0);
}

void
weft_failures_clear (WeftFailures *failures)
{
  weft_failures_log (failures);
  pthread_mutex_destroy (&failures->mutex);
}
