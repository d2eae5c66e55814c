/* SPDX-License-Identifier: Apache-2.0 */

/* Whether one more worker helps.
 *
 * When workers share operations that another thread has pushed, each operation moves a few cache
 * lines between their cores. Depending on the machine and the graph that costs from 50 ns to over a
 * microsecond, so short operations may go faster on fewer workers. No constant tells when, hence
 * the one rule: while operations are short, a worker stays only if the pool is faster with it.
 *
 * So a worker joins on trial, and now and then one leaves to see whether it is missed. What a
 * worker pushes and runs itself moves no line, and does not count. */

#include "scheduler/worker-private.h"

/* With longer operations, rule 5 of the contract demands another worker. Sharing makes them take up
 * to three times as long. */
#define SHORT_OP WEFT_MICROSECOND
#define SHORT_OP_IF_SHARED (3 * SHORT_OP)

/* How long a polling worker watches before it joins, and how many operations a trial lasts. */
#define WINDOW (2 * WEFT_MICROSECOND)
#define TRIAL_OPS 256

/* A trial or an absence loses about 100 µs, so the longest pause between them makes that 1%. */
#define SHORTEST_PAUSE (200 * WEFT_MICROSECOND)
#define LONGEST_PAUSE (10 * WEFT_MILLISECOND)

/* In operations a millisecond. It is an integer, since an operation may have enabled floating-point
 * traps on this thread. */
static gint64
get_rate (const WeftPoolSample *before, const WeftPoolSample *after)
{
  return (gint64) (after->n_foreign - before->n_foreign) * WEFT_MILLISECOND /
         MAX (after->time - before->time, 1);
}

/* Workers beyond the cores only take turns. */
static guint
count_running (const WeftPool *pool, guint n_workers)
{
  return CLAMP (n_workers, 1, pool->engine->n_usable_cores);
}

/* A worker that parks one operation after another needs no help either. */
static gboolean
were_short (WeftPool *pool, const WeftPoolSample *before, const WeftPoolSample *after,
            guint n_workers)
{
  gint64 n_ops =
      (gint64) (after->n_foreign - before->n_foreign + after->n_parked - before->n_parked);

  if (n_ops * SHORT_OP <= (after->time - before->time) * count_running (pool, n_workers))
    return FALSE;
  weft_counter_set (&pool->throttle.last_short, after->time);
  return TRUE;
}

/* It counts as failed until it has passed, since the worker may run out of work before that. */
static gboolean
begin_trial (WeftWorker *worker, const WeftPoolSample *last, const WeftPoolSample *now)
{
  WeftPool *pool = worker->pool;
  guint n_busy = now->n_workers - now->n_searching;
  guint n_threads = n_busy + (now->n_pushed != last->n_pushed ? 1 : 0);
  gint64 pause = weft_counter_get (&pool->throttle.pause);

  if (n_busy == 0 || now->n_foreign == last->n_foreign ||
      n_threads >= pool->engine->n_usable_cores || now->backlog < TRIAL_OPS ||
      now->time - weft_counter_get (&pool->throttle.last_change) < pause)
    return FALSE;
  weft_counter_set (&pool->throttle.pause, CLAMP (4 * pause, SHORTEST_PAUSE, LONGEST_PAUSE));
  weft_counter_set (&pool->throttle.last_change, now->time);
  worker->throttle.rate_to_beat = get_rate (last, now);
  return TRUE;
}

gboolean
weft_throttle_admits (WeftWorker *worker, const WeftPoolSample *last, const WeftPoolSample *now)
{
  WeftPool *pool = worker->pool;
  guint n_workers = now->n_workers;

  worker->throttle.rate_to_beat = 0;

  /* A graph has measured for itself that it gains from more workers. */
  if (now->wants_holders && now->backlog > 0 && n_workers < pool->desc.n_workers)
    return TRUE;
  if (now->backlog == 0 || n_workers == pool->desc.n_workers ||
      (now->n_searching > 0 && (last->time == 0 || now->n_foreign != last->n_foreign)))
    return FALSE;

  /* The time asleep counts first: on waking, this thread may have displaced the worker that it
   * watches. A single operation with no worker may be one that its waiter is about to run. */
  if (last->time != 0 && (n_workers > 0 || now->backlog == 1) &&
      were_short (pool, last, now, n_workers))
    return begin_trial (worker, last, now);

  weft_spin_until (now->time + WINDOW);
  WeftPoolSample later = weft_pool_sample (pool);

  return later.backlog > 0 && later.n_foreign - now->n_foreign < now->backlog &&
         !(n_workers > 0 && were_short (pool, now, &later, n_workers));
}

/* The worker must add a sixteenth of what an equal share would be. */
static gboolean
has_failed_trial (WeftWorker *worker, guint n_busy, gint64 start_time)
{
  WeftPool *pool = worker->pool;
  WeftPoolSample now = weft_pool_sample (pool);
  WeftPoolSample start = { .time = start_time, .n_foreign = worker->throttle.n_at_start };
  gint64 rate_to_beat = worker->throttle.rate_to_beat;
  gboolean has_passed = get_rate (&start, &now) > rate_to_beat + rate_to_beat / 16 / n_busy;

  worker->throttle.rate_to_beat = 0;
  if (has_passed)
    weft_counter_set (&pool->throttle.pause, 0);
  return !has_passed;
}

gboolean
weft_throttle_dismisses (WeftWorker *worker, guint n_busy, gint64 now)
{
  WeftPool *pool = worker->pool;
  guint64 n_taken =
      weft_counter_get (&worker->slot->n_foreign) + weft_counter_get (&worker->slot->n_parked);
  gint64 n_ops = (gint64) (n_taken - worker->throttle.n_taken);
  gint64 elapsed = now - worker->throttle.time;
  guint n_checks = worker->throttle.n_checks;

  if (n_checks > 0 && n_ops < TRIAL_OPS && n_busy > 1)
    return FALSE;
  worker->throttle.time = now;
  worker->throttle.n_taken = n_taken;

  /* A worker that has been alone is the one to beat. If it left now, the next would be on trial
   * with nobody to add to. */
  if (n_busy <= 1) {
    worker->throttle.n_checks = 2;
    worker->throttle.rate_to_beat = 0;
    return FALSE;
  }
  worker->throttle.n_checks = MIN (n_checks + 1, 2);
  if (worker->throttle.rate_to_beat > 0) {
    if (n_checks == 0)
      worker->throttle.n_at_start = weft_pool_sample (pool).n_foreign;
    return n_checks > 0 && has_failed_trial (worker, n_busy, now - elapsed);
  }
  if (n_checks == 0)
    return FALSE;

  /* Amid short operations, a worker that seemed stuck has most likely lost its core for a while.
   * How long they take now tells nothing, since each of their variables may cost a cache miss. */
  if (n_checks == 1 && now - weft_counter_get (&pool->throttle.last_short) < LONGEST_PAUSE)
    return TRUE;
  if (elapsed * count_running (pool, n_busy) > SHORT_OP_IF_SHARED * n_ops * n_busy)
    return FALSE;
  if (n_busy > count_running (pool, n_busy))
    return TRUE;

  /* One that has joined with no trial is the first to be due, and only one leaves at a time. */
  gint64 last_change = weft_counter_get (&pool->throttle.last_change);

  return (now - last_change > (n_checks == 1 ? elapsed + SHORTEST_PAUSE : LONGEST_PAUSE) &&
          atomic_compare_exchange_strong_explicit (&pool->throttle.last_change, &last_change, now,
                                                   memory_order_relaxed, memory_order_relaxed));
}
