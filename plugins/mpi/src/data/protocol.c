/* SPDX-License-Identifier: Apache-2.0 */

/* Matching endpoints with the packets of their peers. */

#include "protocol-private.h"

#include <string.h>

/* A small send may be this many messages ahead of the receives that have started. */
#define WINDOW 256

/* A rank that has not used data with a home must still notice that the others have. */
#define UNUSED_POLLS_PER_PROBE 64

static guint
hash_id (gconstpointer key)
{
  const WeftMpiEndpointId *id = key;

  return (guint) id->number * 2 + (guint) id->is_send + 1000003U * (guint) id->peer;
}

static gboolean
is_same_id (gconstpointer a, gconstpointer b)
{
  const WeftMpiEndpointId *left = a, *right = b;

  return left->peer == right->peer && left->is_send == right->is_send &&
         left->number == right->number;
}

WeftMpiProtocol *
weft_mpi_protocol_new (WeftMpiComm *comm)
{
  WeftMpiProtocol *protocol = weft_mpi_alloc (sizeof *protocol);

  protocol->comm = comm;
  protocol->peers = weft_mpi_alloc (comm->size * sizeof (WeftMpiPeer));
  protocol->waiting = g_hash_table_new (hash_id, is_same_id);
  protocol->early = g_hash_table_new_full (hash_id, is_same_id, NULL, g_free);
  pthread_mutex_init (&protocol->samples_lock, NULL);
  return protocol;
}

void
weft_mpi_protocol_free (WeftMpiProtocol *protocol)
{
  while (protocol->claims.length > 0)
    g_free (g_queue_pop_head_link (&protocol->claims)->data);
  weft_mpi_comparison_clear (&protocol->comparison);
  g_hash_table_unref (protocol->waiting);
  g_hash_table_unref (protocol->early);
  pthread_mutex_destroy (&protocol->samples_lock);
  g_free (protocol->verdict);
  g_free (protocol->peers);
  g_free (protocol);
}

GError *
weft_mpi_protocol_new_error (WeftMpiProtocol *protocol)
{
  GError *deadlock = weft_mpi_comm_check_deadlock (protocol->comm);

  if (deadlock != NULL)
    return deadlock;
  if (!atomic_load_explicit (&protocol->differs, memory_order_relaxed))
    return g_error_new_literal (WEFT_MPI_ERROR, WEFT_MPI_ERROR_CLOSED,
                                "A rank has finalised MPI before its messages had ended");
  return g_error_new_literal (WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                              "The ranks have not made the same calls, and weft_mpi_wait_all() "
                              "tells where they differ");
}

static void
end (WeftMpiEndpoint *endpoint)
{
  g_queue_push_tail_link (&endpoint->protocol->ended, &endpoint->link);
}

void
weft_mpi_protocol_abandon (WeftMpiProtocol *protocol, WeftMpiEndpoint *endpoint)
{
  endpoint->error = weft_mpi_protocol_new_error (protocol);
  end (endpoint);
}

static gboolean
is_small (const WeftMpiEndpoint *endpoint)
{
  return endpoint->size <= WEFT_MPI_MAX_SMALL_SIZE;
}

static WeftMpiPacket *
new_packet (const WeftMpiEndpoint *endpoint, WeftMpiPacketKind kind, gconstpointer body, gsize size)
{
  WeftMpiHeader header = { kind, endpoint->id.number, endpoint->call, endpoint->hash };

  return weft_mpi_packet_new (endpoint->id.peer, header, body, size);
}

/* Under a blocking engine nobody polls after the end of the send, so that waits for the packet. */
static void
send_value (WeftMpiEndpoint *endpoint, gboolean is_declined)
{
  WeftMpiProtocol *protocol = endpoint->protocol;
  const char *text = is_declined ? "" : endpoint->failure_text;
  WeftMpiPacket *packet;

  if (text != NULL)
    packet = new_packet (endpoint, WEFT_MPI_PACKET_FAILURE, text, strlen (text) + 1);
  else if (is_small (endpoint))
    packet = new_packet (endpoint, WEFT_MPI_PACKET_VALUE, endpoint->memory, endpoint->size);
  else
    packet = new_packet (endpoint, WEFT_MPI_PACKET_ANNOUNCE, &(guint64){ endpoint->size },
                         sizeof (guint64));

  if (protocol->comm->is_blocking || packet->header.kind == WEFT_MPI_PACKET_ANNOUNCE)
    packet->sender = endpoint;
  else
    end (endpoint);
  weft_mpi_packet_send (protocol, packet);
}

