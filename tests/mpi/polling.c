/* SPDX-License-Identifier: Apache-2.0 */

/* The operations in which idle workers poll. Each pushes the next, and such a chain holds up a wait
 * for everything, so it must end. */

#include "words.h"

/* In microseconds, as the plugin has it. */
#define CHAIN_AGE_TO_END 10000

/* With a pause after each, they take several times that long. */
#define N_EXCHANGES 50
#define PAUSE 1000

static guint64
count_pushes (Fixture *f)
{
  guint64 n_pushes;

  OK (weft_engine_get_counters (f->engine, &n_pushes, WEFT_COUNTER_PUSHED + 1, &last_error));
  return n_pushes;
}

static gboolean
pause_worker (WeftRunContext *run, gpointer data, GError **error)
{
  g_usleep (PAUSE);
  return TRUE;
}

/* Rank 0 waits for a value, while exchanges with itself give every poll some progress. */
static void
test_chain_ends (Fixture *f)
{
  /* Workers that share OpenMP threads poll only for a rapid series of messages. */
  restart_with (f, NULL, "MXNET_OMP_MAX_THREADS", "1");

  g_autoptr (WeftData) x = new_filled (f, FEW_WORDS, 1, 3);
  g_autoptr (WeftData) y = new_filled (f, FEW_WORDS, 0, 4);
  WeftBuffer *buffers[] = { new_ints (f, SMALL, 0), new_ints (f, SMALL, 0) };
  WeftVar *last = weft_buffer_get_var (buffers[N_EXCHANGES % 2]);
  Sum sum = { .uses = { { y, UPDATE }, { x, READ } } };
  Gate gate;

  if (f->rank == 0) {
    push_gate (f, buffers[0], &gate);
    for (int i = 0; i < N_EXCHANGES; i++) {
      WeftBuffer *to = buffers[1 - i % 2];
      WeftOpDesc op = { .func = pause_worker, WEFT_WRITES (weft_buffer_get_var (to)) };

      OK (weft_mpi_send_receive (f->comm, buffers[i % 2], 0, to, 0, &last_error));
      OK (weft_engine_push (f->engine, &op, &last_error));
    }

    guint64 n_before = count_pushes (f);
    open_gate (&gate);
    OK (try_sum (f, sum, &last_error));

    /* The first poll has run once it has pushed the second. */
    guint64 n_with_sum = count_pushes (f);
    while (count_pushes (f) < n_with_sum + 2 && !weft_var_is_ready (last, NULL))
      g_usleep (100);
    g_usleep (CHAIN_AGE_TO_END + 1);

    guint64 n_at_age = count_pushes (f);
    OK (weft_var_wait (last, &last_error));
    g_assert_cmpuint (count_pushes (f), <=, n_at_age + 1);
    g_assert_cmpuint (count_pushes (f), >, n_before + 2);
  }
  MPI_Barrier (MPI_COMM_WORLD);
  if (f->rank != 0)
    OK (try_sum (f, sum, &last_error));
  expect_words (f, y, 7);
}

void
add_polling_tests (void)
{
  add_test ("/polling/chain-ends", ONE_ENGINE, test_chain_ends);
}
