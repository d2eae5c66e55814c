/* SPDX-License-Identifier: Apache-2.0 */

/* Counters, stall reports and WEFT_DEBUG=checks, under the engine that MXNET_ENGINE_TYPE names. */

#include "harness/harness.h"

#include <string.h>
#include <unistd.h>

#define N_COUNTERS (WEFT_COUNTER_PENDING + 1)

static void
check_counters (Fixture *f, const guint64 expected[N_COUNTERS])
{
  guint64 counters[N_COUNTERS + 1] = { [N_COUNTERS] = 1 };

  assert_succeeds (weft_engine_get_counters, f->engine, counters, G_N_ELEMENTS (counters));
  for (guint i = 0; i < N_COUNTERS; i++)
    g_assert_cmpuint (counters[i], ==, expected[i]);
  g_assert_cmpuint (counters[N_COUNTERS], ==, 0);
}

static void
test_counters (Fixture *f)
{
  guint count = 0;

  check_counters (f, (guint64[]){ 0, 0, 0, 0, 0 });
  push_increments (f->engine, f->a, &count, 1000);
  assert_succeeds (weft_var_wait, f->a);
  check_counters (f, (guint64[]){ 1000, 1000, 0, 0, 0 });

  Probe *held = HOLD (f, WEFT_WRITES (f->d));
  PUSH (f, WEFT_WRITES (f->a), .fails = 1);
  PUSH (f, WEFT_READS (f->a), WEFT_WRITES (f->b));
  PUSH (f, WEFT_WRITES (f->b), .async = TRUE);
  PUSH (f, WEFT_WRITES (f->b), .flags = WEFT_OP_NO_SKIP);
  assert_reports (1, weft_var_wait, f->b);
  check_counters (f, (guint64[]){ 1005, 1004, 1, 2, 1 });

  probe_release (held);
  assert_succeeds (weft_engine_wait_all, f->engine);
  check_counters (f, (guint64[]){ 1005, 1005, 1, 2, 0 });
}

static void
test_counters_after_notice (Fixture *f)
{
  assert_succeeds (weft_engine_stop, f->engine);
  PUSH (f, WEFT_WRITES (f->a));
  PUSH (f, WEFT_WRITES (f->a));
  check_counters (f, (guint64[]){ 2, 0, 0, 0, 2 });

  weft_engine_notify_shutdown (f->engine, NULL);
  assert_succeeds (weft_engine_shutdown, f->engine);
  check_counters (f, (guint64[]){ 2, 2, 0, 2, 0 });
}

static void
test_other_engine (Fixture *f)
{
  guint64 counter;

  weft_var_set_name (f->a, "ignored");
  assert_fails (WEFT_ERROR_NOT_SUPPORTED, weft_engine_get_counters, f->engine, &counter, 1);
  assert_fails (WEFT_ERROR_NOT_SUPPORTED, weft_engine_describe_pending, f->engine);
}

/* Other threads take a moment to get where they will stay. The harness bounds the wait. */
static char *
await_description (Fixture *f, const char *pattern)
{
  for (;;) {
    g_autofree char *text = weft_engine_describe_pending (f->engine, NULL);

    g_assert_true (g_utf8_validate (text, -1, NULL));
    if (g_pattern_match_simple (pattern, text))
      return g_steal_pointer (&text);
    g_thread_yield ();
  }
}

static void
assert_described (Fixture *f, const char *pattern)
{
  g_test_message ("Expecting %s", pattern);
  g_free (await_description (f, pattern));
}

static void
test_nothing_pending (Fixture *f)
{
  PUSH (f, WEFT_WRITES (f->a), .name = "over");
  assert_succeeds (weft_engine_wait_all, f->engine);

  g_autofree char *text = weft_engine_describe_pending (f->engine, NULL);
  g_assert_true (g_str_has_suffix (text, " has 0 pending operations.\n"));
}

static void
test_who_waits (Fixture *f)
{
  weft_var_set_name (f->a, "first name");
  weft_var_set_name (f->a, "wei\"ghts\n\xff");
  Probe *running = HOLD (f, WEFT_WRITES (f->a), .name = "load\x1b");
  Probe *download = HOLD (f, WEFT_WRITES (f->b), .name = "download", .async = TRUE);

  LAUNCH (f, WEFT_READS (f->a), WEFT_WRITES (f->b), .name = "train");
  assert_described (f, "*Waiting for others:\n  \"train\" (operation 3) on cpu(0), waits for "
                       "\"download\" (operation 2) on #* and \"load\\u001b\" (operation 1) on "
                       "wei\\\"ghts\\u000a\xef\xbf\xbd#*");
  assert_described (f, "*Running:\n  \"load\\u001b\" (operation 1) on cpu(0), for ?* ms\n*");
  assert_described (f, "*Completions outstanding:\n  \"download\" (operation 2) on cpu(0), for*");

  call_start (f, do_wait_var, f->b);
  call_start (f, do_wait_all, NULL);
  assert_described (f, "*Threads in a wait:*waits for \"train\" (operation 3) on #*");
  g_autofree char *text = await_description (f, "*Threads in a wait:*waits for everything*");
  g_assert_null (strstr (text, "Cycle"));

  probe_release (running);
  probe_release (download);
}