static void
discard (WeftMpiProtocol *protocol, WeftMpiPacket *packet)
{
  if (packet->header.kind == WEFT_MPI_PACKET_ANNOUNCE)
    weft_mpi_payload_receive (protocol, packet, NULL);
  g_free (packet);
}

/* Takes @packet. Equal hashes mean that the two ranks agree on the size too. */
static void
match (WeftMpiEndpoint *endpoint, WeftMpiPacket *packet)
{
  WeftMpiProtocol *protocol = endpoint->protocol;

  if (packet->header.hash != endpoint->hash) {
    weft_mpi_mismatch_raise (protocol, MIN (packet->header.call, endpoint->call));
    weft_mpi_protocol_abandon (protocol, endpoint);
    discard (protocol, packet);
    return;
  }

  if (endpoint->id.is_send) {
    send_value (endpoint, packet->header.kind == WEFT_MPI_PACKET_DECLINE);
  } else if (packet->header.kind == WEFT_MPI_PACKET_ANNOUNCE) {
    weft_mpi_payload_receive (protocol, packet, endpoint);
  } else {
    if (packet->header.kind == WEFT_MPI_PACKET_FAILURE)
      endpoint->error =
          g_error_new (WEFT_MPI_ERROR, WEFT_MPI_ERROR_REMOTE, "Rank %d has no data: %s",
                       endpoint->id.peer, (const char *) packet->body);
    else if (endpoint->memory != NULL)
      memcpy (endpoint->memory, packet->body, MIN (packet->size, endpoint->size));
    end (endpoint);
  }
  g_free (packet);
}

static void
invite (const WeftMpiEndpoint *receive)
{
  WeftMpiProtocol *protocol = receive->protocol;
  WeftMpiPeer *peer = &protocol->peers[receive->id.peer];

  if (receive->n_receives_started >= peer->granted_to + WINDOW / 2) {
    WeftMpiHeader grant = { .kind = WEFT_MPI_PACKET_GRANT, .number = receive->n_receives_started };

    peer->granted_to = grant.number;
    weft_mpi_packet_send (protocol, weft_mpi_packet_new (receive->id.peer, grant, NULL, 0));
  }
  if (!is_small (receive))
    weft_mpi_packet_send (protocol, new_packet (receive,
                                                receive->memory != NULL ? WEFT_MPI_PACKET_READY
                                                                        : WEFT_MPI_PACKET_DECLINE,
                                                NULL, 0));
}

void
weft_mpi_protocol_admit (WeftMpiProtocol *protocol, WeftMpiEndpoint *endpoint)
{
  const WeftMpiPeer *peer = &protocol->peers[endpoint->id.peer];
  gpointer packet;

  if (protocol->has_left) {
    weft_mpi_protocol_abandon (protocol, endpoint);
    return;
  }
  if (!endpoint->id.is_send)
    invite (endpoint);

  if (g_hash_table_size (protocol->early) > 0 &&
      g_hash_table_steal_extended (protocol->early, &endpoint->id, NULL, &packet)) {
    match (endpoint, packet);
  } else if (peer->has_left) {
    weft_mpi_mismatch_raise (protocol, endpoint->call);
    weft_mpi_protocol_abandon (protocol, endpoint);
  } else if (endpoint->id.is_send && is_small (endpoint) &&
             endpoint->id.number < peer->granted_from + WINDOW) {
    send_value (endpoint, FALSE);
  } else {
    g_hash_table_add (protocol->waiting, endpoint);
  }
}

static void
take_grant (WeftMpiProtocol *protocol, int rank, guint64 number)
{
  WeftMpiPeer *peer = &protocol->peers[rank];

  for (; peer->granted_from < number; peer->granted_from++) {
    WeftMpiEndpointId id = { rank, TRUE, peer->granted_from + WINDOW };
    WeftMpiEndpoint *send = g_hash_table_lookup (protocol->waiting, &id);

    if (send != NULL && is_small (send)) {
      g_hash_table_remove (protocol->waiting, send);
      send_value (send, FALSE);
    }
  }
}

