/* SPDX-License-Identifier: Apache-2.0 */

/* Capture, and the life of a graph. */

#include "acts.h"
#include "suite.h"

static void
test_records (Fixture *f)
{
  Act act = { 0 };

  begin_capture (f);
  ACT (f, &act, WEFT_WRITES (f->a));
  g_autoptr (WeftGraph) graph = end_capture (f);

  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (act.n_runs, ==, 0);
  g_assert_cmpuint (weft_var_get_version (f->a), ==, 0);
  play (graph);
  play (graph);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (act.n_runs, ==, 2);
  g_assert_cmpuint (latch_get (&act.destroyed), ==, 0);
  g_clear_pointer (&graph, weft_graph_free);
  g_assert_cmpuint (latch_get (&act.destroyed), ==, 1);
}

static void
test_empty (Fixture *f)
{
  begin_capture (f);
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  play (graph);
}

static gboolean
push_and_wait (Fixture *f, gpointer act, GError **error)
{
  ACT (f, act, WEFT_WRITES (f->a));
  return weft_var_wait (f->a, error);
}

static void
test_belongs_to_the_thread (Fixture *f)
{
  g_autoptr (WeftEngine) engine = engine_new_for (&(Case){ 0 });
  g_autoptr (WeftVar) var = weft_var_new (engine);
  Act on_other_thread = { 0 }, on_other_engine = { 0 };

  begin_capture (f);
  assert_succeeds (call_finish, call_start (f, push_and_wait, &on_other_thread));
  assert_succeeds (push_and_wait, &(Fixture){ .engine = engine, .a = var }, &on_other_engine);
  weft_graph_free (end_capture_and_warm_up (f));
  g_assert_cmpuint (on_other_thread.n_runs, ==, 1);
  g_assert_cmpuint (on_other_engine.n_runs, ==, 1);
}

static gboolean
do_timed_wait (Fixture *f, gpointer var, GError **error)
{
  return weft_var_wait_timeout (var, 0, error);
}

static gboolean
do_lease (Fixture *f, gpointer var, GError **error)
{
  return weft_var_acquire (var, WEFT_ACQUIRE_READ, -1, error) != NULL;
}

static gboolean
do_capture (Fixture *f, gpointer unused, GError **error)
{
  return weft_engine_begin_capture (f->engine, error);
}

static void
test_spoiled (Fixture *f)
{
  static const struct {
    CallFunc call;
    const char *words;
  } misuses[] = {
    { do_wait_var, "a wait" }, { do_wait_all, "a wait" },          { do_timed_wait, "a wait" },
    { do_lease, "a lease" },   { do_capture, "a second capture" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (misuses); i++) {
    Act before = { 0 }, after = { 0 };

    begin_capture (f);
    ACT (f, &before, WEFT_WRITES (f->a));
    assert_fails_saying (WEFT_ERROR_CAPTURE, misuses[i].words, misuses[i].call, f, f->a);
    ACT (f, &after, WEFT_WRITES (f->a));
    assert_fails_saying (WEFT_ERROR_CAPTURE, misuses[i].words, weft_engine_end_capture, f->engine);
    assert_succeeds (weft_engine_wait_all, f->engine);
    g_assert_cmpuint (before.n_runs + after.n_runs, ==, 0);
    g_assert_cmpuint (latch_get (&before.destroyed), ==, 1);
    g_assert_cmpuint (latch_get (&after.destroyed), ==, 1);
  }
}

static void
test_bad_arguments (Fixture *f)
{
  Act refused = { 0 }, taken = { 0 };
  WeftOpDesc bad = act_describe (&refused, (WeftOpDesc){ .n_writes = 1 });

  assert_fails (WEFT_ERROR_CAPTURE, weft_engine_end_capture, f->engine);
  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_engine_begin_capture, NULL);
  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_engine_end_capture, NULL);
  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_graph_push, NULL, NULL, 0);
  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_graph_to_dot, NULL);
  weft_graph_free (NULL);

  begin_capture (f);
  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_engine_push, f->engine, &bad);
  ACT (f, &taken, WEFT_WRITES (f->a));
  g_autoptr (WeftGraph) graph = end_capture_and_warm_up (f);

  assert_fails (WEFT_ERROR_INVALID_ARGUMENT, weft_graph_push, graph, NULL, 1);
  g_assert_cmpuint (latch_get (&refused.destroyed), ==, 1);
  g_assert_cmpuint (taken.n_runs, ==, N_WARM_UPS);
}

static gboolean
capture_and_leave (Fixture *f, gpointer act, GError **error)
{
  begin_capture (f);
  ACT (f, act, WEFT_WRITES (f->b));
  return TRUE;
}

