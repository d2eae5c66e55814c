/* SPDX-License-Identifier: Apache-2.0 */

/* Packets and payloads as MPI messages. MPI keeps each of the two tags in order, so the nth payload
 * from a rank belongs to its nth announcement. */

#include "protocol-private.h"

#include <string.h>

enum {
  TAG_PACKET,
  TAG_PAYLOAD,
};

/* Further packets wait in the outbox, or every poll would have to test them all. */
#define MAX_PACKETS_IN_FLIGHT 32

typedef struct {
  WeftMpiProtocol *protocol;
  guint8 bytes[];
} Discarded;

WeftMpiPacket *
weft_mpi_packet_new (int peer, WeftMpiHeader header, gconstpointer body, gsize size)
{
  WeftMpiPacket *packet = weft_mpi_alloc_dirty (sizeof *packet + size);

  *packet = (WeftMpiPacket){ .id.peer = peer, .link.data = packet, .size = size, .header = header };
  if (body != NULL)
    memcpy (packet->body, body, size);
  return packet;
}

static MPI_Request *
add_request (WeftMpiProtocol *protocol, WeftMpiRequestFunc func, gpointer data)
{
  protocol->n_requests++;
  return weft_mpi_requests_add (protocol->comm->requests, func, data);
}

static void
on_payload_moved (gpointer data, int code)
{
  WeftMpiEndpoint *endpoint = data;

  endpoint->protocol->n_requests--;
  g_queue_push_tail_link (&endpoint->protocol->ended, &endpoint->link);
}

static void
finish_send (WeftMpiPacket *packet)
{
  if (packet->sender != NULL)
    g_queue_push_tail_link (&packet->protocol->ended, &packet->sender->link);
  g_free (packet);
}

static void post (WeftMpiPacket *packet);

static void
on_packet_sent (gpointer data, int code)
{
  WeftMpiPacket *packet = data;
  WeftMpiProtocol *protocol = packet->protocol;
  WeftMpiPeer *peer = &protocol->peers[packet->id.peer];

  protocol->n_requests--;
  peer->n_packets_in_flight--;
  finish_send (packet);
  while (peer->n_packets_in_flight < MAX_PACKETS_IN_FLIGHT && peer->outbox.length > 0)
    post (g_queue_pop_head_link (&peer->outbox)->data);
}

/* Most packets have gone when MPI_Isend() returns, and then nobody has to poll for them. */
static void
post (WeftMpiPacket *packet)
{
  WeftMpiProtocol *protocol = packet->protocol;
  MPI_Comm ranks = protocol->comm->managed;
  MPI_Request request;
  int has_gone;

  MPI_Isend (&packet->header, (int) (sizeof packet->header + packet->size), MPI_BYTE,
             packet->id.peer, TAG_PACKET, ranks, &request);
  if (packet->header.kind == WEFT_MPI_PACKET_ANNOUNCE) {
    WeftMpiEndpoint *sender = g_steal_pointer (&packet->sender);
    g_auto (WeftMpiBytes) bytes = weft_mpi_bytes_describe (sender->size);

    MPI_Isend (sender->memory, bytes.count, bytes.type, packet->id.peer, TAG_PAYLOAD, ranks,
               add_request (protocol, on_payload_moved, sender));
  }

  MPI_Test (&request, &has_gone, MPI_STATUS_IGNORE);
  if (has_gone) {
    finish_send (packet);
    return;
  }
  protocol->peers[packet->id.peer].n_packets_in_flight++;
  *add_request (protocol, on_packet_sent, packet) = request;
}

void
weft_mpi_packet_send (WeftMpiProtocol *protocol, WeftMpiPacket *packet)
{
  WeftMpiPeer *peer = &protocol->peers[packet->id.peer];

  packet->protocol = protocol;
  peer->traffic.n_sent++;
  if (peer->n_packets_in_flight < MAX_PACKETS_IN_FLIGHT)
    post (packet);
  else
    g_queue_push_tail_link (&peer->outbox, &packet->link);
}

WeftMpiPacket *
weft_mpi_packet_receive (WeftMpiProtocol *protocol)
{
  MPI_Message message;
  MPI_Status status;
  int has_come, size;

  MPI_Improbe (MPI_ANY_SOURCE, TAG_PACKET, protocol->comm->managed, &has_come, &message, &status);
  if (!has_come)
    return NULL;

  protocol->peers[status.MPI_SOURCE].traffic.n_received++;
  MPI_Get_count (&status, MPI_BYTE, &size);
  WeftMpiPacket *packet = weft_mpi_packet_new (status.MPI_SOURCE, (WeftMpiHeader){ 0 }, NULL,
                                               size - sizeof (WeftMpiHeader));
  MPI_Mrecv (&packet->header, size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  return packet;
}

static void
on_discarded (gpointer data, int code)
{
  g_autofree Discarded *discarded = data;

  discarded->protocol->n_requests--;
}

void
weft_mpi_payload_receive (WeftMpiProtocol *protocol, const WeftMpiPacket *announcement,
                          WeftMpiEndpoint *endpoint)
{
  gsize size = announcement->body[0];
  g_auto (WeftMpiBytes) bytes = weft_mpi_bytes_describe (size);
  Discarded *discarded = NULL;

  if (endpoint == NULL) {
    discarded = weft_mpi_alloc (sizeof *discarded + size);
    discarded->protocol = protocol;
  }
  MPI_Irecv (endpoint != NULL ? endpoint->memory : discarded->bytes, bytes.count, bytes.type,
             announcement->id.peer, TAG_PAYLOAD, protocol->comm->managed,
             endpoint != NULL ? add_request (protocol, on_payload_moved, endpoint)
                              : add_request (protocol, on_discarded, discarded));
}
