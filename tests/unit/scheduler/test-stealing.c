/* SPDX-License-Identifier: Apache-2.0 */

/* Which operation a worker takes next, and that none is left behind: in the queue of a stuck
 * worker, behind work that feeds itself, or in a fan-out that is released in parts.
 *
 * The tests await latches, because a wait of Weft's would run operations itself. */

#include "harness/harness.h"
#include "stack-policy.h"

#include <sched.h>
#include <stdatomic.h>

/* Few enough for a parent to keep them all in its worker's own queue. */
#define N_CHILDREN 40

static void
push_child_and_successor (Fixture *f, Probe *self)
{
  Probe **pushed = self->script.data;

  pushed[0] = PUSH (f, .name = "child");
  pushed[1] = PUSH (f, .name = "successor", WEFT_READS (f->a));
}

static void
test_successor_goes_next (Fixture *f)
{
  Probe *pushed[2];

  probe_await (PUSH (f, WEFT_WRITES (f->a), .body = push_child_and_successor, .data = pushed));
  probe_await (pushed[0]);
  assert_ran_in_order (pushed[1], pushed[0]);
}

static void
push_chain (Fixture *f, Probe *self)
{
  Probe **links = self->script.data;

  for (guint i = 0; i < N_CHILDREN; i++)
    links[i] = PUSH (f, WEFT_WRITES (f->a));
}

static void
test_successor_keeps_its_thread (Fixture *f)
{
  Probe *links[N_CHILDREN];
  Probe *first = HOLD (f, WEFT_WRITES (f->a), .body = push_chain, .data = links);

  /* So that there is another thread that could take them. */
  probe_await (PUSH (f, .name = "elsewhere"));
  probe_release (first);
  for (guint i = 0; i < N_CHILDREN; i++) {
    probe_await (links[i]);
    g_assert_true (pthread_equal (links[i]->thread, first->thread));
  }
}

/* A worker looks for older work only in some of its rounds. */
static void
test_urgent_successor_goes_first (Fixture *f)
{
  for (guint round = 0; round < 20; round++) {
    Probe *gate = HOLD (f, WEFT_WRITES (f->a));
    Probe *older = PUSH (f, .name = "older");
    Probe *urgent = PUSH (f, WEFT_READS (f->a), .priority = 1);

    probe_release (gate);
    probe_await (older);
    assert_ran_in_order (urgent, older);
  }
}

/* One in the middle writes a. */
static void
push_children (Fixture *f, Probe *self)
{
  Probe **children = self->script.data;

  for (guint i = 0; i < N_CHILDREN; i++)
    children[i] = i == N_CHILDREN / 2 ? PUSH (f, WEFT_WRITES (f->a)) : PUSH (f, .name = "child");
}

static void
test_freed_worker_steals (Fixture *f)
{
  Probe *children[N_CHILDREN];
  Probe *busy = HOLD (f, .name = "busy");
  Probe *stuck = HOLD (f, .body = push_children, .data = children);

  probe_release (busy);
  for (guint i = 0; i < N_CHILDREN; i++)
    probe_await (children[i]);
  g_assert_false (probe_is_over (stuck));
  probe_release (stuck);
}

/* Both workers get their turn to be the free one, since the urgent operation is in the queue of
 * one of them. */
static void
test_urgent_goes_before_own_queue (Fixture *f)
{
  for (guint round = 0; round < 2; round++) {
    Probe *children[N_CHILDREN];
    Probe *workers[] = { HOLD (f, .name = "busy"),
                         HOLD (f, .body = push_children, .data = children) };
    Probe *urgent = PUSH (f, .priority = 1);

    probe_release (workers[round]);
    for (guint i = 0; i < N_CHILDREN; i++) {
      probe_await (children[i]);
      assert_ran_in_order (urgent, children[i]);
    }
    probe_release (workers[1 - round]);
  }
}

static void
push_children_and_wait (Fixture *f, Probe *self)
{
  push_children (f, self);
  assert_succeeds (weft_var_wait, f->a);
}

static void
test_waiter_runs_only_its_writer (Fixture *f)
{
  Probe *children[N_CHILDREN];
  Probe *waiter = HOLD (f, .body = push_children_and_wait, .data = children);

  g_assert_true (pthread_equal (children[N_CHILDREN / 2]->thread, waiter->thread));
  for (guint i = 0; i < N_CHILDREN; i++)
    g_assert_cmpint (probe_has_started (children[i]), ==, i == N_CHILDREN / 2);
  probe_release (waiter);
}

