/* SPDX-License-Identifier: Apache-2.0 */

#include "fail-private.h"

#include <pthread.h>

void
weft_set_error (GError **error, WeftError code, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_propagate_error (error, g_error_new_valist (WEFT_ERROR, code, format, args));
  va_end (args);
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
