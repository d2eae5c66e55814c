/* SPDX-License-Identifier: Apache-2.0 */

/* MPI makes progress only inside its calls, and cannot signal that it needs one. So a thread polls
 * while a transfer is in flight, and only then. That is the communicator's progress thread, a
 * thread in one of the plugin's waits, an idle worker, or under a blocking engine the thread that
 * started the transfer. */

#include "comm-private.h"

#include <sched.h>
#include <time.h>
#include <unistd.h>

/* All in microseconds. */

/* A poll that takes this long has copied or reduced something, although nothing may have ended. */
#define BUSY_POLL 10

/* How long to poll without sleeping after the last progress. The progress thread spins briefly,
 * since it competes with the workers. A waiting thread has nothing else to do. */
#define THREAD_SPIN_TIME 30
#define WAITER_SPIN_TIME 5000

/* After that, each sleep is this fraction of the time since the last progress. That bounds the
 * delay relative to the transfer's own time. */
#define SLEEP_DIVISOR 32
#define MAX_SLEEP 1000

/* About what a link carries in a microsecond. */
#define BYTES_PER_SLEEP 4096

/* A waiter that has just polled for a transfer will likely poll for the next. Waking the progress
 * thread costs more than a small message, so it pauses this long and ignores new transfers. */
#define PAUSE_TIME 1000

/* How often an idle communicator that has data with a home polls. The program may be blocked in a
 * call that Weft knows nothing of, while other ranks need this one's calls to find a mismatch. */
#define IDLE_INTERVAL 100000

/* How long the exit waits for the progress thread. */
#define EXIT_TIME G_USEC_PER_SEC

#define POLLS_PER_YIELD 16

/* Under the MPI lock. */
static gboolean
admit_started (WeftMpiComm *comm)
{
  pthread_mutex_lock (&comm->queue_lock);
  GQueue started = comm->started;
  g_queue_init (&comm->started);
  pthread_mutex_unlock (&comm->queue_lock);

  gboolean has_progressed = started.length > 0;
  for (GList *link; (link = g_queue_pop_head_link (&started)) != NULL;) {
    WeftMpiTransfer *transfer = link->data;

    if (transfer->call.kind == WEFT_MPI_EXCHANGE)
      weft_mpi_messages_admit (comm->messages, transfer);
    else
      weft_mpi_collectives_admit (comm->collectives, transfer);
  }
  return has_progressed;
}

static void
unlock_and_end (WeftMpiComm *comm, GQueue transfers, gboolean has_progressed)
{
  GQueue endpoints = weft_mpi_protocol_take_ended (comm->protocol);

  has_progressed |= endpoints.length > 0 || transfers.length > 0;
  if (has_progressed)
    weft_mpi_stall_begin_progress ();
  pthread_mutex_unlock (&comm->mpi_lock);

  weft_mpi_endpoints_end (&endpoints);
  for (GList *link; (link = g_queue_pop_head_link (&transfers)) != NULL;)
    weft_mpi_transfer_end (link->data);
  if (has_progressed)
    weft_mpi_stall_end_progress ();
}

void
weft_mpi_progress_admit_endpoints (WeftMpiComm *comm)
{
  while (weft_mpi_protocol_has_started (comm->protocol) &&
         pthread_mutex_trylock (&comm->mpi_lock) == 0) {
    weft_mpi_protocol_admit_started (comm->protocol);
    unlock_and_end (comm, (GQueue) G_QUEUE_INIT, TRUE);
  }
}

/* Under the MPI lock. It comes last in a poll, so that whatever a deadlock has ended is ended with
 * its notice. */
static gboolean
take_notices (WeftMpiComm *comm, gboolean has_progressed)
{
  if (!atomic_load_explicit (&comm->wants_notices, memory_order_relaxed))
    return FALSE;

  atomic_store_explicit (&comm->wants_notices, !has_progressed, memory_order_relaxed);
  return weft_mpi_messages_probe (comm->messages);
}

