/* SPDX-License-Identifier: Apache-2.0 */

/* Lets the host's own fork handlers call Weft.
 *
 * A handler that the host registered before Weft was loaded runs inside Weft's: while the forking
 * thread holds the locks of all engines, and in the child before the engines are reset. So a public
 * call that needs any of those locks first makes the fork give them up. */

#pragma once

#include <glib.h>
#include <stdatomic.h>

typedef struct {
  /* In the child it finishes the fork instead, and gives FALSE: no lock is to be taken again. */
  gboolean (*unlock) (void);
  void (*lock) (void);
} WeftForkLocks;

/* NULL unless the calling thread holds the locks for a fork. The handlers in process/ write it. */
extern _Thread_local const WeftForkLocks *weft_held_fork_locks
    __attribute__ ((tls_model ("initial-exec")));

/* Above 0 while the calling thread is inside fork(), between a pair of Weft's handlers. Other
 * libraries' handlers may then hold their locks. */
extern _Thread_local guint weft_fork_handler_depth __attribute__ ((tls_model ("initial-exec")));

/* How long a thread waits for another that may be held up by those handlers. LLVM's OpenMP runtime
 * is locked by its own, and no thread that uses it can start or exit before the fork is over. */
#define WEFT_TIME_INSIDE_FORK (200 * WEFT_MILLISECOND)

/* In a child, while its forking thread is still in those handlers. */
extern atomic_bool weft_child_is_in_handlers;

static inline const WeftForkLocks *
weft_fork_locks_yield (void)
{
  const WeftForkLocks *locks = weft_held_fork_locks;

  return G_UNLIKELY (locks != NULL) && locks->unlock () ? locks : NULL;
}

static inline void
weft_fork_locks_retake (const WeftForkLocks *const *yielded)
{
  if (G_UNLIKELY (*yielded != NULL))
    (*yielded)->lock ();
}

/* For the rest of the block. It must come before the block takes a lock or enters the fork guard.
 */
#define WEFT_YIELD_FORK_LOCKS                                                                      \
  __attribute__ ((cleanup (weft_fork_locks_retake), unused))                                       \
  const WeftForkLocks *const weft_yielded_locks = weft_fork_locks_yield ()