static void
take (WeftMpiProtocol *protocol, WeftMpiPacket *packet)
{
  WeftMpiPacketKind kind = packet->header.kind;
  gpointer endpoint;

  packet->id.is_send = kind == WEFT_MPI_PACKET_READY || kind == WEFT_MPI_PACKET_DECLINE ||
                       kind == WEFT_MPI_PACKET_CLAIM_RECEIVE;
  packet->id.number = packet->header.number;

  if (kind > WEFT_MPI_PACKET_GRANT) {
    weft_mpi_mismatch_take (protocol, packet);
  } else if (protocol->has_left) {
    discard (protocol, packet);
  } else if (kind == WEFT_MPI_PACKET_GRANT) {
    take_grant (protocol, packet->id.peer, packet->header.number);
    g_free (packet);
  } else if (g_hash_table_steal_extended (protocol->waiting, &packet->id, &endpoint, NULL)) {
    match (endpoint, packet);
  } else {
    g_hash_table_add (protocol->early, packet);
  }
}

gboolean
weft_mpi_protocol_admit_started (WeftMpiProtocol *protocol)
{
  if (!weft_mpi_protocol_has_started (protocol))
    return FALSE;

  pthread_mutex_lock (&protocol->comm->queue_lock);
  GQueue started = protocol->started;
  g_queue_init (&protocol->started);
  atomic_store_explicit (&protocol->has_started, FALSE, memory_order_relaxed);
  pthread_mutex_unlock (&protocol->comm->queue_lock);

  for (GList *link; (link = g_queue_pop_head_link (&started)) != NULL;)
    weft_mpi_protocol_admit (protocol, link->data);
  return TRUE;
}

gboolean
weft_mpi_protocol_has_started (WeftMpiProtocol *protocol)
{
  return atomic_load_explicit (&protocol->has_started, memory_order_seq_cst);
}

gboolean
weft_mpi_protocol_is_used (WeftMpiProtocol *protocol)
{
  return atomic_load_explicit (&protocol->is_used, memory_order_relaxed);
}

gboolean
weft_mpi_protocol_poll (WeftMpiProtocol *protocol)
{
  if (!weft_mpi_protocol_is_used (protocol) &&
      ++protocol->n_unused_polls % UNUSED_POLLS_PER_PROBE != 0)
    return FALSE;

  gboolean has_progressed = weft_mpi_protocol_admit_started (protocol);
  for (WeftMpiPacket *packet; (packet = weft_mpi_packet_receive (protocol)) != NULL;) {
    atomic_store_explicit (&protocol->is_used, TRUE, memory_order_relaxed);
    take (protocol, packet);
    has_progressed = TRUE;
  }
  weft_mpi_mismatch_poll (protocol);
  return has_progressed;
}

GQueue
weft_mpi_protocol_take_ended (WeftMpiProtocol *protocol)
{
  WeftMpiComm *comm = protocol->comm;
  GQueue ended = protocol->ended;
  gboolean is_busy = protocol->n_requests > 0 || protocol->alarm.kind != 0 ||
                     (protocol->has_left && !weft_mpi_mismatch_is_settled (protocol));

  g_queue_init (&protocol->ended);
  if (is_busy != protocol->is_busy) {
    protocol->is_busy = is_busy;
    pthread_mutex_lock (&comm->queue_lock);
    comm->n_in_flight += is_busy ? 1 : -1;
    weft_mpi_progress_wake_if_idle (comm);
    pthread_mutex_unlock (&comm->queue_lock);
  }
  return ended;
}

WeftMpiTraffic
weft_mpi_protocol_count (const WeftMpiProtocol *protocol, int peer)
{
  return protocol->peers[peer].traffic;
}

gboolean
weft_mpi_protocol_list_waits (const WeftMpiProtocol *protocol, GArray *waits)
{
  WeftMpiComm *comm = protocol->comm;
  g_autofree guint64 *first_calls = weft_mpi_alloc (comm->size * sizeof (guint64));
  GHashTableIter iterator;

  g_hash_table_iter_init (&iterator, protocol->waiting);
  for (gpointer key; g_hash_table_iter_next (&iterator, &key, NULL);) {
    const WeftMpiEndpoint *endpoint = key;
    guint64 *call = &first_calls[endpoint->id.peer];

    *call = *call != 0 ? MIN (*call, endpoint->call) : endpoint->call;
  }

  for (int rank = 0; rank < comm->size; rank++) {
    WeftMpiWait wait = { comm, WEFT_MPI_WAIT_DATA, rank, first_calls[rank] };

    if (wait.number != 0)
      g_array_append_val (waits, wait);
  }
  /* A send may end only when its packet has gone, or one before it in the outbox. A claim may show
   * a mismatch, which is better than a deadlock: it leaves the transfers of buffers alone. */
  return protocol->n_requests > 0 || weft_mpi_mismatch_will_claim (protocol);
}
