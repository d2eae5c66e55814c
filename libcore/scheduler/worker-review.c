/* SPDX-License-Identifier: Apache-2.0 */

/* What a worker decides every few operations: its OpenMP team, how many records it takes at once,
 * how long it may spin, and whether it stays. */

#include "engine/engine-private.h"
#include "scheduler/scheduler-private.h"

#include <sched.h>

/* A review reads the clock and other workers' lines. An operation that is shorter than this would
 * gain next to nothing from a team, or from what else a review decides. */
#define REVIEW_PERIOD (20 * WEFT_MICROSECOND)
#define MOST_OPS_BETWEEN_REVIEWS 256

#define LARGEST_BATCH 64

/* About what parking an operation, releasing it and stealing it cost together. Each operation that
 * a worker runs lets it spin that long, so on average spinning never costs more than parking. It
 * may save up enough to outlast an interrupt on another core, but not to break rule 5. */
#define PARKING_COST WEFT_MICROSECOND
#define LONGEST_SPIN (40 * WEFT_MICROSECOND)

/* The look for newly loaded OpenMP runtimes takes two system calls and a lock of the whole process.
 * So it may be this old, unless the worker is alone, and has been idle or runs long operations. */
#define RUNTIMES_MAX_AGE (10 * WEFT_MILLISECOND)
#define LONG_OP WEFT_MILLISECOND

static void
note_cpu (WeftWorker *worker)
{
  const WeftBackendVTable *backend = worker->pool->tracker->engine->cpu;
  int cpu = sched_getcpu ();

  if (weft_counter_get (&worker->slot->cpu) == cpu)
    return;
  weft_counter_set (&worker->slot->cpu, cpu);
  if (backend->get_cache_domain != NULL)
    weft_counter_set (&worker->slot->cache_domain, backend->get_cache_domain ());
}

static void
set_team_size (WeftWorker *worker, guint size)
{
  WeftEngine *engine = worker->pool->tracker->engine;

  worker->team_size = size;
  worker->is_sharing_budget = !(worker->pool->desc.flags & WEFT_POOL_NO_OPENMP) &&
                              weft_openmp_follows_demand (&engine->openmp) &&
                              worker->team_size < weft_openmp_get_budget (&engine->openmp);
  if (worker->saved_team == NULL) {
    weft_openmp_set_worker_team_size (engine, worker->team_size);
  } else {
    weft_openmp_restore_team_size (engine, worker->saved_team);
    weft_openmp_swap_team_size (engine, worker->team_size, worker->saved_team);
  }
}

void
weft_worker_set_team (WeftWorker *worker)
{
  guint n_tokens = worker->is_in_lane && weft_counter_get (&worker->slot->length) > 0 ? 1 : 0;

  set_team_size (worker, weft_pool_choose_team (worker->pool, n_tokens));
}

static gboolean
is_alone (const WeftWorker *worker)
{
  WEFT_FOR_EACH_SLOT (slot, worker->pool) {
    if (slot != worker->slot && weft_counter_get (&slot->state) == WEFT_SLOT_BUSY)
      return FALSE;
  }
  return TRUE;
}

/* A waiter that runs one operation and leaves should pay for no more than its team. If it keeps
 * coming back, it reads the other slots only as often as a worker that has stayed would. */
static void
review_first (WeftWorker *worker, gint64 now)
{
  WeftEngine *engine = worker->pool->tracker->engine;
  WeftSlot *slot = worker->slot;

  worker->n_until_review = worker->review_interval = 1;
  worker->last_review = now;
  if (worker->is_in_round_trip && now - slot->lone_waiter.time < REVIEW_PERIOD &&
      slot->lone_waiter.stamp == worker->review_stamp) {
    weft_openmp_find_runtimes (engine, now);
    set_team_size (worker, slot->lone_waiter.team_size);
    return;
  }

  gboolean has_company = !is_alone (worker);

  weft_openmp_find_runtimes (engine, has_company ? now - RUNTIMES_MAX_AGE : now);
  weft_worker_set_team (worker);
  if (worker->is_in_round_trip && !has_company && !worker->is_sharing_budget) {
    slot->lone_waiter.time = now;
    slot->lone_waiter.stamp = worker->review_stamp;
    slot->lone_waiter.team_size = worker->team_size;
  }
}

/* A team's size must be set before an operation is called, whether or not that uses OpenMP. So a
 * review comes before each long operation, and ever more seldom while they are short. */
void
weft_worker_review (WeftWorker *worker)
{
  WeftPool *pool = worker->pool;
  WeftEngine *engine = pool->tracker->engine;
  gint64 now = weft_now ();

  note_cpu (worker);
  if (worker->review_interval == 0) {
    review_first (worker, now);
    return;
  }

  gint64 n_ops = MAX (worker->review_interval - worker->n_until_review, 1);
  gint64 time_per_op = (now - worker->last_review) / n_ops;
  guint n_busy = pool->desc.n_workers - weft_pool_count_slots (pool, WEFT_SLOT_FREE);

  worker->last_review = now;
  worker->n_until_review = worker->review_interval =
      CLAMP (REVIEW_PERIOD / MAX (time_per_op, 1), 1,
             MIN (2 * worker->review_interval, MOST_OPS_BETWEEN_REVIEWS));
  worker->prefers_old_work = TRUE;

  /* So that an inbox's lock is taken about as often, however many workers there are. */
  worker->batch_size = n_busy > 2 ? MIN (n_busy, LARGEST_BATCH) : 1;

  gboolean may_spin = n_busy > 1 && n_busy <= engine->n_usable_cores;

  worker->has_short_ops = time_per_op < 4 * PARKING_COST;
  worker->shares_short_ops = may_spin && worker->has_short_ops;
  worker->spin_credit =
      may_spin ? MIN (worker->spin_credit + n_ops * PARKING_COST, LONGEST_SPIN) : 0;
  worker->should_leave = weft_throttle_dismisses (worker, n_busy, now);
  if (time_per_op >= REVIEW_PERIOD && worker->inbox != NULL)
    weft_inbox_refresh (worker->inbox);
  weft_openmp_find_runtimes (engine, n_busy <= 1 && (worker->was_idle || time_per_op >= LONG_OP)
                                         ? now
                                         : now - RUNTIMES_MAX_AGE);
  worker->was_idle = FALSE;
  weft_worker_set_team (worker);
}

void
weft_worker_count_run (WeftWorker *worker, guint n_ops)
{
  weft_counter_add (&worker->slot->n_foreign, n_ops);
  if (n_ops > worker->n_until_review) {
    worker->review_interval += n_ops - worker->n_until_review;
    n_ops = worker->n_until_review;
  }
  worker->n_until_review -= n_ops - 1;
  weft_worker_count_op (worker);
}
