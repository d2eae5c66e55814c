/* SPDX-License-Identifier: Apache-2.0 */

/* Noticing a stall, and listing what the process waits for. */

#include "stall-private.h"

#include <stdio.h>
#include <unistd.h>

/* In microseconds. A stall is an epoch that has lasted this long. The searches for a deadlock then
 * come at growing intervals. The times decide only how soon one is found. */
#define STALL_TIME 50000
#define MAX_SEARCH_INTERVAL G_USEC_PER_SEC

#define MAX_REPORTED_WAITS 16

/* Spans of progress. They are equal within an epoch, whose number they are. */
static _Atomic (guint64) n_begun = 1, n_ended = 1;

/* No other lock of the plugin's is taken while this is held. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue comms, waiters;

/* Its holder looks into the stall. It is only ever tried, so it has no place in the order. */
static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  guint64 epoch;
  gint64 start;
  gint64 next_search;
  gint64 last_report; /* how long it had lasted then */
  gboolean is_blocked;
} latest;

void
weft_mpi_stall_begin_progress (void)
{
  atomic_fetch_add_explicit (&n_begun, 1, memory_order_seq_cst);
}

void
weft_mpi_stall_end_progress (void)
{
  atomic_fetch_add_explicit (&n_ended, 1, memory_order_seq_cst);
}

/* Gives 0 between two epochs. */
static guint64
get_epoch (void)
{
  guint64 epoch = atomic_load_explicit (&n_ended, memory_order_seq_cst);

  return atomic_load_explicit (&n_begun, memory_order_seq_cst) == epoch ? epoch : 0;
}

gboolean
weft_mpi_stall_lasts (const WeftMpiStall *stall)
{
  return get_epoch () == stall->epoch;
}

void
weft_mpi_stall_add_comm (WeftMpiComm *comm)
{
  weft_mpi_stall_begin_progress ();
  pthread_mutex_lock (&lists_lock);
  comm->stall_link.data = comm;
  g_queue_push_tail_link (&comms, &comm->stall_link);
  pthread_mutex_unlock (&lists_lock);
  weft_mpi_stall_end_progress ();
}

static void
remove_link (GQueue *list, GList *link)
{
  if (link->data == NULL)
    return;

  pthread_mutex_lock (&lists_lock);
  g_queue_unlink (list, link);
  pthread_mutex_unlock (&lists_lock);
}

void
weft_mpi_stall_remove_comm (WeftMpiComm *comm)
{
  weft_mpi_stall_begin_progress ();
  remove_link (&comms, &comm->stall_link);
  weft_mpi_stall_end_progress ();
}

void
weft_mpi_waiter_clear (WeftMpiWaiter *waiter)
{
  remove_link (&waiters, &waiter->link);
}

/* The waiter has found its wait not over since its last call, and so within the epoch that it saw
 * then. Only progress can change that. */
static void
note_waiter (WeftMpiWaiter *waiter, guint64 epoch)
{
  pthread_mutex_lock (&lists_lock);
  if (waiter->link.data == NULL) {
    waiter->link.data = waiter;
    waiter->thread = gettid ();
    g_queue_push_tail_link (&waiters, &waiter->link);
  }
  waiter->blocked_epoch = waiter->seen_epoch;
  waiter->seen_epoch = epoch;
  pthread_mutex_unlock (&lists_lock);
}

/* An engine lasts as long as its communicator is in the list. */
gboolean
weft_mpi_stall_holds_up_thread (pid_t thread)
{
  gboolean result = FALSE;

  pthread_mutex_lock (&lists_lock);
  for (const GList *link = comms.head; link != NULL && !result; link = link->next)
    result = weft_engine_holds_up_thread (((WeftMpiComm *) link->data)->engine, thread);
  pthread_mutex_unlock (&lists_lock);
  return result;
}

/* The threads that do nothing but poll until the epoch ends. */
static GArray *
list_pollers (const WeftMpiStall *stall)
{
  GArray *pollers = g_array_new (FALSE, FALSE, sizeof (pid_t));

  for (guint i = 0; i < stall->comms->len; i++) {
    WeftMpiComm *comm = stall->comms->pdata[i];
    pid_t thread = atomic_load_explicit (&comm->thread_id, memory_order_relaxed);

    g_array_append_val (pollers, thread);
  }

  pthread_mutex_lock (&lists_lock);
  for (const GList *link = waiters.head; link != NULL; link = link->next) {
    const WeftMpiWaiter *waiter = link->data;

    if (waiter->blocked_epoch == stall->epoch)
      g_array_append_val (pollers, waiter->thread);
  }
  pthread_mutex_unlock (&lists_lock);
  return pollers;
}

static void
list_waits (WeftMpiStall *stall)
{
  if (stall->waits != NULL)
    return;

  stall->waits = g_array_new (FALSE, FALSE, sizeof (WeftMpiWait));
  for (guint i = 0; i < stall->comms->len; i++) {
    WeftMpiComm *comm = stall->comms->pdata[i];

    pthread_mutex_lock (&comm->mpi_lock);
    stall->is_moving |= weft_mpi_protocol_list_waits (comm->protocol, stall->waits);
    stall->is_moving |= weft_mpi_messages_list_waits (comm->messages, stall->waits);
    stall->is_moving |= weft_mpi_collectives_list_waits (comm->collectives, stall->waits);
    pthread_mutex_unlock (&comm->mpi_lock);
  }
}

