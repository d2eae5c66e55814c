/* SPDX-License-Identifier: Apache-2.0 */

#include "pool-pace-private.h"

#include "engine-private.h"
#include "pool-trays-private.h"

/* Nanoseconds between the operations of one worker. Below the first they are not worth sharing.
 * Below the second, the contract lets an idle worker hold back. */
#define CROWDED_PACE 250
#define BRISK_PACE 1000

#define WINDOW (2 * WEFT_MICROSECOND)

/* A brisk worker that has been silent for less than this has more likely lost its core than met a
 * long operation. */
#define BRISK_MEMORY (150 * WEFT_MICROSECOND)

WeftPaceSample
weft_pace_sample (WeftPool *pool)
{
  return (WeftPaceSample){ .time = weft_now (), .n_taken = weft_counter_get (&pool->n_taken) };
}

/* Gives how many operations the others take in one window. */
static guint64
observe (WeftPool *pool)
{
  WeftPaceSample start = weft_pace_sample (pool);

  weft_spin_until (start.time + WINDOW);
  return weft_counter_get (&pool->n_taken) - start.n_taken;
}

/* Workers beyond the cores only take turns, which must not look like a need for yet more. */
static gboolean
beats_pace (WeftPool *pool, guint n_workers, guint64 n_taken, gint64 duration, guint pace)
{
  guint n_running = MIN (n_workers, pool->tracker->engine->n_usable_cores);

  return n_running > 0 && n_taken * pace > (guint64) duration * n_running;
}

gboolean
weft_pace_needs_watcher (WeftPool *pool, const WeftPaceSample *before_nap)
{
  guint64 backlog = weft_pool_count_backlog (pool) + weft_trays_count (pool);
  if (backlog == 0 || !weft_pool_has_free_seat (pool))
    return FALSE;

  /* The nap counts first: on waking, a watcher may displace the very worker that it observes. With
   * no seat taken, that can only be a waiter that runs each operation as it pushes it. */
  guint n_seated = weft_counter_get (&pool->n_seated);
  if (before_nap != NULL && (n_seated > 0 || backlog == 1)) {
    WeftPaceSample now = weft_pace_sample (pool);
    if (beats_pace (pool, MAX (n_seated, 1), now.n_taken - before_nap->n_taken,
                    now.time - before_nap->time, CROWDED_PACE))
      return FALSE;
  }

  guint64 n_taken = observe (pool);
  return n_taken < backlog && !beats_pace (pool, n_seated, n_taken, WINDOW, CROWDED_PACE);
}

gboolean
weft_pace_is_in_the_way (WeftPool *pool, gint64 *last_check)
{
  gint64 now = weft_now ();
  gboolean is_brisk = now - *last_check < (gint64) WEFT_RUNS_BETWEEN_PACE_CHECKS * BRISK_PACE;

  *last_check = now;
  if (!is_brisk)
    return FALSE;

  weft_counter_set (&pool->last_brisk, now);
  guint n_others = weft_counter_get (&pool->n_seated) - 1;
  return n_others > 0 && beats_pace (pool, n_others, observe (pool), WINDOW, CROWDED_PACE);
}

/* Parking and releasing costs several times what a tiny operation does. A worker that parked the
 * whole stream while another was held up for a moment would slow down all that follows. */
gboolean
weft_pace_is_too_far_ahead (WeftPool *pool)
{
  guint n_others = weft_counter_get (&pool->n_seated) - 1;

  return n_others > 0 && weft_now () - weft_counter_get (&pool->last_brisk) < BRISK_MEMORY;
}
