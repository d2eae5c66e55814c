/* SPDX-License-Identifier: Apache-2.0 */

/* A send or a receive of managed data as an operation: its push, its start and its end. */

#include "protocol-private.h"

/* Up to this size a message takes less time than waking the progress thread. */
#define MAX_BRIEF_SIZE ((gsize) 64 << 10)

static void
unref (WeftMpiEndpoint *endpoint)
{
  if (atomic_fetch_sub_explicit (&endpoint->n_refs, 1, memory_order_acq_rel) > 1)
    return;

  weft_mpi_comm_unref (endpoint->protocol->comm);
  g_clear_error (&endpoint->error);
  g_free (endpoint->refusal);
  g_free (endpoint->failure_text);
  g_free (endpoint);
}

/* One reference is for its starters, and one for its end. */
static WeftMpiEndpoint *
add_pending (WeftMpiProtocol *protocol, const WeftMpiHistory *history, WeftMpiEndpointId id,
             gsize size)
{
  WeftMpiComm *comm = weft_mpi_comm_ref (protocol->comm);
  WeftMpiPeer *peer = &protocol->peers[id.peer];
  WeftMpiEndpoint *endpoint = weft_mpi_alloc_dirty (sizeof *endpoint);

  *endpoint = (WeftMpiEndpoint){ .id = id,
                                 .protocol = protocol,
                                 .call = history->n_calls,
                                 .hash = history->hash,
                                 .size = size,
                                 .n_refs = 2,
                                 .n_starters = 2,
                                 .pending_link.data = endpoint,
                                 .link.data = endpoint };

  pthread_mutex_lock (&comm->queue_lock);
  endpoint->id.number = id.is_send ? peer->n_sends++ : peer->n_receives++;
  g_queue_push_tail_link (&protocol->pending, &endpoint->pending_link);
  if (!id.is_send)
    g_queue_push_tail_link (&peer->unstarted_receives, &endpoint->link);
  pthread_mutex_unlock (&comm->queue_lock);
  return endpoint;
}

static void
end (WeftMpiEndpoint *endpoint)
{
  WeftMpiProtocol *protocol = endpoint->protocol;
  WeftMpiComm *comm = protocol->comm;

  /* A send writes nothing, so its failure could only hide the one that matters. */
  if (endpoint->done != NULL)
    weft_completion_finish (endpoint->done,
                            endpoint->id.is_send ? NULL : g_steal_pointer (&endpoint->error));

  pthread_mutex_lock (&comm->queue_lock);
  g_queue_unlink (&protocol->pending, &endpoint->pending_link);
  comm->n_endpoints_in_flight--;
  comm->n_in_flight--;
  comm->n_brief_in_flight -= endpoint->size <= MAX_BRIEF_SIZE;
  pthread_mutex_unlock (&comm->queue_lock);
  atomic_store_explicit (&endpoint->has_ended, TRUE, memory_order_release);
  unref (endpoint);
}

void
weft_mpi_endpoints_end (GQueue *ended)
{
  for (GList *link; (link = g_queue_pop_head_link (ended)) != NULL;)
    end (link->data);
}

/* Needs the queue lock. */
static void
note_receive_started (WeftMpiEndpoint *receive)
{
  WeftMpiPeer *peer = &receive->protocol->peers[receive->id.peer];

  g_queue_unlink (&peer->unstarted_receives, &receive->link);

  const WeftMpiEndpoint *first = g_queue_peek_head (&peer->unstarted_receives);
  receive->n_receives_started = first != NULL ? first->id.number : peer->n_receives;
}

static void
start (WeftMpiEndpoint *endpoint)
{
  WeftMpiProtocol *protocol = endpoint->protocol;
  WeftMpiComm *comm = protocol->comm;

  pthread_mutex_lock (&comm->queue_lock);
  gboolean has_left = protocol->has_left;
  endpoint->is_started = TRUE;
  comm->n_endpoints_in_flight++;
  comm->n_in_flight++;
  if (endpoint->size <= MAX_BRIEF_SIZE)
    comm->n_brief_in_flight++;
  else
    comm->last_long_size = endpoint->size;
  if (!endpoint->id.is_send)
    note_receive_started (endpoint);
  if (!has_left) {
    g_queue_push_tail_link (&protocol->started, &endpoint->link);
    atomic_store_explicit (&protocol->has_started, TRUE, memory_order_seq_cst);
  }
  pthread_mutex_unlock (&comm->queue_lock);

  if (has_left) {
    endpoint->error = weft_mpi_protocol_new_error (protocol);
    end (endpoint);
  } else if (weft_mpi_comm_may_call_mpi (comm)) {
    weft_mpi_progress_admit_endpoints (comm);
  }
}

static gboolean
has_ended (gpointer endpoint)
{
  return atomic_load_explicit (&((WeftMpiEndpoint *) endpoint)->has_ended, memory_order_acquire);
}

