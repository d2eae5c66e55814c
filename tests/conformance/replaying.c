/* SPDX-License-Identifier: Apache-2.0 */

/* A graph's push is that of its operations. */

#include "acts.h"
#include "suite.h"

#include <fenv.h>

#define N_FILLERS 200

/* Independent operations, so that an engine has something to divide among its workers. */
static void
add_fillers (Fixture *f, Act *act)
{
  WeftVar **vars = fixture_new_vars (f, N_FILLERS);

  for (guint i = 0; i < N_FILLERS; i++)
    ACT (f, act, WEFT_WRITES (vars[i]));
}

static void
note_version (Act *self, WeftRunContext *run)
{
  guint64 *version = self->data;

  *version = weft_var_get_version ((WeftVar *) (guintptr) *version);
}

static void
test_versions (Fixture *f)
{
  guint64 seen = (guintptr) f->a;
  Act writer = { 0 }, reader = { .body = note_version, .data = &seen };

  begin_capture (f);
  for (guint i = 0; i < 100; i++) {
    ACT (f, &writer, WEFT_WRITES (f->a, f->a));
    if (i == 49)
      ACT (f, &reader, WEFT_READS (f->a), WEFT_WRITES (f->b));
  }
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
  assert_succeeds (weft_var_wait, f->a);
  g_assert_cmpuint (seen, ==, 100 * N_WARM_UPS + 50);
  g_assert_cmpuint (weft_var_get_version (f->a), ==, 100 * (guint64) (N_WARM_UPS + 1));
  assert_succeeds (weft_engine_wait_all, f->engine);
}

static void
test_failure (Fixture *f)
{
  Act failing = { .fails = 7 }, dependent = { 0 }, unrelated = { 0 }, never_skipped = { 0 };

  begin_capture (f);
  ACT (f, &failing, WEFT_WRITES (f->a), .name = "culprit");
  ACT (f, &dependent, WEFT_WRITES (f->a));
  ACT (f, &dependent, WEFT_READS (f->a), WEFT_WRITES (f->b));
  ACT (f, &never_skipped, WEFT_READS (f->b), .flags = WEFT_OP_NO_SKIP);
  ACT (f, &unrelated, WEFT_WRITES (f->c));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
  assert_succeeds (weft_graph_push, graph, NULL, 0);
  assert_outcome (TEST_ERROR, 7, "culprit", weft_var_wait, f->b);
  assert_succeeds (weft_graph_push, graph, NULL, 0);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (failing.n_runs, ==, N_WARM_UPS + 2);
  g_assert_cmpuint (dependent.n_runs, ==, 2 * (guint64) (N_WARM_UPS + 1));
  g_assert_cmpuint (never_skipped.n_runs, ==, N_WARM_UPS + 3);
  g_assert_cmpuint (unrelated.n_runs, ==, N_WARM_UPS + 3);
}

/* The second has the longer path behind it, which an engine may prefer. */
static void
test_earliest_failure (Fixture *f)
{
  Act first = { .fails = 1 }, second = { .fails = 2 }, rest = { 0 };

  begin_capture (f);
  ACT (f, &first, WEFT_WRITES (f->a));
  ACT (f, &second, WEFT_WRITES (f->b));
  ACT (f, &rest, WEFT_WRITES (f->b));
  g_autoptr (WeftGraph) graph = end_capture (f);

  for (guint i = 0; i < N_WARM_UPS; i++) {
    play (graph);
    assert_reports (1, weft_engine_wait_all, f->engine);
  }
}

static void
test_late_input (Fixture *f)
{
  Act dependent = { 0 }, independent = { 0 };

  begin_capture (f);
  ACT (f, &dependent, WEFT_READS (f->a), WEFT_WRITES (f->b));
  for (guint i = 0; i < N_FILLERS; i++)
    ACT (f, &dependent, WEFT_WRITES (f->b));
  ACT (f, &independent, WEFT_WRITES (f->c));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);
  Probe *input = HOLD (f, WEFT_WRITES (f->a), .async = TRUE);

  play (graph);
  play (graph);
  play (graph);
  latch_await (&independent.started, 3);
  assert_succeeds (weft_var_wait, f->c);
  g_assert_cmpuint (latch_get (&dependent.started), ==, 0);
  probe_release (input);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (latch_get (&dependent.started), ==, 3 * (guint64) (N_FILLERS + 1));
}

