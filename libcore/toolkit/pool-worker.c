/* SPDX-License-Identifier: Apache-2.0 */

/* A worker's life: it watches, takes a seat, works, lingers, and watches again or sleeps.
 *
 * Two threads on tiny operations are slower than one, because each operation then drags cache lines
 * from core to core. So a worker takes or keeps a seat only when the others are not getting through
 * the work faster than that. */

#include "pool-private.h"

#include "engine-private.h"

#include <sys/prctl.h>

/* Operations that follow each other more closely than this are not worth sharing. */
#define CROWDED_PACE 250
#define PACE_WINDOW (2 * WEFT_MICROSECOND)
#define OPS_BETWEEN_PACE_CHECKS 128

/* A watcher may need two naps to see that the others are stuck, and has 100 µs. */
#define NAP_TIME (40 * WEFT_MICROSECOND)
#define TIMER_SLACK (5 * WEFT_MICROSECOND)

/* Each look takes a line from the pusher, so they get rarer. */
#define LINGER_TIME (50 * WEFT_MICROSECOND)
#define FIRST_LINGER_PAUSE 250
#define LONGEST_LINGER_PAUSE (2 * WEFT_MICROSECOND)

/* Sleepers beyond the pool's limit, kept for the next operations that wait. */
#define MAX_SPARE_THREADS 8

typedef struct {
  WeftPool *pool;
  WeftRunner runner;
  WeftSignal signal;
} Worker;

typedef struct {
  gint64 time;
  guint64 n_taken;
} Sample;

static Sample
sample (WeftPool *pool)
{
  return (Sample){ .time = weft_now (), .n_taken = weft_counter_get (&pool->n_taken) };
}

/* Without the lock. Gives how many operations the others took meanwhile. */
static guint64
observe (WeftPool *pool)
{
  Sample start = sample (pool);

  weft_spin_until (start.time + PACE_WINDOW);
  return weft_counter_get (&pool->n_taken) - start.n_taken;
}

static gboolean
is_crowded (guint64 n_taken, gint64 duration, guint n_takers)
{
  return n_takers > 0 && n_taken * CROWDED_PACE > (guint64) duration * n_takers;
}

/* Without the lock, from a seat. @since is when this was last asked. */
static gboolean
is_in_the_way (WeftPool *pool, gint64 *since)
{
  guint n_others = weft_counter_get (&pool->n_seated) - 1;
  if (n_others == 0)
    return FALSE;

  /* If its own operations are long, that settles it at no cost. */
  gint64 now = weft_now ();
  gboolean are_short = now - *since < (gint64) OPS_BETWEEN_PACE_CHECKS * 3 * CROWDED_PACE;
  *since = now;
  return are_short && is_crowded (observe (pool), PACE_WINDOW, n_others);
}

static gboolean
has_news (WeftPool *pool)
{
  return weft_pool_count_backlog (pool) > 0 || weft_pool_wants_seat_back (pool) ||
         atomic_load_explicit (&pool->has_quick_waiter, memory_order_relaxed);
}

/* Spins in its seat for more work. Gives FALSE if it had better leave. */
static gboolean
linger (Worker *worker)
{
  WeftPool *pool = worker->pool;
  gboolean found = FALSE;

  /* One core is left for whoever is to bring the work. */
  if (pool->n_lingering + 1 >= pool->tracker->engine->n_usable_cores)
    return FALSE;

  pool->n_lingering++;
  weft_pool_keep_covered (pool);
  weft_pool_unlock (pool);
  weft_runner_flush (&worker->runner);

  gint64 now = weft_now ();
  gint64 deadline = now + LINGER_TIME;
  for (gint64 pause = FIRST_LINGER_PAUSE; !found && now < deadline;
       pause = MIN (2 * pause, LONGEST_LINGER_PAUSE)) {
    now = weft_spin_until (now + pause);
    found = has_news (pool);
  }

  weft_pool_lock (pool);
  pool->n_lingering--;

  /* A thread that pushes and waits in turn does best if nobody snatches its operations. */
  if (atomic_load_explicit (&pool->has_quick_waiter, memory_order_relaxed)) {
    atomic_store_explicit (&pool->has_quick_waiter, FALSE, memory_order_relaxed);
    return FALSE;
  }
  return found;
}

/* With the lock and a seat. Returns with the lock, as a watcher. */
static void
work (Worker *worker)
{
  WeftPool *pool = worker->pool;
  WeftRunner *runner = &worker->runner;
  gint64 last_check = weft_now ();
  gboolean steps_back = FALSE;

  for (guint n_ops = 1; !weft_pool_wants_seat_back (pool) && !steps_back;) {
    WeftOp *op = weft_pool_peek (pool);
    if (op == NULL) {
      if (linger (worker))
        continue;
      break;
    }

    weft_pool_take (pool, op);
    if (G_UNLIKELY (pool->blocked.head != NULL) && weft_pool_hand_to_waiter (pool, op)) {
      pool->n_watchers++;
      return;
    }
    weft_pool_keep_covered (pool);
    weft_pool_unlock (pool);

    weft_runner_offer (runner, op);
    if (G_UNLIKELY (n_ops++ % OPS_BETWEEN_PACE_CHECKS == 0))
      steps_back = is_in_the_way (pool, &last_check);

    if (G_LIKELY (runner->released.first == NULL))
      weft_pool_lock (pool);
    else
      weft_pool_lock_with_released (pool, runner);
    steps_back = steps_back && weft_counter_get (&pool->n_seated) > 1;
  }

  pool->n_watchers++;
  weft_pool_leave_seat (pool);
}

