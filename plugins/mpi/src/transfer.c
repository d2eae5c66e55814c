/* SPDX-License-Identifier: Apache-2.0 */

/* A transfer as an operation: its push, its start and its end. */

#include "comm-private.h"

#define CANCELLED "The transfer was cancelled"
#define OUT_OF_ORDER "The engine would block in it before an earlier collective has started"

WeftMpiTransfer *
weft_mpi_transfer_ref (WeftMpiTransfer *transfer)
{
  atomic_fetch_add_explicit (&transfer->n_refs, 1, memory_order_relaxed);
  return transfer;
}

void
weft_mpi_transfer_unref (WeftMpiTransfer *transfer)
{
  if (atomic_fetch_sub_explicit (&transfer->n_refs, 1, memory_order_acq_rel) > 1)
    return;

  weft_mpi_comm_unref (transfer->comm);
  g_free (transfer->refusal);
  g_free (transfer->failure_text);
  g_free (transfer);
}

static void
take_numbers (WeftMpiTransfer *transfer)
{
  WeftMpiComm *comm = transfer->comm;
  const WeftMpiCall *call = &transfer->call;

  if (call->kind != WEFT_MPI_EXCHANGE) {
    transfer->number = comm->n_collectives++;
    return;
  }
  if (call->destination != MPI_PROC_NULL)
    transfer->number = comm->counts[call->destination].n_sends++;
  if (call->source != MPI_PROC_NULL)
    transfer->expected =
        (WeftMpiMessageId){ call->source, comm->counts[call->source].n_receives++ };
}

/* Gives NULL if @comm is closing or abandoned. One reference is the caller's, and one the pending
 * list's. */
static WeftMpiTransfer *
add_pending (WeftMpiComm *comm, const WeftMpiCall *call, gboolean is_malformed)
{
  WeftMpiTransfer *transfer = weft_mpi_alloc (sizeof *transfer);

  transfer->comm = weft_mpi_comm_ref (comm);
  transfer->call = *call;
  transfer->is_malformed = is_malformed;
  transfer->pusher = pthread_self ();
  transfer->pending_link.data = transfer->link.data = transfer;
  atomic_init (&transfer->n_refs, 1);
  atomic_init (&transfer->n_starters, 2);
  if (call->read != NULL && !is_malformed) {
    transfer->input = weft_buffer_get_data (call->read);
    transfer->input_size = weft_buffer_get_size (call->read);
  }
  if (call->written != NULL && !is_malformed) {
    transfer->output = weft_buffer_get_data (call->written);
    transfer->output_size = weft_buffer_get_size (call->written);
  }

  pthread_mutex_lock (&comm->queue_lock);
  gboolean is_open = !atomic_load_explicit (&comm->is_closing, memory_order_relaxed) &&
                     atomic_load_explicit (&comm->deadlock, memory_order_relaxed) == NULL;
  if (is_open) {
    take_numbers (weft_mpi_transfer_ref (transfer));
    g_queue_push_tail_link (&comm->pending, &transfer->pending_link);
  }
  pthread_mutex_unlock (&comm->queue_lock);

  if (!is_open)
    g_clear_pointer (&transfer, weft_mpi_transfer_unref);
  return transfer;
}

/* Needs the queue lock. Gives FALSE if @transfer had started already. */
static gboolean
mark_started (WeftMpiTransfer *transfer, WeftCompletion *done, const char *cause)
{
  if (atomic_load_explicit (&transfer->is_started, memory_order_relaxed))
    return FALSE;

  atomic_store_explicit (&transfer->is_started, TRUE, memory_order_relaxed);
  transfer->done = done;
  transfer->failure_text = cause != NULL ? weft_mpi_failure_text_new (cause) : NULL;
  g_queue_push_tail_link (&transfer->comm->started, &transfer->link);
  transfer->comm->n_in_flight++;
  return TRUE;
}

static gboolean
start (WeftMpiTransfer *transfer, WeftCompletion *done, const char *cause)
{
  pthread_mutex_lock (&transfer->comm->queue_lock);
  gboolean is_new = mark_started (transfer, done, cause);
  pthread_mutex_unlock (&transfer->comm->queue_lock);

  if (is_new)
    weft_mpi_progress_ensure (transfer);
  return is_new;
}

void
weft_mpi_transfer_withdraw_all (WeftMpiComm *comm, const char *cause)
{
  pthread_mutex_lock (&comm->queue_lock);
  for (GList *link = comm->pending.head; link != NULL; link = link->next)
    mark_started (link->data, NULL, cause);
  pthread_mutex_unlock (&comm->queue_lock);
}

/* A blocking engine runs operations out of push order if they were nested, or pushed while it was
 * stopped. Its thread would then wait here for a collective that only it can start. */
static gboolean
withdraw_if_out_of_order (WeftMpiTransfer *transfer)
{
  gboolean result = FALSE;

  if (!transfer->comm->is_blocking || transfer->call.kind == WEFT_MPI_EXCHANGE)
    return FALSE;

  pthread_mutex_lock (&transfer->comm->queue_lock);
  if (!atomic_load_explicit (&transfer->is_started, memory_order_relaxed)) {
    for (GList *link = transfer->pending_link.prev; link != NULL && !result; link = link->prev) {
      const WeftMpiTransfer *earlier = link->data;

      result = earlier->call.kind != WEFT_MPI_EXCHANGE &&
               !atomic_load_explicit (&earlier->is_started, memory_order_relaxed) &&
               pthread_equal (earlier->pusher, pthread_self ());
    }
  }
  if (result)
    mark_started (transfer, NULL, OUT_OF_ORDER);
  pthread_mutex_unlock (&transfer->comm->queue_lock);
  return result;
}