static void
test_thread_ends (Fixture *f)
{
  Act act = { 0 };

  assert_succeeds (call_finish, call_start (f, capture_and_leave, &act));
  g_assert_cmpuint (latch_get (&act.destroyed), ==, 1);
  g_assert_cmpuint (act.n_runs, ==, 0);
}

static void
abandon_capture (Fixture *f, Probe *self)
{
  capture_and_leave (f, self->script.data, NULL);
}

static void
push_act (Fixture *f, Probe *self)
{
  ACT (f, self->script.data, WEFT_WRITES (f->c));
}

static void
test_operation_ends (Fixture *f)
{
  static Act abandoned, later;

  abandoned = later = (Act){ 0 };
  PUSH (f, WEFT_WRITES (f->a), .body = abandon_capture, .data = &abandoned);
  PUSH (f, WEFT_WRITES (f->a), .body = push_act, .data = &later);
  assert_succeeds (weft_engine_wait_all, f->engine);
  assert_succeeds (weft_engine_shutdown, f->engine);
  assert_fails (WEFT_ERROR_CAPTURE, weft_engine_end_capture, f->engine);
  latch_await (&abandoned.destroyed, 1);
  g_assert_cmpuint (abandoned.n_runs, ==, 0);
  g_assert_cmpuint (later.n_runs, ==, 1);
}

static void
capture_and_play (Fixture *f, Probe *self)
{
  capture_and_leave (f, self->script.data, NULL);
  g_autoptr (WeftGraph) graph = end_capture (f);

  play (graph);
  play (graph);
}

static void
test_inside_an_operation (Fixture *f)
{
  Act act = { 0 };

  PUSH (f, WEFT_WRITES (f->a), .body = capture_and_play, .data = &act);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (act.n_runs, ==, 2);
  g_assert_cmpuint (latch_get (&act.destroyed), ==, 1);
}

typedef struct {
  guint sum;
  guint *total;
} Sum;

static gboolean
add_args (WeftRunContext *run, gpointer data, GError **error)
{
  g_assert_cmpuint (weft_run_context_get_args_size (run), ==, sizeof (guint));
  ((Sum *) data)->sum += *(const guint *) weft_run_context_get_args (run);
  return TRUE;
}

static void
publish_sum (gpointer data)
{
  *((Sum *) data)->total += ((Sum *) data)->sum;
}

static WeftOpDesc
describe_sum (Sum *sum, WeftVar *const *var)
{
  return (WeftOpDesc){ .func = add_args,
                       .data = sum,
                       .data_size = sizeof *sum,
                       .destroy = publish_sum,
                       .writes = var,
                       .n_writes = 1 };
}

static void
test_data_and_args (Fixture *f)
{
  guint total = 0;
  Sum sum = { .total = &total };

  begin_capture (f);
  push_described (f, describe_sum (&sum, &f->a));
  sum.sum = 1000000;

  WeftGraph *graph = end_capture (f);

  for (guint i = 1; i <= 100; i++)
    assert_succeeds (weft_graph_push, graph, &i, sizeof i);
  weft_graph_free (graph);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (total, ==, 5050);
}

static void
test_graphs_and_operators_are_recorded (Fixture *f)
{
  guint inner_total = 0, operator_total = 0, five = 5, seven = 7;
  WeftOpDesc desc = describe_sum (&(Sum){ .total = &operator_total }, &f->b);
  WeftOperator *op = weft_operator_new (f->engine, &desc, NULL);

  begin_capture (f);
  push_described (f, describe_sum (&(Sum){ .total = &inner_total }, &f->a));
  WeftGraph *inner = end_capture (f);

  begin_capture (f);
  assert_succeeds (weft_graph_push, inner, &five, sizeof five);
  assert_succeeds (weft_operator_push, op, (WeftContext){ 0 }, 0, WEFT_OP_NONE);
  assert_succeeds (weft_operator_push, op, (WeftContext){ 0 }, 1, WEFT_OP_NONE);
  WeftGraph *outer = end_capture (f);

  weft_graph_free (inner);
  weft_operator_delete (op);
  for (guint i = 0; i < 10; i++)
    assert_succeeds (weft_graph_push, outer, &seven, sizeof seven);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (inner_total + operator_total, ==, 0);
  weft_graph_free (outer);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (inner_total, ==, 50);
  g_assert_cmpuint (operator_total, ==, 140);
}