/* With many busy workers, each takes a batch from an inbox or from its victim. Some then get stuck
 * with the rest of the batch in their queues. */
static void
test_stuck_worker_keeps_no_batch (Fixture *f)
{
  Probe *ops[300];

  for (guint i = 0; i < G_N_ELEMENTS (ops); i++)
    ops[i] = i < 9 ? HOLD (f, .name = "busy") : PUSH (f, .held = i % 50 == 0);
  for (guint i = 0; i < G_N_ELEMENTS (ops); i++) {
    if (!ops[i]->script.held)
      probe_await (ops[i]);
  }
  for (guint i = 0; i < G_N_ELEMENTS (ops); i++)
    probe_release (ops[i]);
}

/* Far more than may overtake an operation, even in a policy's queue. */
#define MAX_LINKS 20000

/* Each link pushes the next, until the victim has run. */
typedef struct {
  WeftEngine *engine;
  WeftVar *var; /* that the links write, so that each releases the next; or NULL */
  Probe *victim;
  guint n_links;
  Latch ended;
} Chain;

static gboolean
extend_chain (WeftRunContext *run, gpointer data, GError **error)
{
  Chain *chain = data;

  if (probe_has_started (chain->victim) || ++chain->n_links == MAX_LINKS) {
    latch_raise (&chain->ended);
    return TRUE;
  }
  return weft_engine_push (chain->engine,
                           &(WeftOpDesc){ .func = extend_chain,
                                          .data = chain,
                                          .writes = &chain->var,
                                          .n_writes = chain->var != NULL },
                           error);
}

static void
start_chain (Fixture *f, Probe *self)
{
  assert_succeeds (extend_chain, NULL, self->script.data);
}

static void
push_victim (Fixture *f, Probe *self)
{
  probe_push (((Chain *) self->script.data)->victim);
}

typedef enum {
  IN_OWN_QUEUE,
  IN_INBOX,
  IN_STUCK_QUEUE,
} Place;

static void
check_chain_yields (Fixture *f, Place place)
{
  for (int has_var = FALSE; has_var <= TRUE; has_var++) {
    Chain chain = { .engine = f->engine,
                    .var = has_var ? f->a : NULL,
                    .victim = PROBE (f, .name = "victim") };
    Probe *first = HOLD (f, WEFT_WRITES (f->a), .body = place == IN_OWN_QUEUE ? push_victim : NULL,
                         .after_release = start_chain, .data = &chain);
    Probe *stuck = place == IN_STUCK_QUEUE ? HOLD (f, .body = push_victim, .data = &chain) : NULL;

    if (place == IN_INBOX)
      probe_push (chain.victim);
    probe_release (first);
    latch_await (&chain.ended, 1);
    g_assert_cmpuint (chain.n_links, <, MAX_LINKS);
    if (stuck != NULL)
      probe_release (stuck);
  }
}

static void
test_chain_yields_to_own_queue (Fixture *f)
{
  check_chain_yields (f, IN_OWN_QUEUE);
}

static void
test_chain_yields_to_inbox (Fixture *f)
{
  check_chain_yields (f, IN_INBOX);
}

static void
test_chain_yields_to_stuck_queue (Fixture *f)
{
  check_chain_yields (f, IN_STUCK_QUEUE);
}

#define N_READERS 3000

/* Raises its latch when the last of some operations has run. */
typedef struct {
  atomic_uint n_left;
  Latch done;
} Readers;

static gboolean
count_reader (WeftRunContext *run, gpointer data, GError **error)
{
  Readers *readers = data;

  if (atomic_fetch_sub_explicit (&readers->n_left, 1, memory_order_acq_rel) == 1)
    latch_raise (&readers->done);
  return TRUE;
}

static void
push_readers (Fixture *f, Readers *readers, guint n_readers, WeftOpDesc op)
{
  *readers = (Readers){ .n_left = n_readers };
  op.func = count_reader;
  op.data = readers;
  for (guint i = 0; i < n_readers; i++)
    assert_succeeds (weft_engine_push, f->engine, &op);

  /* A worker that gets to this one has parked the readers. */
  probe_await (PUSH (f, .context = op.context));
}

