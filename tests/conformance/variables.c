/* SPDX-License-Identifier: Apache-2.0 */

/* Deleting variables, and tidying lists of them. */

#include "suite.h"

#define LIST_LENGTH 50000

static void
test_cleanup_is_a_last_write (Fixture *f)
{
  Probe *writer = PUSH (f, WEFT_WRITES (f->a));
  Probe *reader = HOLD (f, WEFT_READS (f->a));
  Probe *cleanup = probe_delete_var (PROBE (f, .context = { WEFT_DEVICE_CPU_PINNED, 0 }), &f->a);

  assert_pending (cleanup);
  probe_release (reader);
  probe_await (cleanup);
  assert_ran_in_order (writer, cleanup);
  assert_ran_in_order (reader, cleanup);
  g_assert_cmpint (cleanup->context.type, ==, WEFT_DEVICE_CPU_PINNED);
}

static void
test_pending_work_goes_on (Fixture *f)
{
  guint count = 0;

  push_increments (f->engine, f->a, &count, 1000);
  g_clear_pointer (&f->a, weft_var_drop);

  /* These would get the variable's memory if it were freed too soon. */
  WeftVar **fresh = fixture_new_vars (f, 100);

  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (count, ==, 1000);
  for (guint i = 0; i < 100; i++)
    g_assert_cmpuint (weft_var_get_version (fresh[i]), ==, 0);
}

static void
test_cleanup_keeps_its_lists (Fixture *f)
{
  Probe *writer = PUSH (f, WEFT_WRITES (f->b));
  Probe *cleanup = probe_delete_var (
      PROBE (f, WEFT_READS (f->b, f->a), WEFT_WRITES (f->a, f->c), .async = TRUE), &f->a);

  assert_succeeds (weft_var_wait, f->c);
  assert_ran_in_order (writer, cleanup);
  g_assert_cmpuint (weft_var_get_version (f->b), ==, 1);
  g_assert_cmpuint (weft_var_get_version (f->c), ==, 1);
}

static void
double_it (gpointer counter)
{
  **(guint **) counter *= 2;
}

static void
test_cleanup_needs_no_function (Fixture *f)
{
  guint count = 0;

  push_increments (f->engine, f->a, &count, 100);
  weft_var_delete (g_steal_pointer (&f->a), &(WeftOpDesc){ .data = &(guint *){ &count },
                                                           .data_size = sizeof (guint *),
                                                           .destroy = double_it });
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (count, ==, 200);
}

static void
test_cleanup_fails (Fixture *f)
{
  probe_delete_var (PROBE (f, .fails = 1, .name = "release"), &f->a);
  assert_succeeds (weft_var_wait, f->b);
  assert_outcome (TEST_ERROR, 1, "release", weft_engine_wait_all, f->engine);
  assert_succeeds (weft_engine_wait_all, f->engine);
}

static void
delete_next (gpointer data)
{
  WeftVar **link = data;

  if (*link != NULL)
    weft_var_delete (g_steal_pointer (link),
                     &(WeftOpDesc){ .data = link + 1, .destroy = delete_next });
}

/* An engine that runs each cleanup inside the deletion overflows its stack on this. */
static WeftVar **
new_list (Fixture *f)
{
  WeftVar **list = fixture_new_vars (f, LIST_LENGTH + 1);

  g_clear_pointer (&list[LIST_LENGTH], weft_var_drop);
  return list;
}

static void
test_long_list (Fixture *f)
{
  WeftVar **list = new_list (f);

  delete_next (list);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_null (list[LIST_LENGTH - 1]);
}

static void
test_long_list_after_shutdown (Fixture *f)
{
  WeftVar **list = new_list (f);

  assert_succeeds (weft_engine_shutdown, f->engine);
  delete_next (list);
  g_assert_null (list[LIST_LENGTH - 1]);
}

static gboolean
delete_a (Fixture *f, gpointer cleanup, GError **error)
{
  probe_delete_var (cleanup, &f->a);
  return TRUE;
}

static void
test_completion_outlives_all (Fixture *f)
{
  Probe *cleanup = PROBE (f, .async = TRUE, .held = TRUE);

  fixture_keep_only_a (f);

  Call *deletion = call_start (f, delete_a, cleanup);

  latch_await (&cleanup->body_done, 1);
  give_faults_a_chance ();
  probe_release (cleanup);
  assert_succeeds (call_finish, deletion);
  assert_ran (cleanup);
}

