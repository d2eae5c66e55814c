/* SPDX-License-Identifier: Apache-2.0 */

/* What a worker decides every few operations: its OpenMP team, how many records it takes at once,
 * how long it may spin, and whether it stays. */

#include "scheduler/scheduler-private.h"

/* A review reads the clock and other workers' lines. An operation that is shorter than this would
 * gain next to nothing from a team, or from what else a review decides. */
#define REVIEW_PERIOD (20 * WEFT_MICROSECOND)
#define MOST_OPS_BETWEEN_REVIEWS 256

/* About what parking an operation, releasing it and stealing it cost together. Each operation that
 * a worker runs lets it spin that long, so on average spinning never costs more than parking. It
 * may save up enough to outlast an interrupt on another core, but not to break rule 5. */
#define PARKING_COST WEFT_MICROSECOND
#define LONGEST_SPIN (40 * WEFT_MICROSECOND)

/* The look for newly loaded OpenMP runtimes takes two system calls and a lock of the whole process.
 * So it may be this old, unless the worker is alone, and has been idle or runs long operations. */
#define RUNTIMES_MAX_AGE (10 * WEFT_MILLISECOND)
#define LONG_OP WEFT_MILLISECOND

/* About a tenth of a second. A first look may call a clean-up that has no pool, and that blocks. */
#define MAX_ATTEMPTS 1000

/* The operations that are running or ready, up to @enough, less @n_tokens. One on its way from a
 * queue to a worker that joins would count twice, or not at all. A team keeps its size for as long
 * as its operation runs, so this waits for such workers. */
static guint
count_demand (WeftPool *pool, guint enough, guint n_tokens)
{
  for (guint attempt = 0;; weft_back_off (attempt++)) {
    guint n_joined = weft_ordered_get (&pool->n_joined);
    guint demand = weft_pool_count_slots (pool, WEFT_SLOT_BUSY);

    for (guint i = 0; i < pool->desc.n_workers && demand < enough; i++)
      demand += weft_counter_get (&pool->slots[i].length);
    WEFT_FOR_EACH_INBOX (inbox, pool)
      demand += demand < enough ? weft_inbox_count_ready (inbox, enough - demand) : 0;
    if (weft_ordered_get (&pool->n_joins) == n_joined || attempt == MAX_ATTEMPTS)
      return CLAMP (demand, n_tokens, enough) - n_tokens;
  }
}

void
weft_worker_choose_team (WeftWorker *worker, gboolean is_known_alone)
{
  WeftPool *own = worker->pool;
  WeftEngine *engine = own->engine;
  gboolean has_teams = !(own->desc.flags & WEFT_POOL_NO_OPENMP);
  gboolean shares = has_teams && !is_known_alone && weft_openmp_follows_demand (&engine->openmp);
  guint budget = weft_openmp_get_budget (&engine->openmp), demand = 0;

  WEFT_FOR_EACH_POOL (pool, own->scheduler) {
    /* A graph's token is no operation. */
    guint n_tokens =
        pool == own && worker->is_in_lane && weft_counter_get (&worker->slot->length) > 0 ? 1 : 0;

    if (shares && !(pool->desc.flags & WEFT_POOL_NO_OPENMP))
      demand += count_demand (pool, MIN (pool->desc.n_workers, budget) + n_tokens, n_tokens);
  }
  worker->team_size = has_teams ? weft_openmp_choose_team (engine, own->desc.n_workers, demand) : 1;
  worker->is_sharing_budget = shares && worker->team_size < budget;
  if (worker->saved_team == NULL) {
    weft_openmp_set_worker_team_size (engine, worker->team_size);
  } else {
    weft_openmp_restore_team_size (engine, worker->saved_team);
    weft_openmp_swap_team_size (engine, worker->team_size, worker->saved_team);
  }
}

/* A team's size must be set before an operation is called, whether or not that uses OpenMP. So a
 * review comes before each long operation, and ever more seldom while they are short. */
void
weft_worker_review (WeftWorker *worker)
{
  WeftPool *pool = worker->pool;
  WeftSlot *slot = worker->slot;
  WeftEngine *engine = pool->engine;
  gint64 now = weft_now (), n_ops = worker->n_since_review;
  gint64 time_per_op = (now - worker->last_review) / n_ops;
  int cpu = sched_getcpu ();

  /* A thread that pushes and waits in turn is a new worker each time. While it is alone and nothing
   * else changes, it reads the other slots only as often as a worker that had stayed would. */
  guint64 key = worker->n_pushed + ((guint64) worker->review_stamp << 32);
  gboolean is_repeat =
      worker->n_pushed > 0 && key == slot->review_key + 1 && now < slot->alone_until;
  guint n_busy = is_repeat ? 1 : weft_pool_count_running (pool);
  gboolean may_spin = n_busy > 1 && n_busy <= engine->n_usable_cores;
  gboolean has_time = n_busy <= 1 && (worker->review_interval == 0 || time_per_op >= LONG_OP);

  if (weft_counter_get (&slot->cpu) != cpu) {
    weft_counter_set (&slot->cpu, cpu);
    if (engine->cpu->get_cache_domain != NULL)
      weft_counter_set (&slot->cache_domain, engine->cpu->get_cache_domain ());
  }
  worker->last_review = now;
  worker->n_since_review = 0;
  worker->review_interval =
      CLAMP (REVIEW_PERIOD / MAX (time_per_op, 1), 1, MIN (2 * n_ops, MOST_OPS_BETWEEN_REVIEWS));
  worker->prefers_old_work = TRUE;
  /* An inbox's lock is taken about as often, however many workers there are. */
  if (slot->policy_queue == NULL)
    worker->batch_size = n_busy > 2 ? MIN (n_busy, WEFT_LARGEST_BATCH) : 1;
  worker->has_short_ops = time_per_op < 4 * PARKING_COST;
  worker->shares_short_ops = may_spin && worker->has_short_ops;
  worker->spin_credit =
      may_spin ? MIN (worker->spin_credit + n_ops * PARKING_COST, LONGEST_SPIN) : 0;
  worker->should_leave = !is_repeat && weft_throttle_dismisses (worker, n_busy, now);
  if (!is_repeat && time_per_op >= REVIEW_PERIOD && worker->inbox != NULL)
    weft_inbox_refresh (worker->inbox);
  weft_openmp_find_runtimes (engine, has_time ? now : now - RUNTIMES_MAX_AGE);
  weft_worker_choose_team (worker, is_repeat);
  if (worker->n_pushed > 0) {
    slot->review_key = key;
    if (!is_repeat)
      slot->alone_until = n_busy == 1 && !worker->is_sharing_budget ? now + REVIEW_PERIOD : 0;
  }
}
