/* SPDX-License-Identifier: Apache-2.0 */
#include <weft/weft.h>

static gboolean
scale (WeftRunContext *run, gpointer data, GError **error)
{
  int **numbers = data;
  *numbers[0] *= *numbers[1];
  return TRUE;
}

int
main (void)
{
  g_autoptr (GError) error = NULL;
  WeftEngine *engine = weft_engine_get_default (&error);
  if (engine == NULL)
    g_error ("%s", error->message);

  int x = 2, y = 3;
  g_autoptr (WeftVar) a = weft_var_new (engine), b = weft_var_new (engine); /* stand for x and y */
  /* The two squares may run at once. The product waits for both. */
  WeftOpDesc xx = { .func = scale, .data = (int *[]){ &x, &x }, WEFT_WRITES (a) };
  WeftOpDesc yy = { .func = scale, .data = (int *[]){ &y, &y }, WEFT_WRITES (b) };
  WeftOpDesc xy = { .func = scale, .data = (int *[]){ &x, &y }, WEFT_READS (b), WEFT_WRITES (a) };
  if (!weft_engine_push (engine, &xx, &error) || !weft_engine_push (engine, &yy, &error) ||
      !weft_engine_push (engine, &xy, &error) || !weft_var_wait (a, &error))
    g_error ("%s", error->message);
  g_print ("%d\n", x); /* 36 */
}
