/* SPDX-License-Identifier: Apache-2.0 */

#include "call.h"

#include "latch.h"
#include "outcome.h"

#include <pthread.h>

struct Call {
  Fixture *fixture;
  CallFunc func;
  gpointer data;
  pthread_t thread;
  Latch begun;
  Latch returned;
  gboolean finished;
  gboolean succeeded;
  GError *error;
};

typedef struct {
  CallFunc func;
  gpointer data;
  guint n_threads;
  Latch arrived;
} Race;

static void *
call_run (void *data)
{
  Call *call = data;

  latch_raise (&call->begun);
  call->succeeded = call->func (call->fixture, call->data, &call->error);
  latch_raise (&call->returned);
  return NULL;
}

static void
call_free (gpointer data)
{
  g_autofree Call *call = data;

  if (!call->finished)
    assert_succeeds (call_finish, call);
}

Call *
call_start (Fixture *f, CallFunc func, gpointer data)
{
  Call *call = g_new (Call, 1);

  *call = (Call){ .fixture = f, .func = func, .data = data };
  g_assert_cmpint (pthread_create (&call->thread, NULL, call_run, call), ==, 0);
  harness_defer (STAGE_BEFORE_SHUTDOWN, call_free, call);
  return call;
}

gboolean
call_has_returned (Call *call)
{
  return latch_get (&call->returned) > 0;
}

gboolean
call_stays_blocked (Call *call)
{
  latch_await (&call->begun, 1);
  give_faults_a_chance ();
  return !call_has_returned (call);
}

gboolean
call_finish (Call *call, GError **error)
{
  pthread_join (call->thread, NULL);
  call->finished = TRUE;
  if (call->error != NULL)
    g_propagate_error (error, g_steal_pointer (&call->error));
  return call->succeeded;
}

static gboolean
join_race (Fixture *f, gpointer data, GError **error)
{
  Race *race = data;

  latch_raise (&race->arrived);
  latch_await (&race->arrived, race->n_threads);
  return race->func (f, race->data, error);
}

void
call_together (Fixture *f, guint n_threads, CallFunc func, gpointer data)
{
  Race race = { .func = func, .data = data, .n_threads = n_threads };
  g_autofree Call **calls = g_new (Call *, n_threads);

  for (guint i = 0; i < n_threads; i++)
    calls[i] = call_start (f, join_race, &race);
  for (guint i = 0; i < n_threads; i++)
    assert_succeeds (call_finish, calls[i]);
}

gboolean
do_wait_var (Fixture *f, gpointer var, GError **error)
{
  return weft_var_wait (var, error);
}

gboolean
do_wait_all (Fixture *f, gpointer unused, GError **error)
{
  return weft_engine_wait_all (f->engine, error);
}

gboolean
do_stop (Fixture *f, gpointer unused, GError **error)
{
  return weft_engine_stop (f->engine, error);
}

gboolean
do_shutdown (Fixture *f, gpointer unused, GError **error)
{
  return weft_engine_shutdown (f->engine, error);
}
