/* SPDX-License-Identifier: Apache-2.0 */

/* Ranks that wait for each other. */

#include "words.h"

static void
expect_deadlock (gboolean has_succeeded, const char *pattern)
{
  expect_refusal (has_succeeded, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH, pattern);
}

static void
expect_stuck (Fixture *f, WeftBuffer *buffer, const char *pattern)
{
  expect_failure (f, buffer, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH, pattern);
}

static WeftMpiComm *
new_comm (Fixture *f, MPI_Comm ranks)
{
  WeftMpiComm *comm = weft_mpi_comm_new (f->engine, ranks, &last_error);

  OK (comm != NULL);
  return comm;
}

/* After a deadlock the push fails, and before it the transfer. */
static void
expect_no_transfer (Fixture *f, gboolean is_pushed, WeftBuffer *buffer, const char *pattern)
{
  if (is_pushed)
    expect_stuck (f, buffer, pattern);
  else
    expect_deadlock (is_pushed, pattern);
}

static void
test_wait_against_receive (Fixture *f)
{
  const char *pattern =
      "*Deadlock: rank 0 waits for rank 1 in call 3; rank 1 waits for a buffer from rank 0";
  WeftBuffer *buffer = new_ints (f, SMALL, 5);

  weft_data_free (new_filled (f, FEW_WORDS, 0, 1));
  MPI_Barrier (MPI_COMM_WORLD);
  if (f->rank == 1) {
    OK (weft_mpi_receive (f->comm, buffer, 0, &last_error));
    expect_stuck (f, buffer, pattern);
    expect_first (buffer, 5);
  }
  expect_deadlock (weft_mpi_wait_all (f->comm, &last_error), pattern);
  expect_deadlock (weft_mpi_send (f->comm, buffer, 0, &last_error), pattern);
  expect_deadlock (weft_mpi_drop_copies (f->comm, NULL, &last_error), pattern);

  restart (f, NULL, NULL);
  expect_in_step (f);
}

/* Whether the mismatch or the deadlock is found first, the waits tell where the calls differ. */
static void
test_mismatch_before_receive (Fixture *f)
{
  WeftBuffer *buffer = new_ints (f, SMALL, 0);

  weft_data_free (new_words (f, FEW_WORDS, f->rank == 1));
  MPI_Barrier (MPI_COMM_WORLD);
  if (f->rank == 1) {
    OK (weft_mpi_receive (f->comm, buffer, 0, &last_error));
    expect_stuck (f, buffer, "receive: Deadlock: *");
  }
  expect_deadlock (weft_mpi_wait_all (f->comm, &last_error), "The ranks first differ in call 1: *");
  if (f->rank == 0)
    expect_no_transfer (f, weft_mpi_receive (f->comm, buffer, 1, &last_error), buffer,
                        "*Deadlock: *");
  MPI_Barrier (MPI_COMM_WORLD);
}

/* Rank 1 has made a call less, so it never sends the value that rank 0 waits for. */
static void
test_value_against_send (Fixture *f)
{
  g_autoptr (WeftData) x = new_filled (f, FEW_WORDS, 1, 1);
  WeftBuffer *buffer = new_ints (f, LARGE, 0);
  Sum use = { .names_rank = TRUE, .uses = { { x, READ } } };

  if (f->rank > 1)
    OK (try_sum (f, use, &last_error));
  MPI_Barrier (MPI_COMM_WORLD);
  if (f->rank == 0) {
    OK (try_sum (f, use, &last_error));
    expect_deadlock (weft_engine_wait_all (f->engine, &last_error), "*Deadlock: *");
  } else if (f->rank == 1) {
    OK (weft_mpi_send (f->comm, buffer, 0, &last_error));
    expect_deadlock (weft_engine_wait_all (f->engine, &last_error),
                     "send: Deadlock: *in call 3; rank 1 waits for rank 0 to receive a buffer");
  }
  MPI_Barrier (MPI_COMM_WORLD);
  expect_deadlock (weft_mpi_wait_all (f->comm, &last_error), "Deadlock: *");
}

/* The thread that looks for stalls has a timer, and must not count. */
static void
test_ring_of_receives (Fixture *f)
{
  restart_with (f, NULL, "WEFT_STALL_SECONDS", "100");

  WeftBuffer *buffer = new_ints (f, SMALL, 0);

  OK (weft_mpi_receive (f->comm, buffer, f->next, &last_error));
  expect_stuck (f, buffer,
                "receive: Deadlock: rank 0 waits for a buffer from rank 1; rank 1 waits for a "
                "buffer from rank 2; *from rank 0");
}