static void
fail (WeftCompletion *done, WeftError code, const char *message)
{
  weft_completion_finish (done, g_error_new_literal (WEFT_ERROR, code, message));
}

/* The operation is never skipped, so that it can tell the other ranks of an inherited failure. The
 * engine still marks the variables that it writes. */
static void
run (WeftRunContext *context, WeftCompletion *done, gpointer data)
{
  const GError *inherited = weft_run_context_get_error (context);

  weft_mpi_trace_transfer (data);
  if (withdraw_if_out_of_order (data)) {
    fail (done, WEFT_ERROR_WOULD_DEADLOCK, OUT_OF_ORDER);
  } else if (inherited == NULL && weft_run_context_is_cancelled (context)) {
    start (data, NULL, CANCELLED);
    fail (done, WEFT_ERROR_CANCELLED, CANCELLED);
  } else if (!start (data, done, inherited != NULL ? inherited->message : NULL)) {
    weft_completion_finish (done, weft_mpi_comm_check_open (((WeftMpiTransfer *) data)->comm));
  }
}

/* Both the pusher and the operation's destroy call this. A refused push calls destroy before it
 * returns its error, so only the later of the two can start the transfer with the right text. */
static void
release_starter (gpointer data)
{
  WeftMpiTransfer *transfer = data;

  if (atomic_fetch_sub_explicit (&transfer->n_starters, 1, memory_order_acq_rel) > 1)
    return;

  if (!atomic_load_explicit (&transfer->is_started, memory_order_relaxed))
    start (transfer, NULL,
           transfer->refusal != NULL ? transfer->refusal : "The engine dropped the operation");
  weft_mpi_transfer_unref (transfer);
}

static char *
describe_refusal (const WeftMpiCall *call, const GError *cause)
{
  return g_strdup_printf ("The %s was refused: %s", call->name, cause->message);
}

gboolean
weft_mpi_transfer_push (WeftMpiComm *comm, const WeftMpiCall *call, GError **error)
{
  WeftVar *read = call->read != NULL ? weft_buffer_get_var (call->read) : NULL;
  WeftVar *written = call->written != NULL ? weft_buffer_get_var (call->written) : NULL;
  WeftMpiTransfer *transfer = add_pending (comm, call, FALSE);
  GError *refusal = NULL;

  if (transfer == NULL) {
    g_propagate_error (error, weft_mpi_comm_check_open (comm));
    return FALSE;
  }

  /* It has the highest priority, since it takes no time and another rank may be waiting for it. */
  gboolean is_pushed = weft_engine_push (comm->engine,
                                         &(WeftOpDesc){ .name = call->name,
                                                        .async_func = run,
                                                        .data = transfer,
                                                        .destroy = release_starter,
                                                        .reads = &read,
                                                        .n_reads = read != NULL,
                                                        .writes = &written,
                                                        .n_writes = written != NULL,
                                                        .property = WEFT_PROPERTY_ASYNC,
                                                        .flags = WEFT_OP_NO_SKIP,
                                                        .priority = G_MAXINT },
                                         &refusal);
  if (!is_pushed) {
    transfer->refusal = describe_refusal (call, refusal);
    g_propagate_error (error, refusal);
  }
  release_starter (transfer);
  return is_pushed;
}

void
weft_mpi_transfer_refuse (WeftMpiComm *comm, const WeftMpiCall *call, const GError *cause)
{
  g_autoptr (WeftMpiTransfer) transfer = add_pending (comm, call, TRUE);
  g_autofree char *refusal = describe_refusal (call, cause);

  if (transfer != NULL)
    start (transfer, NULL, refusal);
}

GError **
weft_mpi_transfer_get_error_slot (WeftMpiTransfer *transfer)
{
  return transfer->failure_text == NULL && transfer->error == NULL ? &transfer->error : NULL;
}

void
weft_mpi_transfer_end_part (WeftMpiTransfer *transfer)
{
  if (--transfer->n_parts == 0)
    g_queue_push_tail_link (&transfer->comm->ended, &transfer->link);
}

void
weft_mpi_transfer_end (WeftMpiTransfer *transfer)
{
  WeftMpiComm *comm = transfer->comm;

  if (transfer->done != NULL) {
    GError *deadlock = weft_mpi_comm_check_deadlock (comm);

    if (deadlock != NULL)
      g_clear_error (&transfer->error);
    weft_completion_finish (transfer->done, deadlock != NULL ? deadlock : transfer->error);
  }
  atomic_store_explicit (&transfer->has_ended, TRUE, memory_order_release);

  pthread_mutex_lock (&comm->queue_lock);
  g_queue_unlink (&comm->pending, &transfer->pending_link);
  comm->n_in_flight--;
  pthread_mutex_unlock (&comm->queue_lock);
  weft_mpi_transfer_unref (transfer);
}