gboolean
weft_mpi_progress_poll (WeftMpiComm *comm)
{
  gboolean has_progressed = FALSE;

  pthread_mutex_lock (&comm->mpi_lock);
  if (!comm->is_closed) {
    has_progressed = admit_started (comm);
    has_progressed |= weft_mpi_messages_poll (comm->messages);
    has_progressed |= weft_mpi_protocol_poll (comm->protocol);
    has_progressed |= weft_mpi_requests_poll (comm->requests);
    has_progressed |= take_notices (comm, has_progressed);
  }
  GQueue ended = comm->ended;
  g_queue_init (&comm->ended);
  unlock_and_end (comm, ended, has_progressed);
  weft_mpi_progress_admit_endpoints (comm);
  return has_progressed;
}

static gint64
get_sleep_time (gint64 idle_time)
{
  return MIN (idle_time / SLEEP_DIVISOR + 1, MAX_SLEEP);
}

void
weft_mpi_progress_back_off (WeftMpiWaiter *waiter, gboolean has_progressed)
{
  gint64 now = g_get_monotonic_time ();

  if (has_progressed || waiter->last_progress == 0) {
    waiter->last_progress = now;
  } else if (now - waiter->last_progress > WAITER_SPIN_TIME) {
    weft_mpi_stall_watch (waiter);
    g_usleep (get_sleep_time (now - waiter->last_progress));
  }
}

/* Polls, and counts CPU time spent inside MPI as progress. It uses the thread's CPU clock, since
 * MPI may yield the core. Reading that is a system call, so the waiters, which spin, do without. */
static gboolean
poll_and_detect_work (WeftMpiComm *comm)
{
  struct timespec before, after;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &before);
  if (weft_mpi_progress_poll (comm))
    return TRUE;
  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &after);
  return (after.tv_sec - before.tv_sec) * G_USEC_PER_SEC + (after.tv_nsec - before.tv_nsec) / 1000 >
         BUSY_POLL;
}

/* Needs the queue lock. A @deadline of 0 means none. */
static void
sleep_until (WeftMpiComm *comm, gint64 deadline, gboolean wants_wake_up)
{
  struct timespec time = { deadline / G_USEC_PER_SEC, deadline % G_USEC_PER_SEC * 1000 };

  comm->wants_wake_up = wants_wake_up;
  if (deadline == 0)
    pthread_cond_wait (&comm->wake_up, &comm->queue_lock);
  else
    pthread_cond_clockwait (&comm->wake_up, &comm->queue_lock, CLOCK_MONOTONIC, &time);
  comm->wants_wake_up = FALSE;
}

/* Needs the queue lock, which it may drop. */
static void
sleep_while_idle (WeftMpiComm *comm, gint64 now)
{
  gint64 deadline = weft_mpi_protocol_is_used (comm->protocol) ? now + IDLE_INTERVAL : 0;

  comm->is_idle = TRUE;
  sleep_until (comm, deadline, TRUE);
  comm->is_idle = FALSE;
  if (deadline == 0 || g_get_monotonic_time () < deadline)
    return;

  pthread_mutex_unlock (&comm->queue_lock);
  atomic_store_explicit (&comm->wants_notices, TRUE, memory_order_relaxed);
  weft_mpi_progress_poll (comm);
  pthread_mutex_lock (&comm->queue_lock);
}

void
weft_mpi_progress_wake_if_idle (WeftMpiComm *comm)
{
  if (comm->is_idle && comm->n_in_flight > 0) {
    comm->is_idle = FALSE;
    pthread_cond_signal (&comm->wake_up);
  }
}

void
weft_mpi_progress_wake (WeftMpiComm *comm)
{
  pthread_mutex_lock (&comm->queue_lock);
  comm->paused_until = 0;
  comm->is_wanted = TRUE;
  pthread_mutex_unlock (&comm->queue_lock);
  pthread_cond_signal (&comm->wake_up);
}

void
weft_mpi_progress_end_polling (WeftMpiComm *comm, gint64 now)
{
  comm->n_polling_waiters--;
  comm->paused_until = now != 0 ? now + PAUSE_TIME : 0;
  if (now == 0)
    pthread_cond_signal (&comm->wake_up);
}

/* Needs the queue lock. Each poll takes the core from a worker, so endpoints that only wait for
 * their peers are not polled much more often than their messages could come. */
