/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include "base/thread-traits-private.h"

#include <pthread.h>

/* Below each stack. A large frame would step over the usual single page, into other memory. */
#define WEFT_STACK_GUARD_SIZE ((gsize) 256 * 1024)

/* The C library's default follows the limit of the main thread's stack, but is 2 MiB if that has
 * none. */
#define WEFT_LEAST_DEFAULT_STACK_SIZE ((gsize) 8 << 20)

/* Starts a thread named "@name-@index", with a signal stack. It is joinable unless @thread is NULL.
 * It gets a copy of @traits, or with NULL those that weft_thread_traits_init() gives without
 * settings. Fails with NO_RESOURCES. */
gboolean weft_thread_start (pthread_t *thread, const char *name, guint index,
                            const WeftThreadTraits *traits, void *(*func) (void *), void *data,
                            GError **error);

gboolean weft_thread_start_detached (const char *name, const WeftThreadTraits *traits,
                                     void *(*func) (void *), void *data);

/* It is no cancellation point. Inside a fork's handlers it may give up, and detach the thread. */
void weft_thread_join (pthread_t thread);

/* Gives the calling thread a stack on which a signal's handler can run when its own has overflowed.
 * Returns that memory, or NULL if the thread has such a stack already or memory is out. */
gpointer weft_thread_add_signal_stack (void);

/* On the forking thread. If that is one of Weft's, the child has no other to receive signals, and a
 * program that it executes would keep them blocked. */
void weft_thread_adapt_to_child (void);

/* The calling thread's id in the kernel. Only the first call on a thread is a system call. */
guint32 weft_get_thread_id (void);
