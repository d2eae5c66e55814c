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
get_rate (guint64 n_ops, gint64 duration)
{
  return (gint64) n_ops * WEFT_MILLISECOND / MAX (duration, 1);
}

/* A worker that parks one operation after another needs no help either. Workers beyond the cores
 * only take turns. */
static gboolean
were_short (WeftPool *pool, const WeftPoolSample *before, const WeftPoolSample *after)
{
  guint64 n_ops = after->n_foreign - before->n_foreign + after->n_parked - before->n_parked;
  guint n_running = CLAMP (after->n_workers, 1, pool->engine->n_usable_cores);

  if ((gint64) n_ops * SHORT_OP <= (after->time - before->time) * n_running)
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
  guint n_pushers = now->n_pushed != last->n_pushed ? 1 : 0;
  gint64 pause = weft_counter_get (&pool->throttle.pause);

  if (n_busy == 0 || n_busy + n_pushers >= pool->engine->n_usable_cores ||
      now->n_foreign == last->n_foreign || now->backlog < TRIAL_OPS ||
      now->time - weft_counter_get (&pool->throttle.last_change) < pause)
    return FALSE;
  weft_counter_set (&pool->throttle.pause, CLAMP (4 * pause, SHORTEST_PAUSE, LONGEST_PAUSE));
  weft_counter_set (&pool->throttle.last_change, now->time);
  worker->throttle.rate_to_beat =
      get_rate (now->n_foreign - last->n_foreign, now->time - last->time);
  return TRUE;
}

gboolean
weft_throttle_admits (WeftWorker *worker, const WeftPoolSample *last, const WeftPoolSample *now)
{
  WeftPool *pool = worker->pool;

  worker->throttle = (WeftThrottleCheck){ 0 };
  if (now->backlog == 0 || now->n_workers == pool->desc.n_workers)
    return FALSE;
  if (now->wants_holders) /* a graph has measured for itself that it gains from more workers */
    return TRUE;
  if (now->n_searching > 0 && (last->time == 0 || now->n_foreign != last->n_foreign))
    return FALSE;

  /* The time asleep counts first: on waking, this thread may have displaced the worker that it
   * watches. A single operation with no worker may be one that its waiter is about to run. */
  if (last->time != 0 && (now->n_workers > 0 || now->backlog == 1) && were_short (pool, last, now))
    return begin_trial (worker, last, now);
  weft_spin_until (now->time + WINDOW);

  WeftPoolSample later = weft_pool_sample (pool);

  return later.backlog > 0 && later.n_foreign - now->n_foreign < now->backlog &&
         !(now->n_workers > 0 && were_short (pool, now, &later));
}

gboolean
weft_throttle_dismisses (WeftWorker *worker, guint n_busy, gint64 now)
{
  WeftPool *pool = worker->pool;
  WeftThrottleCheck last = worker->throttle, *next = &worker->throttle;
  guint64 n_taken =
      weft_counter_get (&worker->slot->n_foreign) + weft_counter_get (&worker->slot->n_parked);
  gint64 n_ops = (gint64) (n_taken - last.n_taken), elapsed = now - last.time;
  guint n_running = MIN (n_busy, pool->engine->n_usable_cores);

  if (last.time != 0 && n_ops < TRIAL_OPS && n_busy > 1)
    return FALSE;
  *next = (WeftThrottleCheck){ .time = now, .n_taken = n_taken };
  if (n_busy <= 1) /* it is the one to beat: if it left, the next would have nobody to add to */
    return FALSE;

  /* Amid short operations, a worker that seemed stuck has most likely lost its core for a while. So
   * one that has joined with no trial then cannot pass. */
  if (last.time == 0) {
    next->rate_to_beat = last.rate_to_beat;
    if (last.rate_to_beat > 0)
      next->n_in_pool = weft_pool_sample (pool).n_foreign;
    else if (now - weft_counter_get (&pool->throttle.last_short) < LONGEST_PAUSE)
      next->rate_to_beat = -1;
    return FALSE;
  }
  if (last.rate_to_beat < 0 && elapsed < LONGEST_PAUSE)
    return TRUE;

  /* The worker must add a sixteenth of what an equal share would be. */
  if (last.rate_to_beat > 0) {
    gint64 rate = get_rate (weft_pool_sample (pool).n_foreign - last.n_in_pool, elapsed);

    if (rate <= last.rate_to_beat + last.rate_to_beat / 16 / n_busy)
      return TRUE;
    weft_counter_set (&pool->throttle.pause, 0);
    return FALSE;
  }

  gint64 last_change = weft_counter_get (&pool->throttle.last_change);

  /* Only one leaves at a time, unless there are more workers than cores. */
  return elapsed * n_running <= SHORT_OP_IF_SHARED * n_ops * n_busy &&
         (n_busy > n_running ||
          (now - last_change > LONGEST_PAUSE &&
           weft_ordered_replace (&pool->throttle.last_change, &last_change, now)));
}