/* Gives the id of the one thread that is in a wait. */
static int
await_waiter (Fixture *f)
{
  g_autofree char *text = await_description (f, "*Threads in a wait:*");

  return (int) g_ascii_strtoll (strstr (text, "  thread ") + strlen ("  thread "), NULL, 10);
}

static void
test_holds_up_thread (Fixture *f)
{
  Probe *download = HOLD (f, WEFT_WRITES (f->a), .async = TRUE);

  call_start (f, do_wait_var, f->a);

  int thread = await_waiter (f);
  while (!weft_engine_holds_up_thread (f->engine, thread))
    g_thread_yield ();
  g_assert_false (weft_engine_holds_up_thread (f->engine, gettid ()));
  probe_release (download);
  assert_succeeds (weft_var_wait, f->a);
  g_assert_false (weft_engine_holds_up_thread (f->engine, thread));
}

static void
test_ready_holds_up_no_thread (Fixture *f)
{
  assert_succeeds (weft_engine_stop, f->engine);
  PUSH (f, WEFT_WRITES (f->a));
  call_start (f, do_wait_var, f->a);
  g_assert_false (weft_engine_holds_up_thread (f->engine, await_waiter (f)));
  assert_succeeds (weft_engine_start, f->engine);
}

static void
test_duration_grows (Fixture *f)
{
  gint64 before = g_get_monotonic_time ();
  Probe *running = HOLD (f, .name = "slow");
  g_autofree char *text = await_description (f, "*, for ???* ms\n*");
  gint64 reported = g_ascii_strtoll (strstr (text, ", for ") + strlen (", for "), NULL, 10);

  /* The start is read from a coarse clock. */
  g_assert_cmpint (reported, <=, (g_get_monotonic_time () - before) / 1000 + 50);
  probe_release (running);
}

static void
await_release (Fixture *f, Probe *self)
{
  latch_await (self->script.data, 1);
}

static void
test_stuck_in_destroy (Fixture *f)
{
  static Latch released;

  LAUNCH (f, .name = "free", .on_destroy = await_release, .data = &released);
  assert_described (f, "*In their destroy:\n  \"free\" (operation 1)*");
  latch_raise (&released);
}

static void
test_ready_while_stopped (Fixture *f)
{
  assert_succeeds (weft_engine_stop, f->engine);
  for (guint i = 0; i < 25; i++)
    PUSH (f, WEFT_READS (f->a));
  assert_described (f, "*25 pending operations.\nReady, *  operation 20 on cpu(0)\n  and 5 more\n");
}

static void
wait_until_shutdown (Fixture *f, Probe *self)
{
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_var_wait, self->script.data);
}

static void
test_cycle (Fixture *f)
{
  weft_var_set_name (f->a, "a");
  weft_var_set_name (f->b, "b");
  Probe *left = HOLD (f, WEFT_WRITES (f->a), .name = "left", .after_release = wait_until_shutdown,
                      .data = f->b);
  Probe *right = HOLD (f, WEFT_WRITES (f->b), .name = "right", .after_release = wait_until_shutdown,
                       .data = f->a);

  probe_release (left);
  probe_release (right);
  assert_described (f, "*\nCycle: \"left\" (operation 1) waits for \"right\" (operation 2) on b#*, "
                       "which waits for \"left\" (operation 1) on a#*");
  weft_engine_notify_shutdown (f->engine, NULL);
}

static gboolean
describe_or_push (Fixture *f, gpointer n_threads, GError **error)
{
  guint64 counters[N_COUNTERS];

  if (g_atomic_int_add ((int *) n_threads, 1) == 0) {
    for (guint i = 0; i < 100; i++) {
      g_free (weft_engine_describe_pending (f->engine, NULL));
      assert_succeeds (weft_engine_get_counters, f->engine, counters, N_COUNTERS);
    }
    return TRUE;
  }

  for (guint i = 0; i < 300; i++) {
    g_autoptr (WeftVar) var = weft_var_new (f->engine);

    weft_var_set_name (var, "passing");
    PUSH (f, WEFT_WRITES (var), WEFT_READS (f->a), .name = "make", .async = i % 3 == 0);
    PUSH (f, WEFT_WRITES (f->a), WEFT_READS (var));
  }
  return weft_var_wait (f->a, error);
}

static void
test_beside_work (Fixture *f)
{
  int n_threads = 0;

  call_together (f, 3, describe_or_push, &n_threads);
  assert_succeeds (weft_engine_wait_all, f->engine);
  check_counters (f, (guint64[]){ 1200, 1200, 0, 0, 0 });
}

static WeftEngine *
new_checking_engine (void)
{
  g_autoptr (WeftSettings) settings = weft_settings_new ();

  assert_fails_saying (WEFT_ERROR_INVALID_SETTING, "\"checks\"", weft_settings_set, settings,
                       "WEFT_DEBUG", "all");
  assert_succeeds (weft_settings_set, settings, "WEFT_DEBUG", "Checks");
  return weft_engine_new_full (NULL, settings, NULL);
}

