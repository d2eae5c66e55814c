/* SPDX-License-Identifier: Apache-2.0 */

/* One access comes after another on the same variable if its ticket is greater. So one ticket for
 * each variable, its scan mark, sums up a set of operations, and one pass in push order or against
 * it closes the set. */

#include "tracker/closure-private.h"

#include "tracker/runner-private.h"
#include "tracker/scan-private.h"

#include <stdlib.h>

typedef struct {
  WeftOp *op;
  gboolean is_stuck;
} Entry;

typedef struct {
  Entry *entries;
  gsize length;
} Pending;

static guint64 *
get_mark (WeftTrackedVar *var)
{
  return &weft_tracked_var_get_handle (var)->scan_mark;
}

static void
add_entry (WeftOp *op, gpointer data)
{
  Pending *pending = data;

  pending->entries[pending->length++] = (Entry){ .op = op };
}

static void
count_entry (WeftOp *op, gpointer n_ops)
{
  ++*(gsize *) n_ops;
}

static int
compare_entries (const void *a, const void *b)
{
  guint64 left = ((const Entry *) a)->op->node.seq, right = ((const Entry *) b)->op->node.seq;

  return (left > right) - (left < right);
}

/* Lists the pending operations in push order, and gives all their variables @mark. */
static gboolean
list_pending (WeftTracker *tracker, Pending *pending, guint64 mark)
{
  gsize n_ops = 0;

  weft_scan_foreach (tracker, WEFT_OP_OVER, count_entry, &n_ops);
  *pending = (Pending){ .entries = g_try_new (Entry, n_ops + 1) };
  if (pending->entries == NULL)
    return FALSE;
  weft_scan_foreach (tracker, WEFT_OP_OVER, add_entry, pending);
  qsort (pending->entries, pending->length, sizeof (Entry), compare_entries);
  for (gsize i = 0; i < pending->length; i++) {
    const WeftOp *op = pending->entries[i].op;

    for (guint32 j = 0; j < op->n_accesses; j++)
      *get_mark (op->accesses[j].var) = mark;
  }
  return TRUE;
}

static gboolean
awaits_completion (WeftOp *op)
{
  return weft_op_has (op, WEFT_OP_IS_ASYNC) &&
         atomic_load_explicit (&op->progress, memory_order_acquire) == WEFT_OP_RETURNED &&
         !weft_signal_test (&weft_op_get_completion (op)->signal, WEFT_COMPLETION_FINISHED);
}

/* Here a variable's mark is the lowest ticket of a stuck operation. */
static gboolean
is_behind_stuck (const WeftOp *op)
{
  for (guint32 i = 0; i < op->n_accesses; i++) {
    if (op->accesses[i].ticket > *get_mark (op->accesses[i].var))
      return TRUE;
  }
  return FALSE;
}

static void
spread_stuck (const Pending *pending)
{
  for (Entry *entry = pending->entries; entry < pending->entries + pending->length; entry++) {
    WeftOp *op = entry->op;

    entry->is_stuck = entry->is_stuck || awaits_completion (op) || is_behind_stuck (op);
    for (guint32 i = 0; entry->is_stuck && i < op->n_accesses; i++) {
      guint64 *mark = get_mark (op->accesses[i].var);

      *mark = MIN (*mark, op->accesses[i].ticket);
    }
  }
}

/* A function that sleeps in a wait for what is stuck is stuck too. Gives FALSE if it finds no new
 * one. */
static gboolean
add_stuck_waiters (WeftTracker *tracker, const Pending *pending)
{
  gboolean has_added = FALSE;

  for (const WeftWait *wait = NULL; (wait = weft_waits_get_next (tracker, wait)) != NULL;) {

    if (wait->var == NULL || wait->notify.func != NULL || weft_wait_has_limit (wait) ||
        weft_tracked_var_has_reached (wait->var, wait->ticket) ||
        wait->ticket <= *get_mark (wait->var))
      continue;
    for (const WeftRunner *runner = wait->listed.runner; runner != NULL;
         runner = weft_runner_get_outer (runner)) {
      Entry *entry = runner->tracker == tracker && runner->op != NULL
                         ? bsearch (&(Entry){ .op = runner->op }, pending->entries, pending->length,
                                    sizeof (Entry), compare_entries)
                         : NULL;

      if (entry != NULL && !entry->is_stuck)
        has_added = entry->is_stuck = TRUE;
    }
  }
  return has_added;
}

