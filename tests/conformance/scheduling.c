/* SPDX-License-Identifier: Apache-2.0 */

/* Rules 5 and 6: which thread runs an operation, and when. */

#include "suite.h"

static void
test_runs_without_a_wait (Fixture *f)
{
  for (guint i = 0; i < 500; i++) {
    /* The pauses let the push meet workers that spin, that are falling asleep and that sleep. */
    g_usleep (i % 4 == 0 ? i : 0);
    Probe *probe = PUSH (f, WEFT_WRITES (f->a), .property = i % N_PROPERTIES);

    probe_await (probe);
    assert_ran (probe);
  }
}

static void
test_idle_worker_passes_a_busy_one (Fixture *f)
{
  guint count = 0;

  for (guint round = 0; round < 20; round++) {
    /* A burst of tiny work may make the second worker hold back; it must then join again. */
    push_increments (f->engine, f->a, &count, round * 100);

    Probe *busy = PUSH (f, WEFT_WRITES (f->a), .held = TRUE);
    Probe *other = PUSH (f, WEFT_WRITES (f->b));

    latch_await (&busy->started, 1);
    probe_await (other);
    probe_await (PUSH (f, WEFT_WRITES (f->c)));
    g_assert_false (probe_is_over (busy));
    probe_release (busy);
  }
  assert_succeeds (weft_engine_wait_all, f->engine);
}

static void
nap (Fixture *f, Probe *self)
{
  g_usleep (50);
}

/* A worker that takes several operations at once must give up those behind one that blocks. */
static void
test_nothing_is_stranded (Fixture *f)
{
  enum {
    STRIDE = 40,
    N_PROBES = (MANY_WORKERS - 1) * STRIDE
  };
  Probe *probes[N_PROBES];

  for (guint i = 0; i < N_PROBES; i++)
    probes[i] = PUSH (f, .held = i % STRIDE == STRIDE / 2, .body = i % 4 == 0 ? nap : NULL);
  for (guint i = 0; i < N_PROBES; i++)
    latch_await (probes[i]->script.held ? &probes[i]->started : &probes[i]->destroyed, 1);
  for (guint i = STRIDE / 2; i < N_PROBES; i += STRIDE) {
    g_assert_false (probe_is_over (probes[i]));
    probe_release (probes[i]);
  }
}

static void
push_child_and_await_it (Fixture *f, Probe *self)
{
  Probe *child = PUSH (f, .name = "child");

  probe_await (child);
  g_assert_false (probe_ran_here (child));
}

static void
test_idle_worker_takes_nested_push (Fixture *f)
{
  probe_await (PUSH (f, .body = push_child_and_await_it));
}

static void
test_completion_wakes_a_worker (Fixture *f)
{
  Probe *first = HOLD (f, WEFT_WRITES (f->a), .async = TRUE);
  Probe *second = PUSH (f, WEFT_READS (f->a));

  assert_pending (second);
  probe_release (first);
  probe_await (second);
}

static void
test_push_runs_nothing (Fixture *f)
{
  for (guint i = 0; i < 20 * N_PROPERTIES; i++) {
    WeftProperty property = i / 2 % N_PROPERTIES;
    gboolean may_run = property == WEFT_PROPERTY_ASYNC || property == WEFT_PROPERTY_DELETE_VAR;
    Probe *probe = PUSH (f, WEFT_WRITES (f->a), .property = property, .async = i % 2 == 1);

    probe_await (probe);
    g_assert_true (may_run || !probe_ran_here (probe));
  }
}

static void
test_full_backlog_runs_nothing (Fixture *f)
{
  Probe *probes[200];

  for (gsize i = 0; i < G_N_ELEMENTS (probes); i++)
    probes[i] = PUSH (f, WEFT_WRITES (f->a));
  assert_succeeds (weft_var_wait, f->a);
  for (gsize i = 0; i < G_N_ELEMENTS (probes); i++)
    g_assert_false (probes[i]->ran_inside_push);
}

static void
test_unready_async_is_queued (Fixture *f)
{
  Probe *reader = HOLD (f, WEFT_READS (f->a, f->b));
  Probe *async = PUSH (f, WEFT_WRITES (f->a), .property = WEFT_PROPERTY_ASYNC, .async = TRUE);
  Probe *freeing = PUSH (f, WEFT_WRITES (f->b), .property = WEFT_PROPERTY_DELETE_VAR);

  assert_pending (async);
  assert_pending (freeing);
  probe_release (reader);
  probe_await (async);
  probe_await (freeing);
}