static void
finish_and_keep (WeftRunContext *run, WeftCompletion *done, gpointer kept)
{
  *(WeftCompletion **) kept = done;
  weft_completion_finish (done, NULL);
}

static void
test_finished_twice (Fixture *f)
{
  g_autoptr (WeftEngine) engine = new_checking_engine ();
  g_autoptr (WeftVar) var = weft_var_new (engine);
  WeftCompletion *done;
  guint count = 0;

  assert_succeeds (weft_engine_push, engine,
                   &(WeftOpDesc){ .async_func = finish_and_keep, .data = &done, .name = "fetch" });
  assert_succeeds (weft_engine_wait_all, engine);
  push_increments (engine, var, &count, 5000);

  g_test_expect_message ("Weft", G_LOG_LEVEL_CRITICAL, "*\"fetch\" was finished twice");
  weft_completion_finish (done, g_error_new_literal (TEST_ERROR, 1, "late"));
  g_test_assert_expected_messages ();
  assert_succeeds (weft_engine_wait_all, engine);
  g_assert_cmpuint (count, ==, 5000);
}

static void
test_released_twice (Fixture *f)
{
  g_autoptr (WeftEngine) engine = new_checking_engine ();
  g_autoptr (WeftVar) var = weft_var_new (engine);

  weft_var_set_name (var, "image");
  WeftLease *first = acquire (var, WEFT_ACQUIRE_WRITE);
  weft_lease_release (first);

  /* Without the checks this one would get the first one's memory, and be released in its place. */
  WeftLease *second = acquire (var, WEFT_ACQUIRE_WRITE);
  g_test_expect_message ("Weft", G_LOG_LEVEL_CRITICAL, "*lease on \"image\" was released twice");
  weft_lease_release (first);
  g_test_assert_expected_messages ();
  g_assert_cmpuint (weft_var_get_version (var), ==, 1);

  weft_lease_release (second);
  g_assert_cmpuint (weft_var_get_version (var), ==, 2);
}

static void
test_released_twice_after_the_engine (Fixture *f)
{
  WeftEngine *engine = new_checking_engine ();
  WeftVar *var = weft_var_new (engine);
  WeftLease *lease = acquire (var, WEFT_ACQUIRE_READ);

  weft_lease_release (lease);
  weft_var_drop (var);
  weft_engine_unref (engine);

  g_test_expect_message ("Weft", G_LOG_LEVEL_CRITICAL, "*with no name was released twice");
  weft_lease_release (lease);
  g_test_assert_expected_messages ();
}

static void
test_deleted_variable (Fixture *f)
{
  g_autoptr (WeftEngine) engine = new_checking_engine ();
  WeftVar *gone = weft_var_new (engine);

  weft_var_set_name (gone, "bias");
  weft_var_drop (gone);
  for (guint i = 0; i < 2000; i++) {
    g_autoptr (WeftVar) other = weft_var_new (engine);
    g_assert_true (other != gone);
  }

  assert_fails_saying (WEFT_ERROR_INVALID_ARGUMENT, "step: reads[0], \"bias\", has been deleted",
                       weft_engine_push, engine,
                       &(WeftOpDesc){ .func = increment, .name = "step", WEFT_READS (gone) });
  assert_fails_saying (WEFT_ERROR_INVALID_ARGUMENT, "\"bias\"", weft_var_wait, gone);

  g_test_expect_message ("Weft", G_LOG_LEVEL_CRITICAL, "weft_var_get_version: *\"bias\"*");
  weft_var_get_version (gone);
  g_test_expect_message ("Weft", G_LOG_LEVEL_CRITICAL, "weft_var_delete: *\"bias\"*");
  weft_var_drop (gone);
  g_test_assert_expected_messages ();
}

int
main (int argc, char **argv)
{
  static const Case cases[] = {
    { "/counters/outcomes", .run = test_counters },
    { "/counters/after-notice", .run = test_counters_after_notice },
    { "/counters/other-engine", test_other_engine, .engine = "BareStandIn" },
    { "/pending/nothing", .run = test_nothing_pending },
    { "/pending/who-waits", .run = test_who_waits },
    { "/pending/holds-up-thread", test_holds_up_thread, .needs = NEEDS_WORKERS },
    { "/pending/ready-holds-up-no-thread", .run = test_ready_holds_up_no_thread },
    { "/pending/duration-grows", .run = test_duration_grows },
    { "/pending/stuck-in-destroy", .run = test_stuck_in_destroy },
    { "/pending/ready-while-stopped", .run = test_ready_while_stopped },
    { "/pending/cycle", .run = test_cycle },
    { "/pending/beside-work", .run = test_beside_work },
    { "/checks/finished-twice", .run = test_finished_twice },
    { "/checks/released-twice", .run = test_released_twice },
    { "/checks/released-twice-after-the-engine", .run = test_released_twice_after_the_engine },
    { "/checks/deleted-variable", .run = test_deleted_variable },
  };

  harness_init (&argc, &argv);
  ADD_CASES (cases);
  return g_test_run ();
}
