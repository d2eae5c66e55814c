/* SPDX-License-Identifier: Apache-2.0 */

/* Ranks that only seem to wait for each other, and must get no error. */

#include "words.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* In milliseconds. It is time for several searches. */
#define DELAY 150

/* It waits as a thread that serves sockets would, and has not called Weft before. */
static void *
send_late (void *data)
{
  Fixture *f = data;

  poll (NULL, 0, DELAY);
  OK (weft_mpi_send (f->comm, f->buffers->pdata[0], 1, &last_error));
  return NULL;
}

static gboolean
take_time (WeftRunContext *run, gpointer data, GError **error)
{
  g_usleep ((gulong) DELAY * 1000);
  return TRUE;
}

/* Rank 0 waits for rank 1's answer to a buffer that it has not sent yet. */
static void
await_answer (Fixture *f, void (*send) (Fixture *f))
{
  WeftBuffer *question = new_ints (f, SMALL, 7 + f->rank), *answer = new_ints (f, SMALL, 0);

  if (f->rank == 0) {
    OK (weft_mpi_receive (f->comm, answer, 1, &last_error));
    send (f);
    expect_ints (f, answer, 7, 1);
  } else if (f->rank == 1) {
    OK (weft_mpi_receive (f->comm, question, 0, &last_error));
    OK (weft_mpi_send (f->comm, question, 0, &last_error));
  }
  OK (weft_mpi_wait_all (f->comm, &last_error));
}

static void
send_from_thread (Fixture *f)
{
  g_thread_unref (g_thread_new (NULL, send_late, f));
}

static void
send_after_operation (Fixture *f)
{
  WeftOpDesc op = { .func = take_time, WEFT_WRITES (weft_buffer_get_var (f->buffers->pdata[0])) };

  OK (weft_engine_push (f->engine, &op, &last_error));
  OK (weft_mpi_send (f->comm, f->buffers->pdata[0], 1, &last_error));
}

static void
send_after_time_out (Fixture *f)
{
  g_assert_false (weft_var_wait_timeout (weft_buffer_get_var (f->buffers->pdata[1]),
                                         (gint64) DELAY * 1000, &last_error));
  expect_refusal (FALSE, WEFT_ERROR, WEFT_ERROR_TIMED_OUT, "*");
  OK (weft_mpi_send (f->comm, f->buffers->pdata[0], 1, &last_error));
}

static void
test_slow_thread (Fixture *f)
{
  await_answer (f, send_from_thread);
}

static void
test_slow_operation (Fixture *f)
{
  await_answer (f, send_after_operation);
}

static void
test_wait_with_limit (Fixture *f)
{
  await_answer (f, send_after_time_out);
}

static sem_t alarm_has_rung;

static void
ring (int number)
{
  sem_post (&alarm_has_rung);
}

static void
send_after_signal (Fixture *f)
{
  struct sigaction old;

  sem_init (&alarm_has_rung, 0, 0);
  sigaction (SIGALRM, &(struct sigaction){ .sa_handler = ring }, &old);
  setitimer (ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = DELAY * 1000L }, NULL);
  while (sem_wait (&alarm_has_rung) != 0)
    continue;
  sigaction (SIGALRM, &old, NULL);
  OK (weft_mpi_send (f->comm, f->buffers->pdata[0], 1, &last_error));
}

/* Gives 0 in the child, after the delay. A fork() would wait for the pending transfers. */
static pid_t
start_late_child (void)
{
  pid_t child = (pid_t) syscall (SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);

  g_assert_cmpint (child, >=, 0);
  if (child == 0)
    poll (NULL, 0, DELAY);
  return child;
}