static void
test_blocked_operation (Fixture *f)
{
  Act blocked = { .blocks = TRUE }, dependent = { 0 }, independent = { 0 };

  begin_capture (f);
  add_fillers (f, &independent);
  ACT (f, &blocked, WEFT_WRITES (f->a));
  ACT (f, &dependent, WEFT_WRITES (f->a));
  add_fillers (f, &independent);
  ACT (f, &independent, WEFT_WRITES (f->b));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
  play (graph);
  latch_await (&independent.started, 2 * (2 * N_FILLERS + 1));
  assert_succeeds (weft_var_wait, f->b);
  probe_await (PUSH (f, WEFT_WRITES (f->b)));
  g_assert_cmpuint (latch_get (&dependent.started), ==, 0);
  latch_raise (&blocked.released);
  assert_succeeds (weft_engine_wait_all, f->engine);
}

static void
test_other_context (Fixture *f)
{
  Act blocked = { .blocks = TRUE }, elsewhere = { 0 };

  begin_capture (f);
  ACT (f, &blocked, WEFT_WRITES (f->a));
  push_described (f, act_describe_async (&elsewhere, (WeftOpDesc){ .context = choose_cpu (1) }));
  ACT (f, &elsewhere, WEFT_WRITES (f->b), .property = WEFT_PROPERTY_CPU_PRIORITIZED);
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
  latch_await (&elsewhere.started, 2);
  latch_raise (&blocked.released);
  assert_succeeds (weft_engine_wait_all, f->engine);
}

static void
wait_for_var (Act *self, WeftRunContext *run)
{
  assert_succeeds (weft_var_wait, self->data);
}

static void
wait_for_itself (Act *self, WeftRunContext *run)
{
  assert_fails (WEFT_ERROR_WOULD_DEADLOCK, weft_var_wait, self->data);
}

/* With one worker, the waiter has to find the write that comes later in its own graph. */
static void
test_operation_waits (Fixture *f)
{
  Act waiter = { .body = wait_for_var, .data = f->b }, writer = { 0 };
  Act deadlocked = { .body = wait_for_itself, .data = f->a };

  begin_capture (f);
  ACT (f, &waiter, WEFT_WRITES (f->a));
  ACT (f, &deadlocked, WEFT_WRITES (f->a));
  ACT (f, &writer, WEFT_WRITES (f->b));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  for (guint i = 0; i < 10; i++) {
    play (graph);
    assert_succeeds (weft_engine_wait_all, f->engine);
  }
  g_assert_cmpuint (latch_get (&deadlocked.started), ==, 10);
}

static void
push_child (Act *self, WeftRunContext *run)
{
  Probe *child = self->data;

  probe_push (child);
}

static void
expect_no_args (Fixture *f, Probe *self)
{
  g_assert_null (weft_run_context_get_args (self->run));
  g_assert_cmpuint (weft_run_context_get_args_size (self->run), ==, 0);
  g_usleep (1000);
}

static void
test_operation_pushes (Fixture *f)
{
  Act parent = { .body = push_child,
                 .data = PROBE (f, WEFT_WRITES (f->b), .body = expect_no_args) };

  begin_capture (f);
  ACT (f, &parent, WEFT_WRITES (f->a));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
  assert_succeeds (weft_engine_wait_all, f->engine);
  assert_ran (parent.data);
}

static void
note_rank (Act *self, WeftRunContext *run)
{
  static guint n_started;

  *(guint *) self->data = g_atomic_int_add (&n_started, 1);
}

static void
test_priorities (Fixture *f)
{
  const int priorities[] = { -1, 0, 2, 1 };
  guint ranks[G_N_ELEMENTS (priorities)];
  Act acts[G_N_ELEMENTS (priorities)];

  begin_capture (f);
  for (gsize i = 0; i < G_N_ELEMENTS (priorities); i++) {
    acts[i] = (Act){ .body = note_rank, .data = &ranks[i] };
    ACT (f, &acts[i], .priority = priorities[i]);
  }
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);
  Probe *gate = HOLD (f, WEFT_WRITES (f->a));

  play (graph);
  probe_release (gate);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (ranks[2], <, ranks[3]);
  g_assert_cmpuint (ranks[3], <, ranks[1]);
  g_assert_cmpuint (ranks[1], <, ranks[0]);
}

