/* SPDX-License-Identifier: Apache-2.0 */

#include "watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

/* A thread, since ThreadSanitizer holds a signal back while its target sleeps on a raw futex. */
static pthread_t watchdog;
static sem_t stopped;

static int
get_limit_in_seconds (void)
{
  const char *given = g_getenv ("WEFT_TEST_TIMEOUT");

  if (given != NULL)
    return (int) g_ascii_strtoll (given, NULL, 10);
  return g_test_slow () ? 900 : 60;
}

static void *
watch (void *test_path)
{
  int limit = get_limit_in_seconds ();
  struct timespec deadline;

  clock_gettime (CLOCK_REALTIME, &deadline);
  deadline.tv_sec += limit;
  while (sem_timedwait (&stopped, &deadline) != 0) {
    if (errno == ETIMEDOUT) {
      g_print ("Bail out! %s hangs: not done after %d s\n", (const char *) test_path, limit);
      abort ();
    }
  }
  return NULL;
}

void
watchdog_start (const char *test_path)
{
  sem_init (&stopped, 0, 0);
  g_assert_cmpint (pthread_create (&watchdog, NULL, watch, (void *) test_path), ==, 0);
}

void
watchdog_stop (void)
{
  sem_post (&stopped);
  pthread_join (watchdog, NULL);
  sem_destroy (&stopped);
}
