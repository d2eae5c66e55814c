/* SPDX-License-Identifier: Apache-2.0 */

/* The ends of an engine, and of the process. */

#include "helpers.h"

#define STATUS 7
#define SHORT_TIMEOUT "WEFT_EXIT_TIMEOUT_MS=20"
/* Longer than the time limit, for where exit() has nothing to wait for. */
#define LONG_TIMEOUT "WEFT_EXIT_TIMEOUT_MS=100000"

static atomic_int n_runs;
static atomic_int n_destroys;
static Stall stall;

G_NORETURN static void
leave (void)
{
  exit (STATUS); /* NOLINT(concurrency-mt-unsafe) */
}

static gboolean
keep_scratch (WeftRunContext *run, gpointer data, GError **error)
{
  weft_run_context_set_local (run, &n_runs, g_malloc (100), g_free);
  return count (run, &n_runs, error);
}

static void
hundred_cycles (void)
{
  /* A sanitizer starts a thread of its own with the program's first. */
  join_thread (start_thread (do_nothing));
  give_faults_time ();
  guint n_threads = count_threads ();

  for (int cycle = 1; cycle <= 100; cycle++) {
    set_up ();
    WeftOperator *op = weft_operator_new (
        engine, &(WeftOpDesc){ .func = keep_scratch, .data = g_malloc (9), .destroy = g_free },
        NULL);

    for (int i = 0; i < 5; i++) {
      PUSH (.func = count, .data = &n_runs, .name = "named", .priority = i, WEFT_WRITES (a));
      assert_succeeds (weft_operator_push, op, (WeftContext){ WEFT_DEVICE_CPU, i % 2 }, 0, 0);
    }
    weft_operator_delete (op);
    tear_down ();
    g_assert_cmpint (get_count (&n_runs), ==, 10L * cycle);
  }

  /* The kernel lists a thread for a moment after it was joined. */
  while (count_threads () > n_threads)
    g_usleep (100);
}

static void
push_backlog (void)
{
  for (int i = 0; i < 10; i++)
    PUSH (.func = count_slowly, .data = &n_runs, WEFT_WRITES (a));
  weft_var_delete (g_steal_pointer (&a),
                   &(WeftOpDesc){ .data = &n_destroys, .destroy = count_destroy });
}

static void
begin_stall (Action body)
{
  set_up ();
  stall = (Stall){ .engine = engine, .writes = a, .body = body };
  stall_begin (&stall);
}

static void
end_stall_later (void)
{
  give_faults_time ();
  stall_end (&stall);
}

static void
nothing_after_shutdown (void)
{
  begin_stall (push_backlog);
  pthread_t finisher = start_thread (end_stall_later);

  assert_succeeds (weft_engine_shutdown, engine);
  g_assert_cmpint (get_count (&n_runs), ==, 10);
  g_assert_cmpint (get_count (&n_destroys) + get_count (&stall.n_destroys), ==, 2);
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_engine_push, engine, (&(WeftOpDesc){ DOING (abort) }));
  join_thread (finisher);
}

static void
wait_in_vain (void)
{
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_engine_wait_all, engine);
}

static void
notice_of_shutdown (void)
{
  begin_stall (push_backlog);
  pthread_t waiter = start_thread (wait_in_vain);

  give_faults_time ();
  weft_engine_notify_shutdown (engine, NULL);
  join_thread (waiter);
  stall_end (&stall);
  tear_down ();
  g_assert_cmpint (get_count (&n_runs), ==, 0);
  g_assert_cmpint (get_count (&n_destroys), ==, 1);
}

/* It would outlast the time limit. */
static void
push_long_backlog (void)
{
  for (int i = 0; i < 40000; i++)
    PUSH (.func = count_slowly, .data = &n_runs, WEFT_WRITES (a));
}

/* Static destructors and later handlers free what operations use. */
static void
assert_nothing_runs (void)
{
  int n_before = get_count (&n_runs);

  give_faults_time ();
  g_assert_cmpint (get_count (&n_runs), ==, n_before);
}

static void
with_backlog (void)
{
  g_assert_cmpint (atexit (assert_nothing_runs), ==, 0);
  set_up ();
  push_long_backlog ();
  await_count (&n_runs, 1);
  leave ();
}

static void
default_engine_with_backlog (void)
{
  engine = weft_engine_get_default (NULL);
  a = weft_var_new (engine);
  push_long_backlog ();
}

