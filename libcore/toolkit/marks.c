/* SPDX-License-Identifier: Apache-2.0 */

#include "marks-private.h"

void
weft_failure_unref (gpointer failure)
{
  WeftFailure *self = failure;

  if (--self->n_refs > 0)
    return;

  atomic_fetch_sub_explicit (self->n_alive, 1, memory_order_relaxed);
  g_error_free (self->error);
  g_free (self);
}

static gboolean
skips (const WeftFailure *failure, const WeftOp *op)
{
  return op->node.seq <= failure->last_skipped;
}

/* With the failures of @base, if not NULL. */
static WeftMarks *
new_marks (const WeftMarks *base)
{
  WeftMarks *marks = g_new (WeftMarks, 1);

  *marks = (WeftMarks){ .n_refs = 1, .harmless_from = G_MAXUINT64 };
  if (base != NULL) {
    marks->array = g_ptr_array_ref (base->array);
    marks->length = base->length;
  } else {
    marks->array = g_ptr_array_new_with_free_func (weft_failure_unref);
  }
  return marks;
}

static void
unref_marks (WeftMarks *marks)
{
  if (marks != NULL && --marks->n_refs == 0) {
    g_ptr_array_unref (marks->array);
    g_free (marks);
  }
}

static void
set_marks (WeftTrackedVar *var, WeftMarks *marks)
{
  if (marks != NULL)
    marks->n_refs++;
  unref_marks (atomic_exchange_explicit (&var->marks, marks, memory_order_relaxed));
}

/* The index of the first failure that does not come before @failure. */
static guint
find_place (const WeftMarks *marks, const WeftFailure *failure)
{
  guint low = 0;
  guint high = marks->length;

  while (low < high) {
    guint middle = low + (high - low) / 2;
    if (weft_marks_get (marks, middle)->seq < failure->seq)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void
unshare_array (WeftMarks *marks)
{
  GPtrArray *copy = g_ptr_array_new_full (marks->length + 1, weft_failure_unref);

  for (guint i = 0; i < marks->length; i++) {
    weft_marks_get (marks, i)->n_refs++;
    g_ptr_array_add (copy, weft_marks_get (marks, i));
  }
  g_ptr_array_unref (marks->array);
  marks->array = copy;
}

/* @marks is new, and shares its array unless @is_alone. */
static void
add (WeftMarks *marks, gboolean *is_alone, WeftFailure *failure)
{
  guint place = find_place (marks, failure);

  if (place < marks->array->len && weft_marks_get (marks, place) == failure) {
    marks->length = MAX (marks->length, place + 1);
    return;
  }

  if (place < marks->array->len && !*is_alone) {
    unshare_array (marks);
    *is_alone = TRUE;
  }
  failure->n_refs++;
  g_ptr_array_insert (marks->array, (gint) place, failure);
  marks->length++;
}

WeftFailure *
weft_marks_find_first_to_skip (WeftMarks *marks, const WeftOp *op)
{
  if (marks == NULL || op->node.seq >= marks->harmless_from)
    return NULL;

  for (guint i = 0; i < marks->length; i++) {
    if (skips (weft_marks_get (marks, i), op))
      return weft_marks_get (marks, i);
  }
  marks->harmless_from = op->node.seq;
  return NULL;
}

/* The largest of @op's sets whose first failure skips it, or NULL. Later ones in there may be
 * harmless, and stay so for all that follows. */
static WeftMarks *
choose_base (const WeftOp *op)
{
  WeftMarks *base = NULL;

  for (guint32 i = 0; i < op->n_accesses; i++) {
    WeftMarks *marks = weft_marks_of (op->accesses[i].var);

    if (marks != NULL && skips (weft_marks_get (marks, 0), op) &&
        (base == NULL || marks->length > base->length))
      base = marks;
  }
  return base;
}

static gboolean
adds_to (const WeftMarks *base, WeftMarks *source, const WeftOp *op)
{
  if (source != NULL && base != NULL && source->array == base->array &&
      source->length <= base->length)
    return FALSE;
  return weft_marks_find_first_to_skip (source, op) != NULL;
}

/* Gives a reference, or NULL if there is no mark to pass on. */
static WeftMarks *
gather (const WeftOp *op, WeftFailure *own)
{
  WeftMarks *base = choose_base (op);
  WeftMarks *marks = own != NULL ? new_marks (base) : NULL;
  gboolean is_alone = base == NULL;

  for (guint32 i = 0; i < op->n_accesses; i++) {
    WeftMarks *source = weft_marks_of (op->accesses[i].var);
    if (!adds_to (base, source, op))
      continue;

    if (marks == NULL)
      marks = new_marks (base);
    for (guint j = 0; j < source->length; j++) {
      if (skips (weft_marks_get (source, j), op))
        add (marks, &is_alone, weft_marks_get (source, j));
    }
  }

  if (own != NULL)
    add (marks, &is_alone, own);
  if (marks == NULL && base != NULL)
    base->n_refs++;
  return marks != NULL ? marks : base;
}

void
weft_marks_pass_on (const WeftOp *op, WeftFailure *own)
{
  WeftMarks *marks = op->n_writes > 0 ? gather (op, own) : NULL;

  for (guint32 i = 0; i < op->n_writes; i++)
    set_marks (op->accesses[i].var, marks);
  unref_marks (marks);
}

void
weft_marks_erase (WeftTrackedVar *var)
{
  set_marks (var, NULL);
}
