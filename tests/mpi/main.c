/* SPDX-License-Identifier: Apache-2.0 */

/* Rank 0 reports. A failure on any rank aborts it, and the launcher then ends the rest. */

#include "fixture.h"

#include "harness/tasks.h"

#include <unistd.h>

#define SECONDS_FOR_A_TEST 120

typedef struct {
  const char *engine;
  void (*func) (Fixture *f);
} Case;

static void
run_case (gconstpointer data)
{
  const Case *test = data;
  g_autoptr (WeftSettings) settings = weft_settings_new ();
  Fixture f = { .buffers = g_ptr_array_new_with_free_func ((GDestroyNotify) weft_buffer_free) };

  alarm (SECONDS_FOR_A_TEST);
  tasks_mark ();

  /* With one worker, a transfer that held it would hang the tests of order. */
  OK (weft_settings_set (settings, "MXNET_CPU_WORKER_NTHREADS", "1", &last_error));
  OK ((f.engine = weft_engine_new_full (test->engine, settings, &last_error)) != NULL);
  OK ((f.comm = weft_mpi_comm_new (f.engine, MPI_COMM_WORLD, &last_error)) != NULL);
  f.rank = weft_mpi_comm_get_rank (f.comm);
  f.size = weft_mpi_comm_get_size (f.comm);
  f.next = (f.rank + 1) % f.size;
  f.previous = (f.rank + f.size - 1) % f.size;
  g_assert_cmpint (f.size, >=, 3);

  test->func (&f);

  /* The shutdown warns of any failure that the test has not expected, which is fatal. */
  g_ptr_array_unref (f.buffers);
  weft_mpi_comm_free (f.comm);
  weft_engine_unref (f.engine);
}

void
add_test (const char *path, Engines engines, void (*func) (Fixture *f))
{
  const char *const names[] = { "NaiveEngine", "ThreadedEngine", "ThreadedEnginePerDevice" };

  const gsize first[] = { [ANY_ENGINE] = 0, [THREADED] = 1, [ONE_ENGINE] = 2 };

  for (gsize i = first[engines]; i < G_N_ELEMENTS (names); i++) {
    g_autofree char *full_path = g_strconcat (path, "/", names[i], NULL);

    g_test_add_data_func_full (full_path, g_memdup2 (&(Case){ names[i], func }, sizeof (Case)),
                               run_case, g_free);
  }
}

int
main (int argc, char **argv)
{
  start_mpi (&argc, &argv);
  g_test_init (&argc, &argv, NULL);
  add_order_tests ();
  add_failure_tests ();
  add_life_tests ();
  add_home_tests ();
  add_home_failure_tests ();
  add_mismatch_tests ();
  add_deadlock_tests ();
  add_slow_rank_tests ();
  add_polling_tests ();
  add_type_tests ();
#ifdef ON_STAND_IN
  add_gpu_tests ();
#endif
  int status = g_test_run ();

  stop_mpi ();
  return status;
}
