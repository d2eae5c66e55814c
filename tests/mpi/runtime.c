/* SPDX-License-Identifier: Apache-2.0 */

#include "fixture.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Open MPI leaves memory behind when it starts and ends, so leaks are looked for in between. */
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's */
void __lsan_disable (void) __attribute__ ((weak));
void __lsan_enable (void) __attribute__ ((weak));
void __lsan_do_leak_check (void) __attribute__ ((weak));
const char *__lsan_default_suppressions (void);

/* Its process manager also loses a few bytes for each peer, on a thread of its own. */
const char *
__lsan_default_suppressions (void)
{
  return "leak:libpmix.so";
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

void
start_mpi (int *argc, char ***argv)
{
  int level, rank;

  if (__lsan_disable != NULL)
    __lsan_disable ();
  MPI_Init_thread (argc, argv, MPI_THREAD_MULTIPLE, &level);
  if (__lsan_enable != NULL)
    __lsan_enable ();

  MPI_Comm_rank (MPI_COMM_WORLD, &rank);
  if (rank != 0)
    g_assert_nonnull (freopen ("/dev/null", "w", stdout));
}

void
stop_mpi (void)
{
  if (__lsan_do_leak_check != NULL)
    __lsan_do_leak_check ();
  MPI_Finalize ();
}

gboolean
can_find_deadlocks (void)
{
  g_autofree char *system_call = NULL;
  gpointer list;
  size_t size;

  return __lsan_enable == NULL &&
         g_file_get_contents ("/proc/self/syscall", &system_call, NULL, NULL) &&
         syscall (SYS_get_robust_list, 0, &list, &size) == 0;
}