static void
test_keeps_variables (Fixture *f)
{
  Act act = { 0 };
  WeftGraph *graphs[2];
  Probe *cleanup = PROBE (f, WEFT_READS (f->c));

  for (gsize i = 0; i < G_N_ELEMENTS (graphs); i++) {
    begin_capture (f);
    ACT (f, &act, WEFT_WRITES (f->a), WEFT_READS (f->b));
    if (i == 1)
      g_clear_pointer (&f->b, weft_var_drop);
    graphs[i] = end_capture (f);
  }
  probe_delete_var (cleanup, &f->a);
  Probe *next_cleanup = probe_delete_var (PROBE (f, .name = "next"), &f->c);

  for (gsize i = 0; i < G_N_ELEMENTS (graphs); i++) {
    assert_succeeds (weft_engine_wait_all, f->engine);
    assert_pending (cleanup);
    assert_pending (next_cleanup);
    play (graphs[i]);
    weft_graph_free (graphs[i]);
  }
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (act.n_runs, ==, 2);
  assert_ran_in_order (cleanup, next_cleanup);
}

static void
test_freed_while_pending (Fixture *f)
{
  Act first = { .blocks = TRUE }, second = { 0 };

  begin_capture (f);
  ACT (f, &first, WEFT_WRITES (f->a));
  ACT (f, &second, WEFT_WRITES (f->b));
  WeftGraph *graph = end_capture_and_warm_up (f);

  play (graph);
  weft_graph_free (graph);
  latch_await (&second.started, 1);
  give_faults_a_chance ();
  g_assert_cmpuint (latch_get (&first.destroyed) + latch_get (&second.destroyed), ==, 0);
  latch_raise (&first.released);
  assert_succeeds (weft_engine_wait_all, f->engine);
  g_assert_cmpuint (latch_get (&first.destroyed), ==, 1);
  g_assert_cmpuint (latch_get (&second.destroyed), ==, 1);
}

static void
test_outlives_the_engine (Fixture *f)
{
  Act act = { 0 };
  Fixture own = { .engine = engine_new_for (&(Case){ 0 }) };
  WeftVar *var = weft_var_new (own.engine);

  begin_capture (&own);
  ACT (&own, &act, WEFT_WRITES (var));
  WeftGraph *graph = end_capture (&own);

  play (graph);
  weft_var_drop (var);
  weft_engine_unref (own.engine);
  g_assert_cmpuint (act.n_runs, ==, 1);
  assert_fails (WEFT_ERROR_SHUTDOWN, weft_graph_push, graph, NULL, 0);
  g_assert_cmpuint (latch_get (&act.destroyed), ==, 0);
  weft_graph_free (graph);
  g_assert_cmpuint (latch_get (&act.destroyed), ==, 1);
}

static void
test_dot (Fixture *f)
{
  Act act = { 0 };

  begin_capture (f);
  ACT (f, &act, WEFT_WRITES (f->a), .name = "say \"a\"");
  ACT (f, &act, WEFT_READS (f->a), WEFT_WRITES (f->b));
  ACT (f, &act, WEFT_READS (f->a), .priority = 2);
  ACT (f, &act, WEFT_WRITES (f->a), .name = "last");
  g_autoptr (WeftGraph) graph = end_capture (f);
  g_autofree char *text = weft_graph_to_dot (graph, NULL);

  g_assert_cmpstr (text, ==,
                   "digraph weft {\n  node [shape=box];\n"
                   "  n0 [label=\"say \\\"a\\\"\"];\n"
                   "  n1 [label=\"op 2\"];\n  n0 -> n1;\n"
                   "  n2 [label=\"op 3\\npriority 2\"];\n  n0 -> n2;\n"
                   "  n3 [label=\"last\"];\n  n1 -> n3;\n  n2 -> n3;\n}\n");
}

void
add_capture_tests (void)
{
  static const Case cases[] = {
    { "/rule-21/records", .run = test_records },
    { "/rule-21/empty", .run = test_empty },
    { "/rule-21/belongs-to-the-thread", .run = test_belongs_to_the_thread },
    { "/rule-21/spoiled", .run = test_spoiled },
    { "/rule-21/bad-arguments", .run = test_bad_arguments },
    { "/rule-21/thread-ends", .run = test_thread_ends },
    { "/rule-21/operation-ends", test_operation_ends, .workers = 1 },
    { "/rule-21/inside-an-operation", .run = test_inside_an_operation },
    { "/rule-21/graphs-and-operators", .run = test_graphs_and_operators_are_recorded },
    { "/rule-21/dot", .run = test_dot },
    { "/rule-23/data-and-args", .run = test_data_and_args },
    { "/rule-23/keeps-variables", .run = test_keeps_variables },
    { "/rule-23/freed-while-pending", test_freed_while_pending, .needs = NEEDS_WORKERS },
    { "/rule-23/outlives-the-engine", .run = test_outlives_the_engine },
  };

  ADD_CASES (cases);
}
