/* SPDX-License-Identifier: Apache-2.0 */

#include "completion-private.h"

#include <weft/weft-engine-vtable.h>

typedef struct {
  WeftCompletion head;
  WeftCompletionFunc func;
  gpointer data;
} Callback;

static void
finish_callback (WeftCompletion *done, GError *error)
{
  Callback callback = *(Callback *) done;

  g_free (done);
  callback.func (callback.data, error);
}

WeftCompletion *
weft_completion_new (WeftCompletionFunc func, gpointer data)
{
  g_return_val_if_fail (func != NULL, NULL);

  Callback *callback = g_try_new (Callback, 1);
  if (callback == NULL)
    return NULL;

  *callback = (Callback){ .head.finish = finish_callback, .func = func, .data = data };
  return &callback->head;
}

void
weft_completion_finish (WeftCompletion *done, GError *error)
{
  g_return_if_fail (done != NULL);

  done->finish (done, error);
}