typedef struct {
  guint64 n_started;
  guint64 n_awaiting_completion;
} Counts;

static void
count_started (WeftOp *op, gpointer data)
{
  Counts *counts = data;

  counts->n_started += weft_op_was_called (op) ? 1 : 0;
  counts->n_awaiting_completion += awaits_completion (op) ? 1 : 0;
}

static gboolean
can_drain (WeftTracker *tracker, guint64 bound)
{
  Counts counts = { 0 };
  Pending pending;
  guint64 n_stuck = 0;
  gboolean has_running = FALSE;

  weft_scan_foreach (tracker, WEFT_OP_OVER, count_started, &counts);
  if (counts.n_started == counts.n_awaiting_completion || counts.n_awaiting_completion == 0)
    return counts.n_started > counts.n_awaiting_completion;

  if (!list_pending (tracker, &pending, WEFT_NEVER))
    return FALSE;
  do
    spread_stuck (&pending);
  while (add_stuck_waiters (tracker, &pending));
  for (const Entry *entry = pending.entries; entry < pending.entries + pending.length; entry++) {
    n_stuck += entry->is_stuck ? 1 : 0;
    has_running |= !entry->is_stuck && weft_op_was_called (entry->op);
  }
  g_free (pending.entries);
  return has_running && 2 * n_stuck < bound;
}

gboolean
weft_closure_can_drain (WeftTracker *tracker, guint64 bound)
{
  weft_waits_lock (tracker);
  weft_scan_lock (tracker);
  gboolean result = can_drain (tracker, bound);
  weft_scan_unlock (tracker);
  weft_waits_unlock (tracker);
  return result;
}

/* Here a variable's mark is the highest ticket of the wait or of a needed operation. */
static gboolean
is_needed (const WeftOp *op)
{
  for (guint32 i = 0; i < op->n_accesses; i++) {
    if (op->accesses[i].ticket < *get_mark (op->accesses[i].var))
      return TRUE;
  }
  return FALSE;
}

static gboolean
mark_needed (const WeftWait *wait)
{
  Pending pending;

  if (!list_pending (wait->tracker, &pending, 0))
    return FALSE;
  *get_mark (wait->var) = wait->ticket;
  for (gsize i = pending.length; i > 0; i--) {
    const WeftOp *op = pending.entries[i - 1].op;

    if (!is_needed (op))
      continue;
    for (guint32 j = 0; j < op->n_accesses; j++) {
      guint64 *mark = get_mark (op->accesses[j].var);

      *mark = MAX (*mark, op->accesses[j].ticket);
    }
  }
  g_free (pending.entries);
  return TRUE;
}

typedef struct {
  void (*func) (WeftOp *op, gpointer data);
  gpointer data;
} Visit;

static void
visit_if_needed (WeftOp *op, gpointer data)
{
  const Visit *visit = data;

  if (is_needed (op))
    visit->func (op, visit->data);
}

gboolean
weft_closure_foreach_needed (const WeftWait *wait, guint32 stage,
                             void (*func) (WeftOp *op, gpointer data), gpointer data)
{
  weft_scan_lock (wait->tracker);
  gboolean has_marked = mark_needed (wait);
  if (has_marked)
    weft_scan_foreach (wait->tracker, stage, visit_if_needed, &(Visit){ func, data });
  weft_scan_unlock (wait->tracker);
  return has_marked;
}

static void
find_completion (WeftOp *op, gpointer has_found)
{
  *(gboolean *) has_found |= awaits_completion (op);
}

gboolean
weft_closure_needs_program (const WeftWait *wait)
{
  gboolean has_found = FALSE;

  return !weft_closure_foreach_needed (wait, WEFT_OP_OVER, find_completion, &has_found) ||
         has_found;
}
