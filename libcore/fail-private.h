/* SPDX-License-Identifier: Apache-2.0 */

/* The errors that many places give. */

#pragma once

#include <weft/weft-error.h>

/* Each returns FALSE. */
G_GNUC_PRINTF (2, 3) gboolean weft_fail_argument (GError **error, const char *format, ...);
gboolean weft_fail_memory (GError **error, const char *purpose);
gboolean weft_fail_shutdown (GError **error);

/* GLib makes a lock for the first GError of the process, and publishes it in a way that
 * ThreadSanitizer cannot see. Without this, two threads that fail at once look like a race. */
void weft_prepare_errors (void);