static gint64
get_least_sleep_time (const WeftMpiComm *comm)
{
  if (comm->n_in_flight > comm->n_endpoints_in_flight)
    return 0;
  if (comm->has_worker_poll)
    return MAX_SLEEP;
  return comm->n_brief_in_flight > 0
             ? 0
             : (gint64) MIN (comm->last_long_size / BYTES_PER_SLEEP, MAX_SLEEP);
}

static void
run_progress_thread (guint index, gpointer data)
{
  WeftMpiComm *comm = data;
  gint64 last_progress = 0;

  atomic_store_explicit (&comm->thread_id, gettid (), memory_order_relaxed);
  pthread_mutex_lock (&comm->queue_lock);
  while (!atomic_load_explicit (&comm->must_stop, memory_order_relaxed)) {
    gint64 now = g_get_monotonic_time ();

    if (comm->n_polling_waiters > 0 || now < comm->paused_until) {
      sleep_until (comm, comm->n_polling_waiters > 0 ? now + PAUSE_TIME : comm->paused_until,
                   FALSE);
      last_progress = g_get_monotonic_time ();
    } else if (comm->n_in_flight == 0) {
      sleep_while_idle (comm, now);
      last_progress = g_get_monotonic_time ();
    } else {
      gint64 idle_time = now - last_progress;
      gint64 sleep_time = MAX (idle_time > THREAD_SPIN_TIME ? get_sleep_time (idle_time) : 0,
                               get_least_sleep_time (comm));

      if (sleep_time > 0 && comm->started.length == 0 && !comm->is_wanted)
        sleep_until (comm, now + sleep_time, TRUE);
      comm->is_wanted = FALSE;
      pthread_mutex_unlock (&comm->queue_lock);
      if (poll_and_detect_work (comm))
        last_progress = g_get_monotonic_time ();
      weft_mpi_stall_watch (NULL);
      pthread_mutex_lock (&comm->queue_lock);
    }
  }
  pthread_mutex_unlock (&comm->queue_lock);
  atomic_store_explicit (&comm->thread_id, 0, memory_order_relaxed);
  atomic_store_explicit (&comm->has_stopped, TRUE, memory_order_release);
}

gboolean
weft_mpi_progress_start (WeftMpiComm *comm, GError **error)
{
  if (!comm->is_blocking)
    comm->thread = weft_thread_pool_new ("weft-mpi", 1, NULL, run_progress_thread, comm, error);
  return comm->is_blocking || comm->thread != NULL;
}

void
weft_mpi_progress_stop (WeftMpiComm *comm)
{
  pthread_mutex_lock (&comm->queue_lock);
  atomic_store_explicit (&comm->must_stop, TRUE, memory_order_relaxed);
  pthread_cond_signal (&comm->wake_up);
  pthread_mutex_unlock (&comm->queue_lock);
  g_clear_pointer (&comm->thread, weft_thread_pool_join);
}

void
weft_mpi_progress_stop_at_exit (WeftMpiComm *comm)
{
  gint64 deadline = g_get_monotonic_time () + EXIT_TIME;

  atomic_store_explicit (&comm->must_stop, TRUE, memory_order_relaxed);
  while (comm->thread != NULL && g_get_monotonic_time () < deadline) {
    if (atomic_load_explicit (&comm->has_stopped, memory_order_acquire)) {
      g_clear_pointer (&comm->thread, weft_thread_pool_join);
      return;
    }
    if (pthread_mutex_trylock (&comm->queue_lock) == 0) {
      pthread_cond_signal (&comm->wake_up);
      pthread_mutex_unlock (&comm->queue_lock);
    }
    g_usleep (MAX_SLEEP);
  }
}

/* It yields, since there may be more ranks than cores, and not every MPI does. */
void
weft_mpi_progress_wait (WeftMpiComm *comm, gboolean (*is_over) (gpointer data), gpointer data,
                        gboolean has_limit)
{
  g_auto (WeftMpiWaiter) waiter = { .has_limit = has_limit };

  if (is_over (data))
    return;

  pthread_mutex_lock (&comm->queue_lock);
  comm->n_polling_waiters++;
  pthread_mutex_unlock (&comm->queue_lock);

  for (guint n_polls = 1; !is_over (data); n_polls++) {
    weft_mpi_progress_back_off (&waiter, weft_mpi_progress_poll (comm));
    if (n_polls % POLLS_PER_YIELD == 0)
      sched_yield ();
  }

  pthread_mutex_lock (&comm->queue_lock);
  comm->n_polling_waiters--;
  pthread_mutex_unlock (&comm->queue_lock);
}

