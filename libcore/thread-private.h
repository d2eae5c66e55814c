/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <glib.h>
#include <pthread.h>

/* Starts a joinable thread named "@name-@index", with asynchronous signals blocked so that they
 * reach the host's threads. Fails with NO_RESOURCES. */
gboolean weft_thread_start (pthread_t *thread, const char *name, guint index,
                            void *(*func) (void *), void *data, GError **error);