static void
test_runs_on_the_pusher (Fixture *f)
{
  for (guint i = 0; i < 2 * N_PROPERTIES; i++) {
    weft_engine_set_bulk_size (f->engine, (int) i);

    Probe *probe = PUSH (f, WEFT_WRITES (f->a), .property = i / 2, .async = i % 2 == 1);

    assert_ran (probe);
    g_assert_true (probe_ran_here (probe));
    g_assert_cmpuint (weft_var_get_version (f->a), ==, i + 1);
    g_assert_cmpuint (tasks_survey_new ().n_threads, ==, 0);
  }
}

static void
test_push_awaits_completion (Fixture *f)
{
  Probe *probe = HOLD (f, WEFT_WRITES (f->a), .async = TRUE);

  assert_blocked (probe->pusher);
  probe_release (probe);
  assert_succeeds (call_finish, probe->pusher);
  assert_ran (probe);
}

static void
test_push_awaits_other_threads (Fixture *f)
{
  Probe *first = HOLD (f, WEFT_WRITES (f->a));
  Probe *second = LAUNCH (f, WEFT_WRITES (f->a));

  assert_blocked (second->pusher);
  probe_release (first);
  assert_succeeds (call_finish, second->pusher);
  assert_ran (second);
  g_assert_false (pthread_equal (first->thread, second->thread));
}

static void
push_ready_and_unready (Fixture *f, Probe *self)
{
  Probe **unready = self->script.data;
  Probe *ready = PUSH (f, WEFT_WRITES (f->b));

  assert_ran (ready);
  unready[0] = PUSH (f, WEFT_WRITES (f->a));
  unready[1] = PUSH (f, WEFT_READS (f->a), .async = TRUE);
  g_assert_false (probe_has_started (unready[0]) || probe_has_started (unready[1]));
}

static void
test_nested_push_is_queued (Fixture *f)
{
  Probe *unready[2] = { NULL };
  Probe *parent = PUSH (f, WEFT_WRITES (f->a), .body = push_ready_and_unready, .data = unready);

  assert_ran (unready[0]);
  assert_ran (unready[1]);
  assert_ran_in_order (parent, unready[0]);
  assert_ran_in_order (unready[0], unready[1]);
}

static void
test_start_runs_the_queue (Fixture *f)
{
  assert_succeeds (weft_engine_stop, f->engine);

  Probe *queued = PUSH (f, WEFT_WRITES (f->a));

  assert_pending (queued);
  assert_succeeds (weft_engine_start, f->engine);
  assert_ran (queued);
  g_assert_cmpuint (tasks_survey_new ().n_threads, ==, 0);
}

static void
test_errors_surface_at_waits (Fixture *f)
{
  Probe *failing = PUSH (f, WEFT_WRITES (f->a), .fails = 1);
  Probe *dependant = PUSH (f, WEFT_READS (f->a));

  assert_ran (failing);
  assert_skipped (dependant);
  assert_reports (1, weft_var_wait, f->a);
}

void
add_scheduling_tests (void)
{
  static const Case cases[] = {
    { "/rule-05/runs-without-a-wait", .run = test_runs_without_a_wait, .needs = NEEDS_WORKERS },
    { "/rule-05/idle-worker-passes-a-busy-one", test_idle_worker_passes_a_busy_one, NEEDS_WORKERS,
      .workers = 2 },
    { "/rule-05/nothing-is-stranded", test_nothing_is_stranded, NEEDS_WORKERS,
      .workers = MANY_WORKERS },
    { "/rule-05/idle-worker-takes-nested-push", test_idle_worker_takes_nested_push, NEEDS_WORKERS,
      .workers = 2 },
    { "/rule-05/completion-wakes-a-worker", test_completion_wakes_a_worker,
      .needs = NEEDS_WORKERS },
    { "/rule-05/push-runs-nothing", test_push_runs_nothing, .needs = NEEDS_WORKERS },
    { "/rule-05/full-backlog-runs-nothing", test_full_backlog_runs_nothing, NEEDS_WORKERS,
      .max_pending = 2 },
    { "/rule-05/unready-async-is-queued", test_unready_async_is_queued, .needs = NEEDS_WORKERS },
    { "/rule-06/runs-on-the-pusher", test_runs_on_the_pusher, .needs = NEEDS_BLOCKING_PUSH },
    { "/rule-06/push-awaits-completion", test_push_awaits_completion,
      .needs = NEEDS_BLOCKING_PUSH },
    { "/rule-06/push-awaits-other-threads", test_push_awaits_other_threads,
      .needs = NEEDS_BLOCKING_PUSH },
    { "/rule-06/nested-push-is-queued", test_nested_push_is_queued, .needs = NEEDS_BLOCKING_PUSH },
    { "/rule-06/start-runs-the-queue", test_start_runs_the_queue,
      .needs = NEEDS_BLOCKING_PUSH | NEEDS_STOP },
    { "/rule-06/errors-surface-at-waits", test_errors_surface_at_waits,
      .needs = NEEDS_BLOCKING_PUSH },
  };

  ADD_CASES (cases);
}