/* The other ranks are in a barrier, and have no part in it. */
static void
test_both_send (Fixture *f)
{
  if (f->rank < 2) {
    OK (weft_mpi_send (f->comm, new_ints (f, LARGE, 0), 1 - f->rank, &last_error));
    expect_deadlock (weft_engine_wait_all (f->engine, &last_error),
                     "send: Deadlock: rank 0 waits for rank 1 to receive a buffer; *");
  }
  MPI_Barrier (MPI_COMM_WORLD);

  /* They hear of it when they next need one of the two. */
  if (f->rank >= 2) {
    WeftBuffer *buffer = new_ints (f, SMALL, 0);

    expect_no_transfer (f, weft_mpi_receive (f->comm, buffer, 0, &last_error), buffer,
                        "*Deadlock: *");
  }
}

static void
test_collective_against_receive (Fixture *f)
{
  const char *pattern = "*Deadlock: rank 0 waits for the others in collective 1; rank 2 waits "
                        "for a buffer from rank 0";
  WeftBuffer *buffer = new_ints (f, SMALL, 0);

  gboolean is_pushed =
      f->rank == 2 ? weft_mpi_receive (f->comm, buffer, 0, &last_error)
                   : weft_mpi_all_reduce (f->comm, buffer, buffer, MPI_INT, MPI_SUM, &last_error);
  expect_no_transfer (f, is_pushed, buffer, pattern);
}

static void
test_waits_on_two_communicators (Fixture *f)
{
  g_autoptr (WeftMpiComm) other = new_comm (f, MPI_COMM_WORLD);
  WeftMpiComm *comms[] = { f->comm, other };

  for (int i = 0; i < 2; i++)
    expect_deadlock (weft_mpi_wait_all (comms[(i + (f->rank == 1)) % 2], &last_error),
                     "Deadlock: rank 0 waits for rank 1 in call 1 on communicator 1; rank 1 waits "
                     "for rank 0 in call 1 on communicator 2");
}

static void
test_communicators_of_some_ranks (Fixture *f)
{
  WeftBuffer *buffer = new_ints (f, SMALL, 0);
  MPI_Comm pair;

  MPI_Comm_split (MPI_COMM_WORLD, f->rank == 1 || f->rank == 2, f->rank, &pair);

  g_autoptr (WeftMpiComm) other = new_comm (f, pair);
  MPI_Comm_free (&pair);

  /* Rank 0 waits for rank 1, that for rank 2 in their pair, and that for rank 0. */
  if (f->rank <= 2)
    OK (weft_mpi_receive (f->rank == 1 ? other : f->comm, buffer, f->rank < 2, &last_error));
  if (f->rank == 0 || f->rank == 2)
    expect_stuck (f, buffer, "*; rank 0 waits for a buffer from rank 1 on communicator 2; *");

  /* The pair's communicator is not rank 0's, and goes on working. */
  if (f->rank == 2)
    OK (weft_mpi_send (other, new_ints (f, SMALL, 9), 0, &last_error));
  if (f->rank == 1)
    expect_ints (f, buffer, 9, 1);
  MPI_Barrier (MPI_COMM_WORLD);
}

static void
test_frees_in_other_order (Fixture *f)
{
  MPI_Comm pair;

  MPI_Comm_split (MPI_COMM_WORLD, f->rank < 2, f->rank, &pair);
  if (f->rank < 2) {
    WeftMpiComm *first = new_comm (f, pair), *second = new_comm (f, pair);

    if (f->rank == 0)
      g_test_expect_message ("Weft", G_LOG_LEVEL_WARNING,
                             "Deadlock: rank 0 waits for the others in weft_mpi_comm_free() "
                             "on communicator 2; rank 1 *on communicator 3");
    weft_mpi_comm_free (f->rank == 0 ? first : second);
    g_test_assert_expected_messages ();
    weft_mpi_comm_free (f->rank == 0 ? second : first);
  }
  MPI_Comm_free (&pair);
  expect_in_step (f);
}

void
add_deadlock_tests (void)
{
  if (!can_find_deadlocks ())
    return;

  add_test ("/deadlocks/wait-against-receive", ANY_ENGINE, test_wait_against_receive);
  add_test ("/deadlocks/mismatch-before-receive", ANY_ENGINE, test_mismatch_before_receive);
  add_test ("/deadlocks/value-against-send", ANY_ENGINE, test_value_against_send);
  add_test ("/deadlocks/ring-of-receives", ANY_ENGINE, test_ring_of_receives);
  add_test ("/deadlocks/both-send", ANY_ENGINE, test_both_send);
  add_test ("/deadlocks/collective-against-receive", ANY_ENGINE, test_collective_against_receive);
  add_test ("/deadlocks/waits-on-two-communicators", ANY_ENGINE, test_waits_on_two_communicators);
  add_test ("/deadlocks/communicators-of-some-ranks", ANY_ENGINE, test_communicators_of_some_ranks);
  add_test ("/deadlocks/frees-in-other-order", ANY_ENGINE, test_frees_in_other_order);
}
