/* SPDX-License-Identifier: Apache-2.0 */

/* Reusable operators. */

#include "suite.h"

#define CPU_0 ((WeftContext){ 0 })

/* Shared by all runs. The plain fields are for operators that write a variable. */
typedef struct {
  guint n_runs;
  guint failing_run; /* counted from 1 */
  WeftContext context;
  Latch n_met;
  Latch destroyed;
} Tally;

static gboolean
tally_run (WeftRunContext *run, gpointer data, GError **error)
{
  Tally *tally = data;

  g_assert_cmpuint (latch_get (&tally->destroyed), ==, 0);
  tally->context = weft_run_context_get_context (run);
  if (++tally->n_runs != tally->failing_run)
    return TRUE;
  g_set_error_literal (error, TEST_ERROR, 1, "this run only");
  return FALSE;
}

static void
tally_run_async (WeftRunContext *run, WeftCompletion *done, gpointer tally)
{
  GError *error = NULL;

  tally_run (run, tally, &error);
  weft_completion_finish (done, error);
}

static void
tally_destroy (gpointer tally)
{
  latch_raise (&((Tally *) tally)->destroyed);
}

static WeftOperator *
new_operator (Fixture *f, Tally *tally, WeftOpDesc desc)
{
  g_autoptr (GError) error = NULL;

  if (desc.func == NULL && desc.async_func == NULL)
    desc.func = tally_run;
  desc.data = tally;
  desc.destroy = tally_destroy;

  WeftOperator *op = weft_operator_new (f->engine, &desc, &error);

  g_assert_no_error (error);
  return op;
}

static void
push_runs (WeftOperator *op, guint n_runs)
{
  for (guint i = 0; i < n_runs; i++)
    assert_succeeds (weft_operator_push, op, CPU_0, 0, WEFT_OP_NONE);
}

static void
finish_operator (Fixture *f, WeftOperator *op, Tally *tally, guint n_runs)
{
  g_assert_cmpuint (latch_get (&tally->destroyed), ==, 0);
  weft_operator_delete (op);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (latch_get (&tally->destroyed), ==, 1);
  g_assert_cmpuint (tally->n_runs, ==, n_runs);
}

static gboolean
push_hundred_runs (Fixture *f, gpointer op, GError **error)
{
  push_runs (op, 100);
  return TRUE;
}

static void
test_many_runs (Fixture *f)
{
  Tally tally = { 0 };
  WeftOperator *op =
      new_operator (f, &tally, (WeftOpDesc){ WEFT_READS (f->a, f->b), WEFT_WRITES (f->a, f->a) });

  call_together (f, 4, push_hundred_runs, op);
  finish_operator (f, op, &tally, 400);
  g_assert_cmpuint (weft_var_get_version (f->a), ==, 400);
  g_assert_cmpuint (weft_var_get_version (f->b), ==, 0);
}

static void
test_never_pushed (Fixture *f)
{
  Tally tally = { 0 };

  finish_operator (f, new_operator (f, &tally, (WeftOpDesc){ WEFT_WRITES (f->a) }), &tally, 0);
  g_assert_cmpuint (weft_var_get_version (f->a), ==, 0);
}

static void
test_deleted_while_pending (Fixture *f)
{
  Tally tally = { 0 };
  WeftOperator *op = new_operator (f, &tally, (WeftOpDesc){ WEFT_WRITES (f->a) });
  Probe *gate = HOLD (f, WEFT_READS (f->a));

  push_runs (op, 5);
  weft_operator_delete (op);
  give_faults_a_chance ();
  g_assert_cmpuint (latch_get (&tally.destroyed), ==, 0);
  probe_release (gate);
  latch_await (&tally.destroyed, 1);
  g_assert_cmpuint (tally.n_runs, ==, 5);
}

static void
test_deleted_after_its_variable (Fixture *f)
{
  Tally tally = { 0 };
  WeftOperator *op = new_operator (f, &tally, (WeftOpDesc){ WEFT_WRITES (f->a) });

  push_runs (op, 3);
  g_clear_pointer (&f->a, weft_var_drop);
  assert_succeeds (weft_engine_wait_all, f->engine);
  finish_operator (f, op, &tally, 3);
}

static gboolean
meet_the_other_run (WeftRunContext *run, gpointer data, GError **error)
{
  Tally *tally = data;

  latch_raise (&tally->n_met);
  latch_await (&tally->n_met, 2);
  return TRUE;
}

static void
test_runs_overlap (Fixture *f)
{
  Tally tally = { 0 };
  WeftOperator *op =
      new_operator (f, &tally, (WeftOpDesc){ .func = meet_the_other_run, WEFT_READS (f->a) });

  push_runs (op, 2);
  finish_operator (f, op, &tally, 0);
  g_assert_cmpuint (latch_get (&tally.n_met), ==, 2);
}