static void
with_stopped_engine (void)
{
  set_up ();
  assert_succeeds (weft_engine_stop, engine);
  push_backlog ();
  leave ();
}

static void
completion_never_comes (void)
{
  begin_stall (push_backlog);
  leave ();
}

static void
start_and_never_return (void)
{
  count_destroy (&n_runs);
  sleep_for_ever ();
}

static void
function_never_returns (void)
{
  set_up ();
  PUSH (DOING (start_and_never_return));
  await_count (&n_runs, 1);
  leave ();
}

static void
push_backlog_and_leave (void)
{
  push_backlog ();
  leave ();
}

static void
from_operation (void)
{
  set_up ();
  PUSH (DOING (push_backlog_and_leave), WEFT_WRITES (a));
  sleep_for_ever ();
}

static void
push_leave_and_wait (void)
{
  PUSH (DOING (leave), WEFT_WRITES (b));
  weft_var_wait (b, NULL);
}

static void
from_nested_operation (void)
{
  set_up ();
  PUSH (DOING (push_leave_and_wait), WEFT_WRITES (a));
  weft_engine_wait_all (engine, NULL);
  sleep_for_ever ();
}

static void
wait_for_b (void)
{
  weft_var_wait (b, NULL);
}

/* The waiter cannot get the only slot back, so there is nothing to wait for. */
static void
from_operation_beside_a_waiting_one (void)
{
  /* It is held through the exit, where the leak check must still find it. */
  static WeftLease *volatile lease;

  set_up ();
  lease = weft_var_acquire (b, WEFT_ACQUIRE_WRITE, -1, NULL);
  g_assert_nonnull (lease);
  PUSH (DOING (wait_for_b));
  PUSH (DOING (leave));
  sleep_for_ever ();
}

static void
from_destroy (void)
{
  set_up ();
  weft_var_delete (a, &(WeftOpDesc){ .data = (gpointer) leave, .destroy = call_action });
  sleep_for_ever ();
}

static void
start_and_leave (void)
{
  count_destroy (&n_runs);
  leave ();
}

/* If the wait came back, main() would return and exit a second time, with another status. It may
 * come back once the exit has taken a second. */
static void
from_operation_while_main_waits (void)
{
  g_assert_cmpint (atexit (give_faults_time), ==, 0);
  set_up ();
  gint64 start = g_get_monotonic_time ();
  PUSH (DOING (start_and_leave), WEFT_WRITES (a));
  await_count (&n_runs, 1);
  weft_var_wait (a, NULL);
  if (g_get_monotonic_time () - start >= G_USEC_PER_SEC)
    sleep_for_ever ();
}

static void
wait_for_a (void)
{
  weft_var_wait (a, NULL);
}

static void
push_for_ever (void)
{
  for (;;) {
    g_autoptr (WeftVar) var = weft_var_new (engine);

    weft_engine_push (engine, &(WeftOpDesc){ .func = count, .data = &n_runs, WEFT_WRITES (b, var) },
                      NULL);
  }
}

static void
while_others_wait_and_push (void)
{
  g_assert_cmpint (atexit (give_faults_time), ==, 0);
  begin_stall (NULL);
  pthread_detach (start_thread (wait_for_a));
  pthread_detach (start_thread (push_for_ever));
  pthread_detach (start_thread (push_for_ever));
  await_count (&n_runs, 1000);
  leave ();
}

#define N_WAITERS 100
#define N_EXITS 40

static atomic_int n_waiting;

static void
wait_until_notice (void)
{
  atomic_fetch_add (&n_waiting, 1);
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_var_wait, a);
  atomic_fetch_sub (&n_waiting, 1);
}

static void
assert_nobody_waits (void)
{
  g_assert_cmpint (get_count (&n_waiting), ==, 0);
  _exit (STATUS);
}

/* Whenever the slot passes from one waiter to the next, none is running or blocked for a moment. */
static void
while_waiters_resume (void)
{
  for (int i = 0; i < N_EXITS; i++) {
    pid_t child = fork_checked ();

    if (child == 0) {
      g_assert_cmpint (atexit (assert_nobody_waits), ==, 0);
      begin_stall (NULL);
      for (int j = 0; j < N_WAITERS; j++)
        PUSH (DOING (wait_until_notice));
      await_count (&n_waiting, N_WAITERS);
      leave ();
    }
    expect_status (child, STATUS);
  }
}