static void
test_null (Fixture *f)
{
  weft_var_delete (NULL, NULL);
  weft_operator_delete (NULL);
  assert_succeeds (weft_engine_wait_all, f->engine);
}

static void
test_outlives_the_engine (Fixture *f)
{
  PUSH (f, WEFT_WRITES (f->a));
  g_clear_pointer (&f->engine, weft_engine_unref);
  tasks_await_no_new ();

  g_assert_cmpuint (weft_var_get_version (f->a), ==, 1);
  assert_succeeds (weft_var_check, f->a, WEFT_CHECK_PEEK);

  Probe *cleanup = probe_delete_var (PROBE (f, .name = "cleanup"), &f->a);

  assert_ran (cleanup);
  g_assert_true (probe_ran_here (cleanup));
}

static guint
count_mentions (WeftVar **list, gsize length, WeftVar *var)
{
  guint n_mentions = 0;

  for (gsize i = 0; i < length; i++)
    n_mentions += list[i] == var;
  return n_mentions;
}

static void
assert_sorted (WeftVar **list, gsize length)
{
  for (gsize i = 1; i < length; i++)
    g_assert_cmphex ((guintptr) list[i - 1], <, (guintptr) list[i]);
}

static gsize
fill_at_random (WeftVar **list, gint32 max_length, WeftVar **choices, gint32 n_choices)
{
  gsize length = (gsize) g_test_rand_int_range (0, max_length + 1);

  for (gsize i = 0; i < length; i++)
    list[i] = choices[g_test_rand_int_range (0, n_choices)];
  return length;
}

static void
test_deduplicate (Fixture *f)
{
  enum {
    N_VARS = 30,
    MAX_LENGTH = 60
  };
  WeftVar **vars = fixture_new_vars (f, N_VARS);

  for (gint32 max_length = 0; max_length <= MAX_LENGTH; max_length++) {
    WeftVar *reads[MAX_LENGTH], *writes[MAX_LENGTH];
    gsize n_reads = fill_at_random (reads, max_length, vars, N_VARS);
    gsize n_writes = fill_at_random (writes, max_length, vars, N_VARS);
    gboolean only_read[N_VARS], written[N_VARS];

    for (gsize i = 0; i < N_VARS; i++) {
      written[i] = count_mentions (writes, n_writes, vars[i]) > 0;
      only_read[i] = !written[i] && count_mentions (reads, n_reads, vars[i]) > 0;
    }
    weft_var_deduplicate (n_reads > 0 ? reads : NULL, &n_reads, n_writes > 0 ? writes : NULL,
                          &n_writes);

    assert_sorted (reads, n_reads);
    assert_sorted (writes, n_writes);
    for (gsize i = 0; i < N_VARS; i++) {
      g_assert_cmpuint (count_mentions (reads, n_reads, vars[i]), ==, only_read[i]);
      g_assert_cmpuint (count_mentions (writes, n_writes, vars[i]), ==, written[i]);
    }
  }
}

void
add_variable_tests (void)
{
  static const Case cases[] = {
    { "/var/delete/cleanup-is-a-last-write", test_cleanup_is_a_last_write, .needs = NEEDS_WORKERS },
    { "/var/delete/pending-work-goes-on", .run = test_pending_work_goes_on },
    { "/var/delete/cleanup-keeps-its-lists", .run = test_cleanup_keeps_its_lists },
    { "/var/delete/cleanup-needs-no-function", .run = test_cleanup_needs_no_function },
    { "/var/delete/cleanup-fails", .run = test_cleanup_fails },
    { "/var/delete/long-list", .run = test_long_list },
    { "/var/delete/long-list-after-shutdown", .run = test_long_list_after_shutdown },
    { "/var/delete/completion-outlives-all", .run = test_completion_outlives_all },
    { "/var/delete/null", .run = test_null },
    { "/var/outlives-the-engine", .run = test_outlives_the_engine },
    { "/var/deduplicate", .run = test_deduplicate },
  };

  ADD_CASES (cases);
}
