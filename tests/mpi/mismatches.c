/* SPDX-License-Identifier: Apache-2.0 */

/* Ranks whose calls differ. The random programs have more of these. */

#include "words.h"

#include <pthread.h>

/* Another rank may have found the mismatch by now. */
static void
sum_unless_broken (Fixture *f, Sum sum)
{
  g_autoptr (GError) error = NULL;

  if (!try_sum (f, sum, &error))
    g_assert_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH);
}

static void
expect_mismatch (Fixture *f, const char *pattern)
{
  for (int i = 0; i < 2; i++)
    expect_refusal (weft_mpi_wait_all (f->comm, &last_error), WEFT_MPI_ERROR,
                    WEFT_MPI_ERROR_MISMATCH, pattern);
  expect_refusal (weft_mpi_drop_copies (f->comm, NULL, &last_error), WEFT_MPI_ERROR,
                  WEFT_MPI_ERROR_MISMATCH, "The ranks have not made the same calls*");
  expect_in_step (f);
}

static void
test_sizes (Fixture *f)
{
  weft_data_free (new_words (f, f->rank == 2 ? SOME_WORDS : FEW_WORDS, 0));
  expect_mismatch (f, "The ranks first differ in call 1: ranks ? and ? called weft_mpi_data_new() "
                      "with different arguments");
}

/* Ranks 0 and 1 each wait for a message that the other does not know of. */
static void
test_both_receive (Fixture *f)
{
  g_autoptr (WeftData) x = new_filled (f, FEW_WORDS, 0, 1);
  g_autoptr (WeftData) y = new_filled (f, FEW_WORDS, 1, 1);

  OK (weft_mpi_wait_all (f->comm, &last_error));
  if (f->rank == 1)
    sum_unless_broken (f, (Sum){ "pull x", .rank = 1, .uses = { { y, UPDATE }, { x, READ } } });
  else
    sum_unless_broken (f, (Sum){ "pull y", .uses = { { x, UPDATE }, { y, READ } } });
  expect_mismatch (f, "The ranks first differ in call 6: rank ? pushed \"pull ?\", and rank ? "
                      "pushed \"pull ?\"");
}

/* Rank 0 has a large value for rank 1, which has left the push out. */
static void
test_nobody_receives (Fixture *f)
{
  g_autoptr (WeftData) x = new_filled (f, MANY_WORDS, 0, 1);

  if (f->rank != 1)
    sum_unless_broken (f, (Sum){ "use", .rank = 1, .names_rank = TRUE, .uses = { { x, READ } } });
  expect_mismatch (f, "The ranks first differ in call 3: *rank 1 called weft_mpi_wait_all()*");
}

/* The message has the right number and size, and is of other data. */
static void
test_wrong_value_is_refused (Fixture *f)
{
  g_autoptr (WeftData) x = new_filled (f, FEW_WORDS, 0, 1);
  g_autoptr (WeftData) y = new_filled (f, FEW_WORDS, 0, 2);
  g_autoptr (WeftData) z = new_words (f, FEW_WORDS, 1);

  OK (weft_mpi_wait_all (f->comm, &last_error));
  sum_unless_broken (
      f, (Sum){ .rank = 1, .uses = { { z, OVERWRITE }, { f->rank == 1 ? x : y, READ } } });
  if (f->rank == 1) {
    g_assert_false (weft_data_wait (z, &last_error));
    g_clear_error (&last_error);
  }
  expect_mismatch (f, "The ranks first differ in call 7: * pushed an operation with different*");
}

static void
test_among_many_calls (Fixture *f)
{
  for (int call = 1; call <= 10000; call++) {
    g_autoptr (GError) error = NULL;

    if (!weft_mpi_set_copy_budget (f->comm, call == 6002 && f->rank == 3, &error))
      g_assert_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH);
    if (call == 6001)
      MPI_Barrier (MPI_COMM_WORLD);
  }
  expect_mismatch (f, "The ranks first differ in one of the calls 6001 to 6004");
}

/* Only rank 0 waits, and the others are in a collective that it joins afterwards. Under two of the
 * engines they have never used data with a home. */
static void
test_wait_against_collective (Fixture *f)
{
  gboolean has_data = g_str_equal (weft_engine_get_name (f->engine), "ThreadedEngine");
  WeftBuffer *count = new_ints (f, 1, 1);

  if (has_data)
    weft_data_free (new_filled (f, FEW_WORDS, 0, 1));
  if (f->rank == 0)
    expect_refusal (weft_mpi_wait_all (f->comm, &last_error), WEFT_MPI_ERROR,
                    WEFT_MPI_ERROR_MISMATCH, has_data ? "*in call 3" : "*in call 1");
  OK (weft_mpi_all_reduce (f->comm, count, count, MPI_INT, MPI_SUM, &last_error));
  expect_ints (f, count, f->size, 1);
  expect_mismatch (f, "The ranks first differ in call ?");
}

static void *
enter_barrier (void *data)
{
  MPI_Barrier (MPI_COMM_WORLD);
  return NULL;
}

/* Rank 1 waits for a buffer that rank 0 sends when it knows where ranks 2 and 3 differ. A thread
 * that is in MPI keeps that from being a deadlock meanwhile. */