static void
expect_cancelled (Act *self, WeftRunContext *run)
{
  g_assert_true (weft_run_context_is_cancelled (run));
}

static void
check_cancelling (Fixture *f, guint32 group, guint32 other_group)
{
  Act running = { .blocks = TRUE, .body = expect_cancelled }, pending = { 0 }, other = { 0 };

  begin_capture (f);
  ACT (f, &running, WEFT_WRITES (f->a), .group = group);
  for (guint i = 0; i < N_FILLERS; i++)
    ACT (f, &pending, WEFT_WRITES (f->a), .group = group);
  ACT (f, &other, WEFT_WRITES (f->b), .group = other_group);
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
  latch_await (&running.started, 1);
  if (group != 0)
    assert_succeeds (weft_engine_cancel_group, f->engine, group);
  else
    assert_succeeds (weft_engine_cancel_all, f->engine);
  latch_raise (&running.released);
  assert_fails (WEFT_ERROR_CANCELLED, weft_engine_wait_all, f->engine);
  g_assert_cmpuint (latch_get (&pending.started), ==, 0);
  if (other_group != group)
    g_assert_cmpuint (latch_get (&other.started), ==, 1);

  assert_succeeds (weft_graph_push, graph, NULL, 0);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (pending.n_runs, ==, (guint64) N_FILLERS * (N_WARM_UPS + 1));
}

static void
test_cancelling (Fixture *f)
{
  check_cancelling (f, 0, 0);
  check_cancelling (f, 5, 5);
  check_cancelling (f, 5, 6);
}

static void
expect_upward_and_change (Act *self, WeftRunContext *run)
{
  g_assert_cmpint (fegetround (), ==, FE_UPWARD);
  fesetround (FE_DOWNWARD);
}

static void
test_float_modes (Fixture *f)
{
  Act act = { .body = expect_upward_and_change };

  begin_capture (f);
  ACT (f, &act, WEFT_WRITES (f->a));
  ACT (f, &act, WEFT_WRITES (f->a));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  fesetround (FE_UPWARD);
  play (graph);
  fesetround (FE_TONEAREST);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpint (fegetround (), ==, FE_TONEAREST);
  g_assert_cmpuint (latch_get (&act.started), ==, 2);
}

static void
test_pending_limit (Fixture *f)
{
  Act blocked = { .blocks = TRUE }, rest = { 0 };

  begin_capture (f);
  ACT (f, &blocked, WEFT_WRITES (f->a), .flags = WEFT_OP_NO_WAIT);
  for (guint i = 0; i < 9; i++)
    ACT (f, &rest, WEFT_WRITES (f->a));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);
  guint n_admitted = 0;

  while (n_admitted < 100 && weft_graph_push (graph, "", 1, NULL))
    n_admitted++;
  assert_fails (WEFT_ERROR_WOULD_BLOCK, weft_graph_push, graph, "", 1);
  g_assert_cmpuint (n_admitted, ==, 4);
  latch_raise (&blocked.released);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (latch_get (&rest.started), ==, 9 * (guint64) n_admitted);
}

void
add_replay_tests (void)
{
  static const Case cases[] = {
    { "/rule-22/versions", .run = test_versions },
    { "/rule-22/failure", .run = test_failure },
    { "/rule-22/earliest-failure", .run = test_earliest_failure },
    { "/rule-22/late-input", test_late_input, NEEDS_WORKERS, .workers = 1 },
    { "/rule-22/blocked-operation", test_blocked_operation, NEEDS_WORKERS, .workers = 2 },
    { "/rule-22/other-context", test_other_context, .needs = NEEDS_WORKERS },
    { "/rule-22/operation-waits", test_operation_waits, .workers = 1 },
    { "/rule-22/operation-pushes", .run = test_operation_pushes },
    { "/rule-22/priorities", test_priorities, NEEDS_WORKERS, .workers = 1 },
    { "/rule-22/cancelling", test_cancelling, NEEDS_WORKERS | NEEDS_CANCEL, .workers = 1 },
    { "/rule-22/float-modes", .run = test_float_modes },
    { "/rule-22/pending-limit", test_pending_limit, NEEDS_WORKERS | NEEDS_TIME_LIMITS,
      .max_pending = 40 },
  };

  ADD_CASES (cases);
}