static void
test_error_does_not_stick (Fixture *f)
{
  for (int async = FALSE; async <= TRUE; async++) {
    Tally tally = { .failing_run = 2 };
    char name[] = "step";
    WeftOperator *op = new_operator (f, &tally,
                                     (WeftOpDesc){ .async_func = async ? tally_run_async : NULL,
                                                   WEFT_WRITES (f->a),
                                                   .name = name });

    name[0] = '?';
    push_runs (op, 3);
    assert_outcome (TEST_ERROR, 1, "step", weft_var_wait, f->a);
    push_runs (op, 1);
    assert_succeeds (weft_var_wait, f->a);
    finish_operator (f, op, &tally, 3);
  }
}

static void
test_flags_add_up (Fixture *f)
{
  Tally plain = { 0 }, hardy = { 0 };
  WeftOperator *plain_op = new_operator (f, &plain, (WeftOpDesc){ WEFT_WRITES (f->a) });
  WeftOperator *hardy_op =
      new_operator (f, &hardy, (WeftOpDesc){ WEFT_WRITES (f->a), .flags = WEFT_OP_NO_SKIP });

  PUSH (f, WEFT_WRITES (f->a), .fails = 2);
  assert_succeeds (weft_operator_push, plain_op, CPU_0, 0, WEFT_OP_NO_SKIP);
  assert_succeeds (weft_operator_push, plain_op, CPU_0, 0, WEFT_OP_PROFILE);
  assert_succeeds (weft_operator_push, hardy_op, CPU_0, 0, WEFT_OP_PROFILE);
  assert_reports (2, weft_var_wait, f->a);
  finish_operator (f, plain_op, &plain, 1);
  finish_operator (f, hardy_op, &hardy, 1);
}

static void
test_push_gives_the_context (Fixture *f)
{
  Tally tally = { 0 };
  WeftOperator *op =
      new_operator (f, &tally, (WeftOpDesc){ WEFT_WRITES (f->a), .context = { 99, -5 } });
  WeftContext shared = { WEFT_DEVICE_CPU_SHARED, WEFT_CURRENT_DEVICE };

  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_operator_push, op, (WeftContext){ 99, 0 }, 0, 0);
  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_operator_push, op, CPU_0, 0, 1 << 30);
  assert_succeeds (weft_operator_push, op, shared, 0, WEFT_OP_NONE);
  finish_operator (f, op, &tally, 1);
  g_assert_cmpint (tally.context.type, ==, WEFT_DEVICE_CPU_SHARED);
  g_assert_cmpint (tally.context.id, ==, 0);
}

typedef struct {
  guint n_runs;
  guint *n_runs_at_destroy;
} OwnCount;

static void
hand_over_count (gpointer data)
{
  OwnCount *count = data;

  *count->n_runs_at_destroy = count->n_runs;
}

static void
test_runs_share_copied_data (Fixture *f)
{
  guint n_runs = 0;
  OwnCount original = { .n_runs_at_destroy = &n_runs };
  WeftOperator *op = weft_operator_new (f->engine,
                                        &(WeftOpDesc){ .func = increment,
                                                       .data = &original,
                                                       .data_size = sizeof original,
                                                       .destroy = hand_over_count,
                                                       WEFT_WRITES (f->a) },
                                        NULL);

  push_runs (op, 10);
  weft_operator_delete (op);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (n_runs, ==, 10);
  g_assert_cmpuint (original.n_runs, ==, 0);
}

static void
test_outlives_the_engine (Fixture *f)
{
  Tally tally = { 0 };
  Fixture own = { .engine = engine_new_for (&(Case){ 0 }) };
  WeftOperator *op = new_operator (&own, &tally, (WeftOpDesc){ 0 });

  push_runs (op, 1);
  weft_engine_unref (own.engine);
  g_assert_cmpuint (tally.n_runs, ==, 1);
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_operator_push, op, CPU_0, 0, WEFT_OP_NONE);
  g_assert_cmpuint (latch_get (&tally.destroyed), ==, 0);
  weft_operator_delete (op);
  g_assert_cmpuint (latch_get (&tally.destroyed), ==, 1);
}

void
add_operator_tests (void)
{
  static const Case cases[] = {
    { "/operator/many-runs", .run = test_many_runs },
    { "/operator/never-pushed", .run = test_never_pushed },
    { "/operator/deleted-while-pending", test_deleted_while_pending, .needs = NEEDS_WORKERS },
    { "/operator/deleted-after-its-variable", .run = test_deleted_after_its_variable },
    { "/operator/runs-overlap", test_runs_overlap, .needs = NEEDS_WORKERS },
    { "/operator/error-does-not-stick", .run = test_error_does_not_stick },
    { "/operator/flags-add-up", .run = test_flags_add_up },
    { "/operator/push-gives-the-context", .run = test_push_gives_the_context },
    { "/operator/runs-share-copied-data", .run = test_runs_share_copied_data },
    { "/operator/outlives-the-engine", .run = test_outlives_the_engine },
  };

  ADD_CASES (cases);
}