static gboolean
has_ended (const WeftMpiTransfer *transfer)
{
  return atomic_load_explicit (&transfer->has_ended, memory_order_acquire);
}

static void
block (const WeftMpiTransfer *transfer)
{
  g_auto (WeftMpiWaiter) waiter = { 0 };

  while (!has_ended (transfer))
    weft_mpi_progress_back_off (&waiter, weft_mpi_progress_poll (transfer->comm));
}

void
weft_mpi_progress_ensure (WeftMpiTransfer *transfer)
{
  WeftMpiComm *comm = transfer->comm;

  if (comm->is_blocking) {
    /* The refusal of a thread that may not call MPI goes out with the main thread's next call. */
    if (weft_mpi_comm_may_call_mpi (comm))
      block (transfer);
    return;
  }

  pthread_mutex_lock (&comm->queue_lock);
  gboolean must_wake = comm->wants_wake_up;
  comm->wants_wake_up = FALSE;
  pthread_mutex_unlock (&comm->queue_lock);

  /* Hand the transfer to MPI here, so that a send need not wait for the progress thread to wake. */
  if (pthread_mutex_trylock (&comm->mpi_lock) == 0) {
    unlock_and_end (comm, (GQueue) G_QUEUE_INIT, !comm->is_closed && admit_started (comm));
  }
  if (must_wake)
    pthread_cond_signal (&comm->wake_up);
}

/* Gives the last pending transfer that writes @buffer, or NULL. If there is one, the caller counts
 * as a polling waiter. */
static WeftMpiTransfer *
begin_polling (WeftMpiComm *comm, const WeftBuffer *buffer)
{
  WeftMpiTransfer *found = NULL;

  pthread_mutex_lock (&comm->queue_lock);
  for (GList *link = comm->pending.tail; link != NULL && found == NULL; link = link->prev) {
    if (((WeftMpiTransfer *) link->data)->call.awaited == buffer)
      found = weft_mpi_transfer_ref (link->data);
  }
  comm->n_polling_waiters += found != NULL;

  /* The progress thread has ended the transfer first. Unless it pauses, it will be woken for each
   * later one too, and the waiter will never get to poll. */
  if (comm->pending.length == 0)
    comm->paused_until = g_get_monotonic_time () + PAUSE_TIME;
  pthread_mutex_unlock (&comm->queue_lock);
  return found;
}

/* Returns early instead of sleeping. Only the engine's own wait can run the operations that
 * @transfer depends on, release a worker's slot, or notice a shutdown. */
static void
poll_for_transfer (WeftMpiComm *comm, const WeftMpiTransfer *transfer)
{
  WEFT_MPI_DEFER_CANCELLATION;

  gint64 now = g_get_monotonic_time ();
  gint64 last_progress = now;

  while (!has_ended (transfer)) {
    gboolean is_started = atomic_load_explicit (&transfer->is_started, memory_order_relaxed);

    if (now - last_progress > (is_started ? WAITER_SPIN_TIME : THREAD_SPIN_TIME))
      break;
    if (!is_started)
      sched_yield ();

    gboolean has_progressed = weft_mpi_progress_poll (comm);
    now = g_get_monotonic_time ();
    if (has_progressed)
      last_progress = now;
  }

  pthread_mutex_lock (&comm->queue_lock);
  weft_mpi_progress_end_polling (comm, has_ended (transfer) ? now : 0);
  pthread_mutex_unlock (&comm->queue_lock);
}

gboolean
weft_mpi_wait (WeftMpiComm *comm, WeftBuffer *buffer, GError **error)
{
  if (comm == NULL || buffer == NULL)
    return weft_mpi_fail_argument (error, "The %s is NULL",
                                   comm == NULL ? "communicator" : "buffer");

  if (!comm->is_blocking && !weft_mpi_runtime_is_inherited ()) {
    g_autoptr (WeftMpiTransfer) transfer = begin_polling (comm, buffer);

    if (transfer != NULL)
      poll_for_transfer (comm, transfer);
  }
  return weft_var_wait (weft_buffer_get_var (buffer), error);
}