#define PUSH_READERS(f, readers, n_readers, ...)                                                   \
  push_readers ((f), (readers), (n_readers), (WeftOpDesc){ __VA_ARGS__ })

static void
test_fan_out (Fixture *f)
{
  Probe *writer = HOLD (f, WEFT_WRITES (f->a));
  Readers readers;

  PUSH_READERS (f, &readers, N_READERS, WEFT_READS (f->a));
  g_assert_cmpuint (readers.n_left, ==, N_READERS);
  probe_release (writer);
  latch_await (&readers.done, 1);
}

/* Whole parts of the fan-out make nothing ready, at both of its ends. */
static void
test_fan_out_with_blocked_parts (Fixture *f)
{
  Probe *blocker = HOLD (f, WEFT_WRITES (f->b), .async = TRUE);
  Probe *writer = HOLD (f, WEFT_WRITES (f->a));
  Readers blocked[2], others;

  PUSH_READERS (f, &blocked[0], N_READERS / 2, WEFT_READS (f->a, f->b));
  PUSH_READERS (f, &others, 10, WEFT_READS (f->a));
  PUSH_READERS (f, &blocked[1], N_READERS / 2, WEFT_READS (f->a, f->b));
  probe_release (writer);
  latch_await (&others.done, 1);

  probe_release (blocker);
  latch_await (&blocked[0].done, 1);
  latch_await (&blocked[1].done, 1);
}

/* The third of three busy workers takes its records in batches. None of those is ready, so it must
 * go for the stuck worker's child before it has parked its way to the end of the inbox. */
static void
test_parking_worker_steals (Fixture *f)
{
  Chain chain = { .victim = PROBE (f, .name = "child") };
  Probe *writer = HOLD (f, WEFT_WRITES (f->a));
  Probe *stuck = HOLD (f, .body = push_victim, .data = &chain);
  Probe *third = HOLD (f, .name = "busy");

  for (guint i = 0; i < N_CHILDREN; i++)
    PUSH (f, WEFT_READS (f->a));
  Probe *last = PUSH (f, .name = "last");

  probe_release (third);
  probe_await (last);
  probe_await (chain.victim);
  assert_ran_in_order (chain.victim, last);
  probe_release (stuck);
  probe_release (writer);
}

/* The parts before the victim make nothing ready, and no worker is ever idle. */
static void
test_chain_yields_to_fan_out (Fixture *f)
{
  for (int has_var = FALSE; has_var <= TRUE; has_var++) {
    Chain chain = { .engine = f->engine,
                    .var = has_var ? f->c : NULL,
                    .victim = PROBE (f, .name = "victim", .reads = &f->a, .n_reads = 1) };
    Probe *blocker = HOLD (f, WEFT_WRITES (f->b), .async = TRUE);
    Probe *writer =
        HOLD (f, WEFT_WRITES (f->a, f->c), .after_release = start_chain, .data = &chain);
    Readers blocked;

    PUSH_READERS (f, &blocked, 300, WEFT_READS (f->a, f->b));
    probe_push (chain.victim);
    Probe *busy = HOLD (f, .name = "busy");

    probe_release (writer);
    latch_await (&chain.ended, 1);
    g_assert_cmpuint (chain.n_links, <, MAX_LINKS);
    probe_release (busy);
    probe_release (blocker);
    latch_await (&blocked.done, 1);
  }
}

static void
test_fan_out_to_two_pools (Fixture *f)
{
  Probe *writer = HOLD (f, WEFT_WRITES (f->a));
  Readers readers[4];

  for (guint i = 0; i < G_N_ELEMENTS (readers); i++)
    PUSH_READERS (f, &readers[i], N_READERS / 4, WEFT_READS (f->a),
                  .context = { WEFT_DEVICE_CPU, i % 2 });
  probe_release (writer);
  for (guint i = 0; i < G_N_ELEMENTS (readers); i++)
    latch_await (&readers[i].done, 1);
}