static void
clean_up_late (void)
{
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_var_wait, a);
  g_assert_false (weft_engine_wait_all (engine, NULL));
  weft_var_delete (g_steal_pointer (&b),
                   &(WeftOpDesc){ .data = &n_destroys, .destroy = count_destroy });
  tear_down ();
  g_printerr ("Cleaned up");
}

static void
later_handler (void)
{
  g_assert_cmpint (atexit (clean_up_late), ==, 0);
  set_up ();
  push_long_backlog ();
  leave ();
}

static void
later_handler_and_no_completion (void)
{
  g_assert_cmpint (atexit (clean_up_late), ==, 0);
  begin_stall (NULL);
  leave ();
}

static void
later_handler_from_operation (void)
{
  g_assert_cmpint (atexit (clean_up_late), ==, 0);
  set_up ();
  PUSH (DOING (leave), WEFT_WRITES (a));
  sleep_for_ever ();
}

static void
earlier_handler (void)
{
  set_up ();
  assert_engine_works ();
  g_assert_cmpint (atexit (assert_engine_works), ==, 0);
  leave ();
}

static void
in_forked_child (void)
{
  set_up ();
  assert_engine_works ();

  pid_t child = fork_checked ();
  if (child == 0) {
    if (engine_has_workers ())
      push_long_backlog ();
    leave ();
  }
  expect_status (child, STATUS);
  assert_engine_works ();
}

#define KEEPS_STATUS .status = STATUS
#define CLEANS_UP KEEPS_STATUS, .prints = "^Cleaned up\\z"

const Scenario exit_scenarios[] = {
  { "/end/hundred-cycles", hundred_cycles, .traits = EXITS },
  { "/end/nothing-after-shutdown", .run = nothing_after_shutdown },
  { "/end/notice-of-shutdown", notice_of_shutdown, .traits = EXITS },
  { "/exit/with-backlog", with_backlog, WITH_WORKERS, LONG_TIMEOUT, KEEPS_STATUS },
  { "/exit/default-engine-with-backlog", default_engine_with_backlog, WITH_WORKERS | EXITS,
    .environment = LONG_TIMEOUT },
  { "/exit/with-stopped-engine", with_stopped_engine, 0, LONG_TIMEOUT, KEEPS_STATUS },
  { "/exit/completion-never-comes", completion_never_comes, 0, LONG_TIMEOUT, KEEPS_STATUS },
  { "/exit/function-never-returns", function_never_returns, WITH_WORKERS, SHORT_TIMEOUT,
    KEEPS_STATUS },
  { "/exit/from-operation", from_operation, 0, LONG_TIMEOUT, KEEPS_STATUS },
  { "/exit/from-nested-operation", from_nested_operation, 0, SHORT_TIMEOUT, KEEPS_STATUS },
  { "/exit/from-operation-beside-a-waiting-one", from_operation_beside_a_waiting_one, WITH_WORKERS,
    LONG_TIMEOUT " MXNET_CPU_WORKER_NTHREADS=1", KEEPS_STATUS },
  { "/exit/from-destroy", from_destroy, 0, LONG_TIMEOUT, KEEPS_STATUS },
  { "/exit/from-operation-while-main-waits", from_operation_while_main_waits, EXITS, LONG_TIMEOUT,
    KEEPS_STATUS },
  { "/exit/while-others-wait-and-push", while_others_wait_and_push, 0, LONG_TIMEOUT, KEEPS_STATUS },
  { "/exit/while-waiters-resume", while_waiters_resume, OPAQUE | ONCE,
    .environment = LONG_TIMEOUT " MXNET_CPU_WORKER_NTHREADS=1" },
  { "/exit/later-handler", later_handler, WITH_WORKERS, LONG_TIMEOUT, CLEANS_UP },
  { "/exit/later-handler-and-no-completion", later_handler_and_no_completion, 0, SHORT_TIMEOUT,
    CLEANS_UP },
  { "/exit/later-handler-from-operation", later_handler_from_operation, 0, SHORT_TIMEOUT,
    CLEANS_UP },
  { "/exit/earlier-handler", earlier_handler, KEEPS_STATUS },
  { "/exit/in-forked-child", in_forked_child, FORKS, .environment = LONG_TIMEOUT " " CHILD_LEAKS },
  { 0 },
};
