/* SPDX-License-Identifier: Apache-2.0 */

#include "words.h"

typedef struct {
  Sum sum;
  int pusher;
  gsize lengths[3];
} Call;

static gboolean
run_sum (WeftRunContext *run, gpointer data, GError **error)
{
  const Call *call = data;
  const WeftUse *uses = call->sum.uses;
  gint64 value = call->sum.value;

  g_assert_cmpint (call->pusher, ==, call->sum.rank);
  if (call->sum.fails) {
    g_set_error_literal (error, TEST_ERROR, 7, "Disk full");
    return FALSE;
  }

  for (gsize i = 0; i < G_N_ELEMENTS (call->lengths); i++) {
    if (uses[i].mode == WEFT_USE_READ)
      value += *(const gint64 *) weft_run_context_get_data (run, i);
  }
  for (gsize i = 0; i < G_N_ELEMENTS (call->lengths); i++) {
    gint64 *words = uses[i].mode > WEFT_USE_READ ? weft_run_context_get_data (run, i) : NULL;

    for (gsize j = 0; words != NULL && j < call->lengths[i]; j++)
      words[j] = value + (uses[i].mode != WEFT_USE_OVERWRITE ? words[j] : 0);
  }
  return TRUE;
}

gboolean
try_sum (Fixture *f, Sum sum, GError **error)
{
  Call call = { .sum = sum, .pusher = f->rank };
  WeftOpDesc op = {
    .name = sum.name, .func = run_sum, .data = &call, .data_size = sizeof call, .uses = sum.uses
  };

  for (; op.n_uses < G_N_ELEMENTS (sum.uses) && sum.uses[op.n_uses].data != NULL; op.n_uses++)
    call.lengths[op.n_uses] = weft_data_get_size (sum.uses[op.n_uses].data) / sizeof (gint64);
  return sum.names_rank ? weft_mpi_push_on (f->comm, sum.rank, &op, error)
                        : weft_mpi_push (f->comm, &op, error);
}

WeftData *
new_words (Fixture *f, gsize length, int home)
{
  WeftData *data = weft_mpi_data_new (f->comm, length * sizeof (gint64), home, &last_error);

  OK (data != NULL);
  return data;
}

WeftData *
new_filled (Fixture *f, gsize length, int home, gint64 value)
{
  WeftData *data = new_words (f, length, home);

  SUM (f, .value = value, .rank = home, .uses = { { data, WEFT_USE_OVERWRITE } });
  return data;
}

void
expect_words (Fixture *f, WeftData *data, gint64 value)
{
  gsize length = weft_data_get_size (data) / sizeof (gint64);
  g_autofree gint64 *words = g_new0 (gint64, length);

  OK (weft_mpi_data_read (f->comm, data, words, &last_error));
  for (gsize i = 0; i < length; i++)
    g_assert_cmpint (words[i], ==, value);
}

gboolean
add_words (WeftRunContext *run, gpointer into, gconstpointer from, gsize size, GError **error)
{
  for (gsize i = 0; i < size / sizeof (gint64); i++)
    ((gint64 *) into)[i] += ((const gint64 *) from)[i];
  return TRUE;
}

gboolean
must_not_run (WeftRunContext *run, gpointer data, GError **error)
{
  g_assert_not_reached ();
}

void
restart_with (Fixture *f, const char *other_type, const char *setting, const char *value)
{
  g_autoptr (WeftSettings) settings = weft_settings_new ();
  g_autofree char *type =
      g_strdup (other_type != NULL ? other_type : weft_engine_get_name (f->engine));

  weft_mpi_comm_free (f->comm);
  weft_engine_unref (f->engine);
  OK (weft_settings_set (settings, "MXNET_CPU_WORKER_NTHREADS", "1", &last_error));
  if (value != NULL)
    OK (weft_settings_set (settings, setting, value, &last_error));
  OK ((f->engine = weft_engine_new_full (type, settings, &last_error)) != NULL);
  OK ((f->comm = weft_mpi_comm_new (f->engine, MPI_COMM_WORLD, &last_error)) != NULL);
}

void
restart (Fixture *f, const char *other_type, const char *budget)
{
  restart_with (f, other_type, "WEFT_CPU_MEMORY", budget);
}
