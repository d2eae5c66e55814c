/* SPDX-License-Identifier: Apache-2.0 */

/* Which of two workers the throttle dismisses. The pool has no threads, and the times are made up.
 */

#include "scheduler/worker-private.h"

#define OPS_BETWEEN_CHECKS 300
#define SHORT_OP 200
#define LONG_OP (5 * WEFT_MICROSECOND)

static WeftEngine engine = { .n_usable_cores = 2 };
static WeftSlot slots[2];
static WeftPool pool = { .engine = &engine, .desc.n_workers = 2, .slots = slots };
static gint64 now;

/* It starts long after anything that the pool remembers. */
static WeftWorker
new_worker (void)
{
  now += WEFT_SECOND;
  return (WeftWorker){ .pool = &pool, .slot = slots };
}

static gboolean
is_dismissed_after_ops (WeftWorker *worker, guint n_busy, gint64 time_per_op)
{
  weft_counter_add (&worker->slot->n_foreign, OPS_BETWEEN_CHECKS);
  now += OPS_BETWEEN_CHECKS * time_per_op;
  return weft_throttle_dismisses (worker, n_busy, now);
}

static void
note_short_ops (void)
{
  weft_counter_set (&pool.throttle.last_short, now);
  weft_counter_set (&pool.throttle.last_change, now);
}

static void
test_lone_worker_stays_for_a_trial (void)
{
  WeftWorker worker = new_worker ();

  g_assert_false (is_dismissed_after_ops (&worker, 1, SHORT_OP));
  note_short_ops ();
  for (guint i = 0; i < 3; i++)
    g_assert_false (is_dismissed_after_ops (&worker, 2, SHORT_OP));
}

static void
test_newcomer_leaves_short_ops_that_it_has_slowed (void)
{
  WeftWorker worker = new_worker ();

  note_short_ops ();
  g_assert_false (is_dismissed_after_ops (&worker, 2, LONG_OP));
  g_assert_true (is_dismissed_after_ops (&worker, 2, LONG_OP));
}

static void
test_long_ops_keep_their_workers (void)
{
  WeftWorker worker = new_worker ();

  for (guint i = 0; i < 100; i++)
    g_assert_false (is_dismissed_after_ops (&worker, 2, LONG_OP));
}

static void
test_short_ops_lose_a_worker_now_and_then (void)
{
  WeftWorker worker = new_worker ();
  gint64 start = now;

  g_assert_false (is_dismissed_after_ops (&worker, 1, SHORT_OP));
  note_short_ops ();
  while (!is_dismissed_after_ops (&worker, 2, SHORT_OP))
    g_assert_cmpint (now - start, <, 20 * WEFT_MILLISECOND);
  g_assert_cmpint (now - start, >, 5 * WEFT_MILLISECOND);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/throttle/lone-worker-stays-for-a-trial", test_lone_worker_stays_for_a_trial);
  g_test_add_func ("/throttle/newcomer-leaves-short-ops-that-it-has-slowed",
                   test_newcomer_leaves_short_ops_that_it_has_slowed);
  g_test_add_func ("/throttle/long-ops-keep-their-workers", test_long_ops_keep_their_workers);
  g_test_add_func ("/throttle/short-ops-lose-a-worker-now-and-then",
                   test_short_ops_lose_a_worker_now_and_then);
  return g_test_run ();
}
