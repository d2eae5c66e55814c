/* SPDX-License-Identifier: Apache-2.0 */

/* Many threads push on the same variables, so no order is known beforehand. Each operation notes
 * what it finds, and afterwards one serial order must explain all the notes. */

#include "program.h"
#include "suite.h"

#include <stdatomic.h>

#define N_PUSHERS 5
#define N_SHARED 6

typedef struct {
  guint64 value;
  guint n_writes;
  /* Relaxed, as readers overlap and it must not lend the engine any order. */
  atomic_uint n_reads;
} Shared;

typedef enum {
  UNTOUCHED,
  READ,
  WRITTEN,
} Access;

typedef struct {
  Shared *shared;
  guint id;
  Access accesses[N_SHARED];
  int priority;
  gboolean is_awaited;

  guint64 value;
  guint n_writes_found[N_SHARED];
  guint n_reads_found[N_SHARED];
} Racer;

typedef struct {
  WeftVar **vars;
  Racer *racers;
  guint n_racers;
  guint n_replayed;
  int bulk_size;
} Pusher;

static gboolean
race (WeftRunContext *run, gpointer data, GError **error)
{
  Racer *racer = data;

  racer->value = racer->id;
  for (guint i = 0; i < N_SHARED; i++) {
    Shared *shared = &racer->shared[i];

    if (racer->accesses[i] == UNTOUCHED)
      continue;
    racer->value = mix_values (racer->value, shared->value);
    racer->n_writes_found[i] = shared->n_writes;
    racer->n_reads_found[i] = atomic_fetch_add_explicit (
        &shared->n_reads, racer->accesses[i] == READ, memory_order_relaxed);
    if (racer->accesses[i] == WRITTEN) {
      shared->value = racer->value;
      shared->n_writes++;
    }
  }
  return TRUE;
}

static gboolean
push_racers (Fixture *f, gpointer data, GError **error)
{
  Pusher *pusher = data;

  weft_engine_set_bulk_size (f->engine, pusher->bulk_size);
  for (Racer *racer = pusher->racers; racer < pusher->racers + pusher->n_racers; racer++) {
    WeftVar *reads[N_SHARED], *writes[N_SHARED];
    WeftOpDesc op = {
      .func = race, .data = racer, .reads = reads, .writes = writes, .priority = racer->priority
    };

    for (guint i = 0; i < N_SHARED; i++) {
      guint slot = (i + racer->id) % N_SHARED;

      if (racer->accesses[slot] == READ)
        reads[op.n_reads++] = pusher->vars[slot];
      else if (racer->accesses[slot] == WRITTEN)
        writes[op.n_writes++] = pusher->vars[slot];
    }
    assert_succeeds (weft_engine_push, f->engine, &op);
    if (racer->is_awaited && op.n_writes > 0) {
      assert_succeeds (weft_var_wait, writes[0]);
      g_assert_cmphex (racer->value, !=, 0);
    }
  }
  return TRUE;
}

static gboolean
can_go_next (const Racer *racer, Shared *model)
{
  for (guint i = 0; i < N_SHARED; i++) {
    guint n_reads = atomic_load_explicit (&model[i].n_reads, memory_order_relaxed);

    if (racer->accesses[i] != UNTOUCHED && racer->n_writes_found[i] != model[i].n_writes)
      return FALSE;
    if (racer->accesses[i] == WRITTEN && racer->n_reads_found[i] != n_reads)
      return FALSE;
  }
  return TRUE;
}

/* Replays the next operation of some pusher, if any can go next. Which one does not matter: two
 * that both can do not conflict. */
static gboolean
replay_one (Pusher *pushers, Shared *model)
{
  for (Pusher *pusher = pushers; pusher < pushers + N_PUSHERS; pusher++) {
    const Racer *racer = &pusher->racers[pusher->n_replayed];

    if (pusher->n_replayed < pusher->n_racers && can_go_next (racer, model)) {
      Racer replay = *racer;

      replay.shared = model;
      race (NULL, &replay, NULL);
      g_assert_cmphex (replay.value, ==, racer->value);
      pusher->n_replayed++;
      return TRUE;
    }
  }
  return FALSE;
}

static Racer *
make_racers (Shared *shared, guint first_id, guint n_racers)
{
  static const Access accesses[] = { UNTOUCHED, UNTOUCHED, UNTOUCHED, READ, READ, WRITTEN };
  Racer *racers = g_new0 (Racer, n_racers);

  for (guint i = 0; i < n_racers; i++) {
    racers[i].shared = shared;
    racers[i].id = first_id + i;
    racers[i].priority = g_test_rand_int_range (0, 8) == 0 ? g_test_rand_int_range (-2, 3) : 0;
    racers[i].is_awaited = g_test_rand_int_range (0, 50) == 0;
    for (guint j = 0; j < N_SHARED; j++)
      racers[i].accesses[j] = accesses[g_test_rand_int_range (0, G_N_ELEMENTS (accesses))];
  }
  harness_defer (STAGE_ENGINE_GONE, g_free, racers);
  return racers;
}

static void
test_races (Fixture *f)
{
  guint n_racers = g_test_slow () ? 100000 : 2000;
  WeftVar **vars = fixture_new_vars (f, N_SHARED);
  Shared shared[N_SHARED] = { 0 }, model[N_SHARED] = { 0 };
  Pusher pushers[N_PUSHERS];
  Call *calls[N_PUSHERS];

  for (guint i = 0; i < N_PUSHERS; i++)
    pushers[i] = (Pusher){ .vars = vars,
                           .racers = make_racers (shared, 1 + i * n_racers, n_racers),
                           .n_racers = n_racers,
                           .bulk_size = (int) (i % 2 * 16) };
  for (guint i = 0; i < N_PUSHERS; i++)
    calls[i] = call_start (f, push_racers, &pushers[i]);
  for (guint i = 0; i < N_PUSHERS; i++)
    assert_succeeds (call_finish, calls[i]);
  assert_succeeds (weft_engine_wait_all, f->engine);

  for (guint i = 0; i < N_PUSHERS * n_racers; i++)
    g_assert_true (replay_one (pushers, model));
  for (guint i = 0; i < N_SHARED; i++) {
    g_assert_cmphex (shared[i].value, ==, model[i].value);
    g_assert_cmpuint (weft_var_get_version (vars[i]), ==, model[i].n_writes);
  }
}

void
add_random_race_tests (void)
{
  static const Case cases[] = {
    { "/random/races/1-worker", test_races, .workers = 1 },
    { "/random/races/2-workers", test_races, .workers = 2 },
    { "/random/races/8-workers", test_races, .workers = 8 },
    { "/random/races/little-room", test_races, .workers = 2, .max_pending = 3 },
  };

  ADD_CASES (cases);
}
