/* SPDX-License-Identifier: Apache-2.0 */

/* The C code and the messages of doc/mpi.md and doc/ranks.md, on three ranks. */

#include "../words.h"

#define QUOTE(...) #__VA_ARGS__

static WeftEngine *engine;

static gboolean
fill (WeftRunContext *run, gpointer data, GError **error)
{
  *(double *) weft_run_context_get_data (run, 0) = 21;
  return TRUE;
}

static gboolean
scale (WeftRunContext *run, gpointer data, GError **error)
{
  *(double *) weft_run_context_get_data (run, 1) =
      2 * *(double *) weft_run_context_get_data (run, 0);
  return TRUE;
}

static gboolean
compute (WeftMpiComm *comm, double *result, GError **error)
{
  int last = weft_mpi_comm_get_size (comm) - 1;
  g_autoptr (WeftData) x = weft_mpi_data_new (comm, sizeof (double), 0, error);
  g_autoptr (WeftData) y = x ? weft_mpi_data_new (comm, sizeof (double), last, error) : NULL;

  WeftOpDesc on_first = { .func = fill, WEFT_USES ({ x, WEFT_USE_OVERWRITE }) };
  WeftOpDesc on_last = { .func = scale,
                         WEFT_USES ({ x, WEFT_USE_READ }, { y, WEFT_USE_OVERWRITE }) };

  return y != NULL && weft_mpi_push (comm, &on_first, error) &&
         weft_mpi_push (comm, &on_last, error) &&     /* sends x to the home of y */
         weft_mpi_data_read (comm, y, result, error); /* on every rank */
}

static Fixture
join (void)
{
  Fixture f = { .engine = engine, .comm = weft_mpi_comm_new (engine, MPI_COMM_WORLD, &last_error) };

  OK (f.comm != NULL);
  f.rank = weft_mpi_comm_get_rank (f.comm);
  return f;
}

static void
test_first_program (void)
{
  g_autoptr (WeftMpiComm) comm = join ().comm;
  double result = 0;

  OK (compute (comm, &result, &last_error));
  g_assert_cmpfloat (result, ==, 42);
}

static void
test_failure (void)
{
  Fixture f = join ();
  g_autoptr (WeftMpiComm) comm = f.comm;
  g_autoptr (WeftData) x = new_words (&f, FEW_WORDS, 2);

  SUM (&f, "load", .rank = 2, .fails = TRUE, .uses = { { x, OVERWRITE } });
  expect_refusal (weft_mpi_wait_all (comm, &last_error), TEST_ERROR, 7, "Rank 2: load: Disk full");
}

/* Rank 2 makes no sixth call before the others have found that theirs differ. */
static void
test_mismatch (void)
{
  Fixture f = join ();
  g_autoptr (WeftMpiComm) comm = f.comm;
  g_autoptr (WeftData) x = new_filled (&f, FEW_WORDS, 0, 1);
  g_autoptr (WeftData) y = new_filled (&f, FEW_WORDS, 1, 1);
  const Sum sums[] = { { "pull y", .uses = { { x, UPDATE }, { y, READ } } },
                       { "pull x", .rank = 1, .uses = { { y, UPDATE }, { x, READ } } } };

  /* clang-format off */
  const char *message =
      QUOTE (The ranks first differ in call 6: rank 0 pushed "pull y", and rank 1 pushed "pull x");
  /* clang-format on */

  OK (weft_mpi_wait_all (comm, &last_error));
  if (f.rank < 2) {
    OK (try_sum (&f, sums[f.rank], &last_error));
    expect_refusal (weft_mpi_wait_all (comm, &last_error), WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                    message);
  }
  MPI_Barrier (MPI_COMM_WORLD);
  expect_refusal (weft_mpi_wait_all (comm, &last_error), WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                  "*in call 6: *");
}

static void
test_deadlock (void)
{
  Fixture f = join ();
  g_autoptr (WeftMpiComm) comm = f.comm;
  g_autoptr (WeftBuffer) buffer = weft_buffer_new (engine, (WeftContext){ 0 }, 1, NULL);

  if (f.rank == 1)
    OK (weft_mpi_receive (comm, buffer, 0, &last_error));
  expect_refusal (
      weft_mpi_wait_all (comm, &last_error), WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
      "Deadlock: rank 0 waits for rank 1 in call 1; rank 1 waits for a buffer from rank 0");
}

int
main (int argc, char **argv)
{
  start_mpi (&argc, &argv);
  g_test_init (&argc, &argv, NULL);
  OK ((engine = weft_engine_new ("ThreadedEngine", &last_error)) != NULL);
  g_test_add_func ("/first-program", test_first_program);
  g_test_add_func ("/failure", test_failure);
  g_test_add_func ("/mismatch", test_mismatch);
  if (can_find_deadlocks ())
    g_test_add_func ("/deadlock", test_deadlock);

  int status = g_test_run ();
  weft_engine_unref (engine);
  stop_mpi ();
  return status;
}