/* Makes sure that some thread polls until the end. */
static void
start_for_engine (WeftMpiEndpoint *endpoint, gboolean is_in_operation)
{
  WeftMpiComm *comm = endpoint->protocol->comm;

  start (endpoint);
  if (!comm->is_blocking) {
    if (endpoint->id.is_send && endpoint->size > MAX_BRIEF_SIZE)
      weft_mpi_progress_wake (comm);
    weft_mpi_progress_delegate (comm, is_in_operation);
  } else if (weft_mpi_comm_may_call_mpi (comm)) {
    weft_mpi_progress_wait (comm, has_ended, endpoint, FALSE);
  }
}

/* The operation is never skipped, so that a send can pass a failure on. A cancellation does not
 * stop it either, as with the transfers between devices. */
static void
run_endpoint (WeftRunContext *run, WeftCompletion *done, gpointer data)
{
  WeftMpiEndpoint *endpoint = data;
  const GError *inherited = weft_run_context_get_error (run);

  (endpoint->id.is_send ? weft_mpi_trace_send : weft_mpi_trace_receive) (
      endpoint->protocol->comm, WEFT_MPI_CHANNEL_DATA, endpoint->id.peer, endpoint->id.number,
      endpoint->size);
  endpoint->done = done;
  if (inherited != NULL && endpoint->id.is_send)
    endpoint->failure_text = weft_mpi_failure_text_new (inherited->message);
  else
    endpoint->memory = weft_run_context_get_data (run, 0);
  start_for_engine (endpoint, TRUE);
}

/* Both the pusher and the operation's destroy call this. A refused push calls destroy before it
 * returns its error, so only the later of the two has the right text. */
static void
release_starter (gpointer data)
{
  WeftMpiEndpoint *endpoint = data;

  if (atomic_fetch_sub_explicit (&endpoint->n_starters, 1, memory_order_acq_rel) > 1)
    return;

  if (endpoint->done == NULL) {
    if (endpoint->id.is_send)
      endpoint->failure_text = weft_mpi_failure_text_new (
          endpoint->refusal != NULL ? endpoint->refusal : "The engine did not run the send");
    start_for_engine (endpoint, FALSE);
  }
  unref (endpoint);
}

static gboolean
do_nothing (WeftRunContext *run, gpointer data, GError **error)
{
  return TRUE;
}

/* It comes after the endpoints so far, and before later ones, and passes no failure on. */
static gboolean
push_fence (WeftMpiProtocol *protocol)
{
  return weft_engine_push (protocol->comm->engine,
                           &(WeftOpDesc){ .name = "(await messages)",
                                          .func = do_nothing,
                                          WEFT_WRITES (protocol->endpoints_var),
                                          .flags = WEFT_OP_NO_SKIP },
                           NULL);
}

gboolean
weft_mpi_endpoint_push (WeftMpiProtocol *protocol, const WeftMpiHistory *history,
                        WeftMpiEndpointId id, WeftData *data, gsize size, GError **error)
{
  WeftMpiEndpoint *endpoint = add_pending (protocol, history, id, size);
  GError *refusal = NULL;

  /* It has the highest priority, since it takes no time and another rank may be waiting for it. */
  gboolean is_pushed = weft_engine_push (
      protocol->comm->engine,
      &(WeftOpDesc){ .name = id.is_send ? "(send)" : "(receive)",
                     .async_func = run_endpoint,
                     .data = endpoint,
                     .destroy = release_starter,
                     .reads = &protocol->endpoints_var,
                     .n_reads = protocol->endpoints_var != NULL,
                     WEFT_USES ({ data, id.is_send ? WEFT_USE_READ : WEFT_USE_OVERWRITE }),
                     .property = WEFT_PROPERTY_ASYNC,
                     .flags = WEFT_OP_NO_SKIP,
                     .priority = G_MAXINT },
      &refusal);

  if (!is_pushed) {
    endpoint->refusal = g_strdup (refusal->message);
    g_propagate_error (error, refusal);
  }

  /* A blocking engine has queued it, say behind a lease. No later one may block before it. */
  if (is_pushed && protocol->comm->is_blocking && !has_ended (endpoint))
    push_fence (protocol);
  release_starter (endpoint);
  return is_pushed;
}

gboolean
weft_mpi_endpoint_run (WeftMpiProtocol *protocol, const WeftMpiHistory *history,
                       WeftMpiEndpointId id, gpointer memory, gsize size)
{
  WeftMpiEndpoint *endpoint = add_pending (protocol, history, id, size);

  endpoint->memory = memory;
  start (endpoint);
  weft_mpi_progress_wait (protocol->comm, has_ended, endpoint, FALSE);

  gboolean succeeded = endpoint->error == NULL;
  unref (endpoint);
  return succeeded;
}

void
weft_mpi_endpoints_flush (WeftMpiProtocol *protocol)
{
  if (protocol->endpoints_var != NULL && !protocol->comm->is_blocking && push_fence (protocol))
    weft_var_wait (protocol->endpoints_var, NULL);
}
