/* SPDX-License-Identifier: Apache-2.0 */

/* Rule 10: how a failure spreads. */

#include "suite.h"

static void
test_marks_writes_only (Fixture *f)
{
  for (int async = FALSE; async <= TRUE; async++) {
    PUSH (f, WEFT_READS (f->c), WEFT_WRITES (f->a, f->b), .fails = 1, .async = async);

    Probe *reader = PUSH (f, WEFT_READS (f->a), .async = async);
    Probe *writer = PUSH (f, WEFT_WRITES (f->b));
    Probe *on_its_input = PUSH (f, WEFT_WRITES (f->c));
    Probe *unrelated = PUSH (f, WEFT_WRITES (f->d));

    assert_succeeds (weft_var_wait, f->c);
    assert_succeeds (weft_var_wait, f->d);
    assert_reports (1, weft_engine_wait_all, f->engine);
    assert_skipped (reader);
    assert_skipped (writer);
    assert_ran (on_its_input);
    assert_ran (unrelated);
  }
}

static void
test_skipped_marks_its_writes (Fixture *f)
{
  PUSH (f, WEFT_WRITES (f->a), .fails = 1);
  PUSH (f, WEFT_READS (f->a, f->d), WEFT_WRITES (f->b));

  Probe *second_hand = PUSH (f, WEFT_READS (f->b), WEFT_WRITES (f->c));
  Probe *on_its_input = PUSH (f, WEFT_WRITES (f->d));

  assert_succeeds (weft_var_wait, f->d);
  assert_reports (1, weft_var_wait, f->c);
  assert_skipped (second_hand);
  assert_ran (on_its_input);
}

static void
test_marks_reach_queued_work (Fixture *f)
{
  Probe *failing = HOLD (f, WEFT_WRITES (f->a), .fails = 1);
  Probe *queued = PUSH (f, WEFT_READS (f->a), WEFT_WRITES (f->b));

  probe_release (failing);
  assert_reports (1, weft_var_wait, f->b);
  assert_skipped (queued);
}

static void
test_earlier_reader_is_spared (Fixture *f)
{
  Probe *gate = HOLD (f, WEFT_WRITES (f->b));
  Probe *reader = PUSH (f, WEFT_READS (f->a, f->b));

  PUSH (f, WEFT_WRITES (f->a), .fails = 1);
  probe_release (gate);
  assert_reports (1, weft_engine_wait_all, f->engine);
  assert_ran (reader);
}

static void
test_properties (Fixture *f)
{
  for (guint i = 0; i < 2 * N_PROPERTIES; i++) {
    WeftProperty property = i / 2;
    WeftOpFlags flags = i % 2 == 1 ? WEFT_OP_NO_SKIP : WEFT_OP_PROFILE;
    gboolean runs = flags == WEFT_OP_NO_SKIP || property == WEFT_PROPERTY_NO_SKIP ||
                    property == WEFT_PROPERTY_DELETE_VAR;

    PUSH (f, WEFT_WRITES (f->a), .fails = 1);

    Probe *probe =
        PUSH (f, WEFT_READS (f->a), WEFT_WRITES (f->b), .property = property, .flags = flags);

    assert_reports (1, weft_var_wait, f->b);
    g_assert_cmpint (probe_has_started (probe), ==, runs);
    g_assert_cmpint (probe->inherited, ==, runs ? 1 : 0);
  }
}

static void
test_never_skipped_passes_marks_on (Fixture *f)
{
  PUSH (f, WEFT_WRITES (f->a), .fails = 1);
  PUSH (f, WEFT_WRITES (f->a, f->b), .flags = WEFT_OP_NO_SKIP, .async = TRUE);

  Probe *after_a = PUSH (f, WEFT_READS (f->a));
  Probe *after_b = PUSH (f, WEFT_READS (f->b));

  assert_reports (1, weft_engine_wait_all, f->engine);
  assert_skipped (after_a);
  assert_skipped (after_b);
  assert_fails (WEFT_ERROR_STALE, weft_var_wait, f->b);
}

static void
test_never_skipped_adds_its_failure (Fixture *f)
{
  PUSH (f, WEFT_WRITES (f->a), .fails = 1);
  PUSH (f, WEFT_READS (f->a), WEFT_WRITES (f->b), .flags = WEFT_OP_NO_SKIP, .fails = 2);
  assert_reports (1, weft_var_wait, f->b);
  assert_reports (2, weft_var_wait, f->b);
  assert_fails (WEFT_ERROR_STALE, weft_var_wait, f->b);
}

static void
test_inherits_the_earliest (Fixture *f)
{
  Probe *clean = PUSH (f, WEFT_READS (f->a), .flags = WEFT_OP_NO_SKIP);

  PUSH (f, WEFT_WRITES (f->b), .fails = 1);
  PUSH (f, WEFT_WRITES (f->a), .fails = 2);
  PUSH (f, WEFT_WRITES (f->c), .fails = 3);

  Probe *of_all = PUSH (f, WEFT_READS (f->a, f->b, f->c), .flags = WEFT_OP_NO_SKIP);

  assert_reports (1, weft_var_wait, f->b);

  Probe *of_the_rest = PUSH (f, WEFT_READS (f->c, f->b, f->a), .flags = WEFT_OP_NO_SKIP);

  assert_reports (2, weft_engine_wait_all, f->engine);

  Probe *of_none = PUSH (f, WEFT_READS (f->a, f->b, f->c), .flags = WEFT_OP_NO_SKIP);

  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpint (clean->inherited, ==, 0);
  g_assert_cmpint (of_all->inherited, ==, 1);
  g_assert_cmpint (of_the_rest->inherited, ==, 2);
  g_assert_cmpint (of_none->inherited, ==, 0);
}

static void
test_deletion_always_runs (Fixture *f)
{
  PUSH (f, WEFT_WRITES (f->a), .fails = 1);

  Probe *cleanup = probe_delete_var (PROBE (f, WEFT_WRITES (f->b)), &f->a);

  assert_reports (1, weft_var_wait, f->b);
  assert_ran (cleanup);
  g_assert_cmpint (cleanup->inherited, ==, 1);
}

static void
test_new_variable_is_clean (Fixture *f)
{
  for (guint i = 0; i < 50; i++) {
    g_autoptr (WeftVar) var = weft_var_new (f->engine);

    g_assert_cmpuint (weft_var_get_version (var), ==, 0);
    assert_succeeds (weft_var_wait, var);
    PUSH (f, WEFT_WRITES (var), .fails = 1);
    assert_reports (1, weft_var_wait, var);
  }
}

void
add_mark_tests (void)
{
  static const Case cases[] = {
    { "/rule-10/marks-writes-only", .run = test_marks_writes_only },
    { "/rule-10/skipped-marks-its-writes", .run = test_skipped_marks_its_writes },
    { "/rule-10/marks-reach-queued-work", test_marks_reach_queued_work, .needs = NEEDS_WORKERS },
    { "/rule-10/earlier-reader-is-spared", test_earlier_reader_is_spared, .needs = NEEDS_WORKERS },
    { "/rule-10/properties", .run = test_properties },
    { "/rule-10/never-skipped-passes-marks-on", .run = test_never_skipped_passes_marks_on },
    { "/rule-10/never-skipped-adds-its-failure", .run = test_never_skipped_adds_its_failure },
    { "/rule-10/inherits-the-earliest", .run = test_inherits_the_earliest },
    { "/rule-10/deletion-always-runs", .run = test_deletion_always_runs },
    { "/rule-10/new-variable-is-clean", .run = test_new_variable_is_clean },
  };

  ADD_CASES (cases);
}
