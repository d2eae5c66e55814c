/* SPDX-License-Identifier: Apache-2.0 */

#include "fail-private.h"

#include <pthread.h>

gboolean
weft_fail_argument (GError **error, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_propagate_error (error,
                     g_error_new_valist (WEFT_ERROR, WEFT_ERROR_INVALID_ARGUMENT, format, args));
  va_end (args);
  return FALSE;
}

gboolean
weft_fail_memory (GError **error, const char *purpose)
{
  g_set_error (error, WEFT_ERROR, WEFT_ERROR_NO_RESOURCES, "Out of memory for %s", purpose);
  return FALSE;
}

gboolean
weft_fail_shutdown (GError **error)
{
  g_set_error_literal (error, WEFT_ERROR, WEFT_ERROR_SHUTDOWN,
                       "The engine is shutting down, or has shut down");
  return FALSE;
}

static void
make_first_error (void)
{
  g_error_free (g_error_new_literal (WEFT_ERROR, WEFT_ERROR_FAILED, ""));
}

void
weft_prepare_errors (void)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;

  pthread_once (&once, make_first_error);
}