static void
test_verdict_needs_no_call (Fixture *f)
{
  WeftBuffer *buffer = new_ints (f, 1, f->rank);
  pthread_t thread;

  weft_data_free (new_words (f, FEW_WORDS, f->rank == 3));
  if (f->rank == 1) {
    pthread_create (&thread, NULL, enter_barrier, NULL);
    OK (weft_mpi_receive (f->comm, buffer, 0, &last_error));
    expect_ints (f, buffer, 0, 1);
  }
  expect_refusal (weft_mpi_wait_all (f->comm, &last_error), WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                  "*in call 1: *");
  if (f->rank == 0)
    OK (weft_mpi_send (f->comm, buffer, 1, &last_error));
  if (f->rank == 1)
    pthread_join (thread, NULL);
  else
    enter_barrier (NULL);
}

/* One rank leaves a call out, makes @n_calls more, and goes into a barrier of MPI's own. The others
 * join it after their wait. */
static void
differ_before_barrier (Fixture *f, int odd_rank, int n_calls, const char *pattern)
{
  weft_data_free (new_words (f, FEW_WORDS, 0));
  if (f->rank != odd_rank)
    OK (weft_mpi_drop_copies (f->comm, NULL, &last_error));
  for (int i = 0; i < (f->rank == odd_rank ? n_calls : 4 * n_calls); i++)
    weft_mpi_set_copy_budget (f->comm, 1, NULL);
  if (f->rank != odd_rank)
    expect_refusal (weft_mpi_wait_all (f->comm, &last_error), WEFT_MPI_ERROR,
                    WEFT_MPI_ERROR_MISMATCH, pattern);
  MPI_Barrier (MPI_COMM_WORLD);
  expect_mismatch (f, "The ranks first differ in *");
}

static void
test_plain_mpi (Fixture *f)
{
  differ_before_barrier (f, 2, 1, "*in call 2: *rank 2 called weft_mpi_set_copy_budget()*");
}

/* The others have thinned out their samples more than rank 0 has. */
static void
test_plain_mpi_after_many_calls (Fixture *f)
{
  differ_before_barrier (f, 0, 5001, "The ranks first differ in *");
}

/* The last rank has no thread that could answer, while rank 0 finds that rank 1 differs. */
static void
test_silent_rank (Fixture *f)
{
  g_autofree char *pattern =
      g_strdup_printf ("The ranks differ in call ? or earlier, and rank %d does not*", f->size - 1);

  restart (f, "NaiveEngine", NULL);
  weft_data_free (new_words (f, FEW_WORDS, f->rank == 1));
  if (f->rank < f->size - 1)
    expect_refusal (weft_mpi_wait_all (f->comm, &last_error), WEFT_MPI_ERROR,
                    WEFT_MPI_ERROR_MISMATCH, pattern);
  MPI_Barrier (MPI_COMM_WORLD);
  expect_mismatch (f, "The ranks first differ in call 1: *");
}

static void
test_one_rank_leaves (Fixture *f)
{
  g_autoptr (WeftData) x = new_filled (f, FEW_WORDS, 1, 1);

  if (f->rank != 1)
    expect_refusal (weft_mpi_data_read (f->comm, x, NULL, &last_error), WEFT_MPI_ERROR,
                    WEFT_MPI_ERROR_MISMATCH, "*in call 3: *rank 1 left the communicator*");
  g_clear_pointer (&f->comm, weft_mpi_comm_free);
}

static void
test_free_warns (Fixture *f)
{
  weft_data_free (new_words (f, FEW_WORDS, f->rank));
  if (f->rank == 0)
    g_test_expect_message ("Weft", G_LOG_LEVEL_WARNING,
                           "*freed: The ranks first differ in call 1*");
  g_clear_pointer (&f->comm, weft_mpi_comm_free);
  g_test_assert_expected_messages ();
}

void
add_mismatch_tests (void)
{
  add_test ("/mismatches/sizes", ANY_ENGINE, test_sizes);
  add_test ("/mismatches/both-receive", ANY_ENGINE, test_both_receive);
  add_test ("/mismatches/nobody-receives", ANY_ENGINE, test_nobody_receives);
  add_test ("/mismatches/wrong-value-is-refused", ANY_ENGINE, test_wrong_value_is_refused);
  add_test ("/mismatches/among-many-calls", THREADED, test_among_many_calls);
  add_test ("/mismatches/wait-against-collective", ANY_ENGINE, test_wait_against_collective);
  add_test ("/mismatches/verdict-needs-no-call", ANY_ENGINE, test_verdict_needs_no_call);
  add_test ("/mismatches/plain-mpi", THREADED, test_plain_mpi);
  add_test ("/mismatches/plain-mpi-after-many-calls", ONE_ENGINE, test_plain_mpi_after_many_calls);
  add_test ("/mismatches/silent-rank", ONE_ENGINE, test_silent_rank);
  add_test ("/mismatches/one-rank-leaves", ANY_ENGINE, test_one_rank_leaves);
  add_test ("/mismatches/free-warns", ANY_ENGINE, test_free_warns);
}
