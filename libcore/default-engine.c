/* SPDX-License-Identifier: Apache-2.0 */

#include <weft/weft-engine.h>

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic (WeftEngine *) default_engine;
static pid_t maker; /* published by default_engine */

WeftEngine *
weft_engine_get_default (GError **error)
{
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

  WeftEngine *engine = atomic_load_explicit (&default_engine, memory_order_acquire);
  if (G_LIKELY (engine != NULL))
    return engine;

  pthread_mutex_lock (&mutex);
  engine = atomic_load_explicit (&default_engine, memory_order_relaxed);
  if (engine == NULL) {
    engine = weft_engine_new (NULL, error);
    maker = getpid ();
    atomic_store_explicit (&default_engine, engine, memory_order_release);
  }
  pthread_mutex_unlock (&mutex);
  return engine;
}

/* Logs the failures that nobody asked for. It must not wait: exit() may come from an operation, or
 * with a completion outstanding. A forked child may have inherited held locks, so it does nothing.
 */
__attribute__ ((destructor)) static void
notify_at_exit (void)
{
  WeftEngine *engine = atomic_load_explicit (&default_engine, memory_order_acquire);

  if (engine != NULL && maker == getpid ())
    weft_engine_notify_shutdown (engine);
}