/* The futex has a thread's id as its value, as that of a join does. A barrier's count may too. */
static void
send_after_other_process (Fixture *f)
{
  atomic_int *word =
      mmap (NULL, sizeof *word, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

  *word = gettid ();

  pid_t child = start_late_child ();

  if (child == 0) {
    *word = 0;
    syscall (SYS_futex, word, FUTEX_WAKE, 1);
    _exit (0);
  }
  while (*word != 0)
    syscall (SYS_futex, word, FUTEX_WAIT, gettid (), NULL);
  waitpid (child, NULL, 0);
  munmap (word, sizeof *word);
  OK (weft_mpi_send (f->comm, f->buffers->pdata[0], 1, &last_error));
}

static void
test_signal_handler (Fixture *f)
{
  await_answer (f, send_after_signal);
}

static void
test_shared_futex (Fixture *f)
{
  await_answer (f, send_after_other_process);
}

static void
suspend_for_a_while (void)
{
  pid_t child = start_late_child ();

  if (child == 0) {
    kill (getppid (), SIGSTOP);
    poll (NULL, 0, 3 * DELAY);
    kill (getppid (), SIGCONT);
    _exit (0);
  }
  waitpid (child, NULL, 0);
}

/* Rank 2 is suspended once it has asked for x, so that send waits behind the smaller ones. Ranks 0
 * and 1 meanwhile wait for each other's values, which come after it. */
static void
test_full_outbox (Fixture *f)
{
  restart (f, NULL, NULL);

  g_autoptr (WeftData) x = new_words (f, SOME_WORDS, 0), y = new_words (f, FEW_WORDS, 1);
  g_autoptr (WeftData) z = new_words (f, FEW_WORDS, 0);

  if (f->rank == 0)
    poll (NULL, 0, 3 * DELAY / 2);
  for (int i = 0; i < 100; i++) {
    g_autoptr (WeftData) small = new_filled (f, 250, 0, i);

    SUM (f, .rank = 2, .names_rank = TRUE, .uses = { { small, READ } });
  }
  SUM (f, .value = 1, .uses = { { x, OVERWRITE } });
  SUM (f, .rank = 2, .names_rank = TRUE, .uses = { { x, READ } });
  SUM (f, .value = 1, .uses = { { x, UPDATE } });
  SUM (f, .rank = 1, .uses = { { y, OVERWRITE }, { x, READ } });
  SUM (f, .uses = { { z, OVERWRITE }, { y, READ } });
  if (f->rank == 2)
    suspend_for_a_while ();
  if (f->rank < 2)
    OK (weft_data_wait (f->rank == 0 ? z : y, &last_error));
  expect_words (f, z, 2);
}

/* Reads the standard error up to the report's line, and then lets rank 1 go on. */
static void *
await_report (void *data)
{
  char text[4096] = "";
  gsize length = 0;

  while (strstr (text, " s.\n  rank 0 waits for rank 1 in call 2\n") == NULL) {
    gssize n_read = read (*(int *) data, text + length, sizeof text - 1 - length);

    g_assert_cmpint (n_read, >, 0);
    length += n_read;
  }
  MPI_Send (NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return NULL;
}

/* Rank 1 is in plain MPI, and has made no wrong call. */
static void
test_report (Fixture *f)
{
  int saved = dup (STDERR_FILENO), ends[2];
  pthread_t reader;

  restart_with (f, NULL, "WEFT_STALL_SECONDS", f->rank == 0 ? "1" : NULL);
  g_assert_no_errno (pipe (ends));

  OK (weft_mpi_drop_copies (f->comm, NULL, &last_error));
  if (f->rank == 0) {
    dup2 (ends[1], STDERR_FILENO);
    pthread_create (&reader, NULL, await_report, ends);
  } else if (f->rank == 1) {
    MPI_Recv (NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  gboolean is_over = weft_mpi_wait_all (f->comm, &last_error);
  dup2 (saved, STDERR_FILENO);
  OK (is_over);
  if (f->rank == 0)
    pthread_join (reader, NULL);
  close (ends[0]);
  close (ends[1]);
  close (saved);
}

void
add_slow_rank_tests (void)
{
  add_test ("/deadlocks/none/slow-thread", ONE_ENGINE, test_slow_thread);
  add_test ("/deadlocks/none/slow-operation", ONE_ENGINE, test_slow_operation);
  add_test ("/deadlocks/none/wait-with-limit", ONE_ENGINE, test_wait_with_limit);
  add_test ("/deadlocks/none/report", ONE_ENGINE, test_report);

  if (!can_find_deadlocks ())
    return;

  add_test ("/deadlocks/none/signal-handler", ONE_ENGINE, test_signal_handler);
  add_test ("/deadlocks/none/shared-futex", ONE_ENGINE, test_shared_futex);
  add_test ("/deadlocks/none/full-outbox", ONE_ENGINE, test_full_outbox);
}