/* Progress that no poll has made yet, such as a transfer that a blocked thread has left started. */
static gboolean
poll_all (const WeftMpiStall *stall)
{
  gboolean has_progressed = FALSE;

  for (guint i = 0; i < stall->comms->len; i++) {
    WeftMpiComm *comm = stall->comms->pdata[i];

    atomic_store_explicit (&comm->wants_notices, TRUE, memory_order_relaxed);
    has_progressed |= weft_mpi_progress_poll (comm);
  }
  return has_progressed;
}

gboolean
weft_mpi_stall_check_blocked (WeftMpiStall *stall)
{
  if (!stall->is_blocked) {
    g_autoptr (GArray) pollers = list_pollers (stall);

    stall->is_blocked = weft_mpi_threads_are_blocked (pollers) && !poll_all (stall);
  }
  if (!stall->is_blocked)
    return FALSE;

  list_waits (stall);
  return !stall->is_moving && stall->waits->len > 0 && weft_mpi_stall_lasts (stall);
}

char *
weft_mpi_stall_describe (const WeftMpiStall *stall, const WeftMpiWait *wait)
{
  GString *text = g_string_new (NULL);
  guint index;

  g_string_printf (text, "rank %d waits ", wait->comm->rank);
  switch (wait->kind) {
  case WEFT_MPI_WAIT_DATA:
    g_string_append_printf (text, "for rank %d in call %" G_GUINT64_FORMAT, wait->peer,
                            wait->number);
    break;
  case WEFT_MPI_WAIT_RECEIVE:
    g_string_append_printf (text, "for a buffer from rank %d", wait->peer);
    break;
  case WEFT_MPI_WAIT_SEND:
    g_string_append_printf (text, "for rank %d to receive a buffer", wait->peer);
    break;
  case WEFT_MPI_WAIT_COLLECTIVE:
    g_string_append_printf (text, "for the others in collective %" G_GUINT64_FORMAT,
                            wait->number + 1);
    break;
  case WEFT_MPI_WAIT_LEAVE:
    g_string_append (text, "for the others in weft_mpi_comm_free()");
    break;
  }
  if (stall->comms->len > 1 && g_ptr_array_find (stall->comms, wait->comm, &index))
    g_string_append_printf (text, " on communicator %u", index + 1);
  return g_string_free (text, FALSE);
}

/* The interval doubles, as that of the engine's report does. */
static void
report_if_due (WeftMpiStall *stall, gint64 duration)
{
  gint64 limit = G_MAXINT64;

  for (guint i = 0; i < stall->comms->len; i++) {
    const WeftMpiComm *comm = stall->comms->pdata[i];

    if (comm->stall_seconds > 0)
      limit = MIN (limit, comm->stall_seconds * G_USEC_PER_SEC);
  }
  if (duration < MAX (limit, 2 * latest.last_report))
    return;

  latest.last_report = duration;
  list_waits (stall);
  if (stall->waits->len == 0)
    return;

  g_autoptr (GString) text = g_string_new (NULL);
  for (guint i = 0; i < MIN (stall->waits->len, MAX_REPORTED_WAITS); i++) {
    g_autofree char *line =
        weft_mpi_stall_describe (stall, &g_array_index (stall->waits, WeftMpiWait, i));

    g_string_append_printf (text, "  %s\n", line);
  }
  if (stall->waits->len > MAX_REPORTED_WAITS)
    g_string_append_printf (text, "  and %u more\n", stall->waits->len - MAX_REPORTED_WAITS);
  (void) fprintf (stderr, "Weft: no MPI message has come or gone for %" G_GINT64_FORMAT " s.\n%s",
                  duration / G_USEC_PER_SEC, text->str);
}

static void
look_into_stall (gint64 now)
{
  g_autoptr (GPtrArray) open =
      g_ptr_array_new_with_free_func ((GDestroyNotify) weft_mpi_comm_unref);
  WeftMpiStall stall = { .epoch = latest.epoch, .comms = open, .is_blocked = latest.is_blocked };

  pthread_mutex_lock (&lists_lock);
  for (const GList *link = comms.head; link != NULL; link = link->next)
    g_ptr_array_add (open, weft_mpi_comm_ref (link->data));
  pthread_mutex_unlock (&lists_lock);

  /* Another rank may be asking on a communicator that is idle here. */
  if (poll_all (&stall))
    return;

  weft_mpi_deadlock_take_tokens (&stall);
  if (now >= latest.next_search) {
    latest.next_search = now + MIN ((now - latest.start) / 2, MAX_SEARCH_INTERVAL);
    weft_mpi_deadlock_search (&stall);
  }
  report_if_due (&stall, now - latest.start);
  latest.is_blocked = stall.is_blocked;
  g_clear_pointer (&stall.waits, g_array_unref);
}

void
weft_mpi_stall_watch (WeftMpiWaiter *waiter)
{
  guint64 epoch = get_epoch ();

  if (waiter != NULL && !waiter->has_limit)
    note_waiter (waiter, epoch);
  if (epoch == 0 || pthread_mutex_trylock (&turn_lock) != 0)
    return;

  gint64 now = g_get_monotonic_time ();
  if (epoch != latest.epoch) {
    latest.epoch = epoch;
    latest.start = latest.next_search = now;
    latest.last_report = 0;
    latest.is_blocked = FALSE;
  } else if (now - latest.start >= STALL_TIME) {
    look_into_stall (now);
  }
  pthread_mutex_unlock (&turn_lock);
}