/* The first reader takes up the writer's pool, which must not hold up those of another pool. */
static void
test_fan_out_leaves_a_full_pool (Fixture *f)
{
  Probe *writer = HOLD (f, WEFT_WRITES (f->a));
  Probe *first = PUSH (f, WEFT_READS (f->a), .held = TRUE);
  Readers near, remote;

  PUSH_READERS (f, &near, N_READERS / 2, WEFT_READS (f->a));
  Probe *busy = HOLD (f, .name = "busy");

  PUSH_READERS (f, &remote, 10, WEFT_READS (f->a), .context = { WEFT_DEVICE_CPU, 1 });
  probe_release (writer);
  latch_await (&remote.done, 1);
  probe_release (first);
  probe_release (busy);
  latch_await (&near.done, 1);
}

static atomic_uint n_in_turn;

static gboolean
run_in_turn (WeftRunContext *run, gpointer turn, GError **error)
{
  g_assert_cmpuint (atomic_fetch_add (&n_in_turn, 1), ==, GPOINTER_TO_UINT (turn));
  return TRUE;
}

/* The two of a pair go to different queues, and may both arrive between the worker's looks at
 * those. A latch would take so long that the worker stopped searching. */
static void
test_searching_worker_keeps_priorities (Fixture *f)
{
  gint64 end = g_get_monotonic_time () + G_TIME_SPAN_SECOND / 4;

  for (guint turn = 0; g_get_monotonic_time () < end;) {
    for (int priority = 0; priority >= -1; priority--) {
      WeftOpDesc op = { .func = run_in_turn,
                        .data = GUINT_TO_POINTER (turn),
                        .priority = priority };

      assert_succeeds (weft_engine_push, f->engine, &op);
      turn++;
    }
    while (atomic_load (&n_in_turn) < turn)
      sched_yield ();
    for (volatile int delay = g_test_rand_int_range (0, 3000); delay > 0; delay--)
      continue;
  }
}

/* For Weft's queues, and for a policy's. */
#define WITH_BOTH_QUEUES(name, test, n_workers)                                                    \
  { "/stealing/" name, (test), .workers = (n_workers) },                                           \
  {                                                                                                \
    "/stealing/own-queue/" name, (test), STACK, .workers = (n_workers)                             \
  }

int
main (int argc, char **argv)
{
  static const Case cases[] = {
    { "/stealing/successor-goes-next", test_successor_goes_next, .workers = 1 },
    { "/stealing/successor-keeps-its-thread", test_successor_keeps_its_thread, .workers = 4 },
    { "/stealing/urgent-successor-goes-first", test_urgent_successor_goes_first, .workers = 1 },
    { "/stealing/urgent-goes-before-own-queue", test_urgent_goes_before_own_queue, .workers = 2 },
    { "/stealing/parking-worker-steals", test_parking_worker_steals, .workers = 3 },
    { "/stealing/searching-worker-keeps-priorities", test_searching_worker_keeps_priorities,
      .workers = 1 },
    WITH_BOTH_QUEUES ("freed-worker-steals", test_freed_worker_steals, 2),
    WITH_BOTH_QUEUES ("waiter-runs-only-its-writer", test_waiter_runs_only_its_writer, 1),
    WITH_BOTH_QUEUES ("stuck-worker-keeps-no-batch", test_stuck_worker_keeps_no_batch, 16),
    WITH_BOTH_QUEUES ("chain-yields-to-own-queue", test_chain_yields_to_own_queue, 1),
    WITH_BOTH_QUEUES ("chain-yields-to-inbox", test_chain_yields_to_inbox, 1),
    WITH_BOTH_QUEUES ("chain-yields-to-stuck-queue", test_chain_yields_to_stuck_queue, 2),
    WITH_BOTH_QUEUES ("fan-out", test_fan_out, 4),
    WITH_BOTH_QUEUES ("fan-out-with-blocked-parts", test_fan_out_with_blocked_parts, 2),
    WITH_BOTH_QUEUES ("chain-yields-to-fan-out", test_chain_yields_to_fan_out, 2),
    WITH_BOTH_QUEUES ("fan-out-to-two-pools", test_fan_out_to_two_pools, 2),
    WITH_BOTH_QUEUES ("fan-out-leaves-a-full-pool", test_fan_out_leaves_a_full_pool, 2),
  };

  harness_init (&argc, &argv);
  stack_policy_register ();
  ADD_CASES (cases);
  return g_test_run ();
}