/* Without the lock. @last is from before the watcher's nap, if its time is not 0. */
static gboolean
is_needed (WeftPool *pool, const Sample *last)
{
  guint64 backlog = weft_pool_count_backlog (pool);
  if (backlog == 0 || !weft_pool_has_free_seat (pool))
    return FALSE;

  /* The nap counts first: on waking, a watcher may displace the very worker that it observes. */
  Sample now = sample (pool);
  guint n_seated = weft_counter_get (&pool->n_seated);
  if (last->time != 0 &&
      is_crowded (now.n_taken - last->n_taken, now.time - last->time, MAX (n_seated, 1)) &&
      (n_seated > 0 || backlog == 1))
    return FALSE;

  guint64 n_taken = observe (pool);
  return n_taken < backlog && !is_crowded (n_taken, PACE_WINDOW, n_seated);
}

static void
take_seat (WeftPool *pool)
{
  pool->n_watchers--;
  weft_counter_add (&pool->n_seated, 1);

  /* Two successors, so that a burst reaches n workers in log n wake-ups. */
  for (guint i = 0; i < 2; i++) {
    guint n_free_seats = pool->desc.n_workers - weft_counter_get (&pool->n_seated);
    if (pool->n_watchers < MIN (n_free_seats, weft_pool_count_backlog (pool) / 2))
      weft_pool_call_watcher (pool);
  }
}

static void
nap (Worker *worker)
{
  WeftPool *pool = worker->pool;

  pool->napper = &worker->signal;
  weft_pool_unlock (pool);
  weft_signal_nap (&worker->signal, WEFT_STANDBY_CALLED, NAP_TIME);
  weft_pool_lock (pool);
  pool->napper = NULL;
  weft_pool_unlock (pool);
  weft_signal_clear (&worker->signal, WEFT_STANDBY_CALLED);
}

/* Releases the lock, and returns as a watcher. */
static void
sleep_until_called (Worker *worker)
{
  WeftPool *pool = worker->pool;
  WeftStandby standby = { .link.data = &standby, .signal = &worker->signal, .is_worker = TRUE };

  pool->is_short_of_threads = FALSE;
  g_queue_push_head_link (&pool->sleepers, &standby.link);
  weft_pool_cover (pool);
  weft_pool_unlock (pool);

  weft_signal_wait (&worker->signal, WEFT_STANDBY_CALLED);
  weft_signal_clear (&worker->signal, WEFT_STANDBY_CALLED);
}

/* Without the lock, as a watcher. Returns with the lock: TRUE with a seat, FALSE to exit. */
static gboolean
watch (Worker *worker)
{
  WeftPool *pool = worker->pool;
  Sample last = { 0 };
  guint64 last_published = 0;

  for (;;) {
    gboolean needed = is_needed (pool, &last);

    weft_pool_lock (pool);
    gboolean could_work = weft_pool_has_free_seat (pool) && weft_pool_count_backlog (pool) > 0;
    if (needed && could_work) {
      take_seat (pool);
      return TRUE;
    }

    guint64 n_published = weft_counter_get (&pool->stream.n_published);
    gboolean is_lively = could_work || last.time == 0 || n_published != last_published;
    if (is_lively && pool->n_watchers == 1 && !weft_pool_is_frozen (pool)) {
      last = sample (pool);
      last_published = n_published;
      nap (worker);
      continue;
    }

    pool->n_watchers--;
    if (pool->is_dismissed || pool->sleepers.length >= pool->desc.n_workers + MAX_SPARE_THREADS)
      return FALSE;
    sleep_until_called (worker);
    last.time = 0;
  }
}

void *
weft_pool_worker_main (void *pool)
{
  Worker worker = { .pool = pool };

  prctl (PR_SET_TIMERSLACK, (unsigned long) TIMER_SLACK);
  worker.pool->tracker->engine->cpu->swap_team_size (worker.pool->team_size);
  if (worker.pool->desc.prepare_worker != NULL)
    worker.pool->desc.prepare_worker (worker.pool->number);
  weft_pool_open_runner (pool, &worker.runner, TRUE);

  while (watch (&worker)) {
    work (&worker);
    weft_pool_unlock (pool);
    weft_runner_flush (&worker.runner);
  }

  weft_pool_retire (pool);
  weft_runner_close (&worker.runner);
  return NULL;
}
