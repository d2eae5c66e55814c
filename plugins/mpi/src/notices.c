/* SPDX-License-Identifier: Apache-2.0 */

/* The messages of the search for deadlocks: its tokens, and the news that it has found one. They
 * share the control communicator, so that the news comes before its sender leaves.
 *
 * A rank that waits to close may be part of a deadlock, so notices go on until both of their ranks
 * have left. Each then sends a last one, after which none can be left behind in MPI. */

#include "comm-private.h"

#include <string.h>

/* A busy rank takes no tokens. Further ones are dropped, since the search is repeated anyway. */
#define MAX_TOKENS_IN_FLIGHT 8
#define MAX_TOKENS_KEPT 64

typedef struct {
  guint n_in_flight;
  gboolean has_ended; /* it has been sent the last notice */
} Peer;

typedef struct {
  Peer *peer;
  guint8 bytes[];
} Outgoing;

struct WeftMpiNotices {
  WeftMpiComm *comm;
  Peer *peers;
  WeftMpiRequests *requests; /* apart from the others, since their ends are no progress */
  GPtrArray *tokens;
  int n_ended; /* the peers whose last notices have come */
};

WeftMpiNotices *
weft_mpi_notices_new (WeftMpiComm *comm)
{
  WeftMpiNotices *notices = weft_mpi_alloc (sizeof *notices);

  notices->comm = comm;
  notices->peers = weft_mpi_alloc (comm->size * sizeof (Peer));
  notices->requests = weft_mpi_requests_new ();
  notices->tokens = g_ptr_array_new_with_free_func (g_free);
  return notices;
}

void
weft_mpi_notices_free (WeftMpiNotices *notices)
{
  g_ptr_array_unref (notices->tokens);
  weft_mpi_requests_free (notices->requests);
  g_free (notices->peers);
  g_free (notices);
}

static void
on_sent (gpointer data, int code)
{
  g_autofree Outgoing *outgoing = data;

  outgoing->peer->n_in_flight--;
}

/* A synchronous send stays in flight until the peer has taken it. */
static void
post (WeftMpiNotices *notices, int peer, WeftMpiTag tag, gconstpointer bytes, gsize size)
{
  if (notices->peers[peer].has_ended)
    return;

  Outgoing *outgoing = weft_mpi_alloc (sizeof *outgoing + size);
  outgoing->peer = &notices->peers[peer];
  outgoing->peer->n_in_flight++;
  memcpy (outgoing->bytes, bytes, size);
  (tag == WEFT_MPI_TAG_TOKEN ? MPI_Issend : MPI_Isend) (
      outgoing->bytes, (int) size, MPI_BYTE, peer, (int) tag, notices->comm->control,
      weft_mpi_requests_add (notices->requests, on_sent, outgoing));
}

void
weft_mpi_notices_send_token (WeftMpiNotices *notices, int peer, gconstpointer token, gsize size)
{
  weft_mpi_requests_poll (notices->requests);
  if (notices->peers[peer].n_in_flight < MAX_TOKENS_IN_FLIGHT)
    post (notices, peer, WEFT_MPI_TAG_TOKEN, token, size);
}

gpointer
weft_mpi_notices_pop_token (WeftMpiNotices *notices)
{
  return notices->tokens->len > 0 ? g_ptr_array_steal_index (notices->tokens, 0) : NULL;
}

void
weft_mpi_notices_send_deadlock (WeftMpiNotices *notices, const char *text)
{
  for (int rank = 0; rank < notices->comm->size; rank++)
    post (notices, rank, WEFT_MPI_TAG_DEADLOCK, text, strlen (text) + 1);
}

void
weft_mpi_notices_receive (WeftMpiNotices *notices, MPI_Message message, const MPI_Status *status)
{
  int size;

  MPI_Get_count (status, MPI_BYTE, &size);

  g_autofree char *bytes = weft_mpi_alloc (size);
  MPI_Mrecv (bytes, size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
  if (status->MPI_TAG == WEFT_MPI_TAG_LAST_NOTICE) {
    notices->n_ended++;
  } else if (status->MPI_TAG == WEFT_MPI_TAG_DEADLOCK) {
    weft_mpi_comm_abandon (notices->comm, bytes);
  } else {
    if (notices->tokens->len == MAX_TOKENS_KEPT)
      g_ptr_array_remove_index (notices->tokens, 0);
    g_ptr_array_add (notices->tokens, g_steal_pointer (&bytes));
  }
}

void
weft_mpi_notices_end (WeftMpiNotices *notices, int peer)
{
  post (notices, peer, WEFT_MPI_TAG_LAST_NOTICE, "", 0);
  notices->peers[peer].has_ended = TRUE;
}

gboolean
weft_mpi_notices_have_ended (const WeftMpiNotices *notices, int peer)
{
  return notices->peers[peer].has_ended;
}

gboolean
weft_mpi_notices_are_over (WeftMpiNotices *notices)
{
  weft_mpi_requests_poll (notices->requests);
  return notices->n_ended == notices->comm->size && weft_mpi_requests_are_over (notices->requests);
}
