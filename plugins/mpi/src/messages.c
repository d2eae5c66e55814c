/* SPDX-License-Identifier: Apache-2.0 */

/* Sends and receives. A send is two MPI messages, which MPI keeps in order: a header with the
 * send's number, and the payload. The receiver claims each payload with MPI_Improbe() as it
 * arrives, and fetches it once the receive of that number has started.
 *
 * No tag has to hold a number, so tags cannot run out. The receiver knows the size before it names
 * a buffer, so nothing is ever truncated. */

#include "comm-private.h"

/* Further sends to a peer wait in its backlog. MPI would queue them too, but it would then test
 * every one at every poll. */
#define MAX_HEADERS_IN_FLIGHT 32

typedef struct {
  GQueue backlog;
  guint n_headers_in_flight;
  guint64 n_admitted_sends;
  guint n_sends_in_flight;

  guint64 number; /* from the last header */
  guint64 n_arrived;
  guint64 n_total_sends; /* G_MAXUINT64 until it has left */
} Peer;

/* A payload that has been probed, and not yet received. */
typedef struct {
  WeftMpiMessageId id;
  WeftMpiMessages *messages;
  MPI_Message message;
  gsize size;
  gboolean is_failure;
  WeftMpiTransfer *receiver; /* NULL if it has none yet, or is being dropped */
  gpointer scratch;
} Payload;

struct WeftMpiMessages {
  WeftMpiComm *comm;
  Peer *peers;
  /* Payloads without a receive, and receives without a payload, by WeftMpiMessageId. */
  GHashTable *unexpected;
  GHashTable *receivers;
  /* Payloads to fetch at the next poll. A fetch may copy the data, which must not delay a
   * worker. */
  GPtrArray *claimed;
  guint n_fetching;
  gboolean is_leaving;
  gboolean is_abandoned; /* no receive waits for its payload any more */
};

static guint
hash_id (gconstpointer key)
{
  const WeftMpiMessageId *id = key;

  return (guint) id->number + 1000003U * (guint) id->rank;
}

static gboolean
is_same_id (gconstpointer a, gconstpointer b)
{
  const WeftMpiMessageId *left = a, *right = b;

  return left->rank == right->rank && left->number == right->number;
}

WeftMpiMessages *
weft_mpi_messages_new (WeftMpiComm *comm)
{
  WeftMpiMessages *messages = weft_mpi_alloc (sizeof *messages);

  messages->comm = comm;
  messages->peers = weft_mpi_alloc (comm->size * sizeof (Peer));
  for (int rank = 0; rank < comm->size; rank++)
    messages->peers[rank].n_total_sends = G_MAXUINT64;
  messages->unexpected = g_hash_table_new (hash_id, is_same_id);
  messages->receivers = g_hash_table_new (hash_id, is_same_id);
  messages->claimed = g_ptr_array_new ();
  return messages;
}

void
weft_mpi_messages_free (WeftMpiMessages *messages)
{
  g_hash_table_unref (messages->unexpected);
  g_hash_table_unref (messages->receivers);
  g_ptr_array_unref (messages->claimed);
  g_free (messages->peers);
  g_free (messages);
}

static void
on_sent (gpointer data, int code)
{
  WeftMpiTransfer *transfer = data;

  transfer->comm->messages->peers[transfer->call.destination].n_sends_in_flight--;
  weft_mpi_transfer_end_part (transfer);
}

static void send_backlog (Peer *peer);

static void
on_header_sent (gpointer data, int code)
{
  WeftMpiTransfer *transfer = data;
  Peer *peer = &transfer->comm->messages->peers[transfer->call.destination];

  weft_mpi_transfer_end_part (transfer);
  peer->n_headers_in_flight--;
  send_backlog (peer);
}

static void
post_send (WeftMpiTransfer *transfer)
{
  WeftMpiComm *comm = transfer->comm;
  gboolean has_data = transfer->failure_text == NULL;
  int destination = transfer->call.destination;
  g_auto (WeftMpiBytes) bytes =
      weft_mpi_bytes_describe (has_data ? transfer->input_size : WEFT_MPI_FAILURE_TEXT_SIZE);

  MPI_Isend (&transfer->number, 1, MPI_UINT64_T, destination, WEFT_MPI_TAG_HEADER, comm->control,
             weft_mpi_requests_add (comm->requests, on_header_sent, transfer));
  MPI_Isend (has_data ? transfer->input : transfer->failure_text, bytes.count, bytes.type,
             destination, has_data ? WEFT_MPI_TAG_DATA : WEFT_MPI_TAG_FAILURE, comm->control,
             weft_mpi_requests_add (comm->requests, on_sent, transfer));
}

static void
send_backlog (Peer *peer)
{
  for (; peer->n_headers_in_flight < MAX_HEADERS_IN_FLIGHT && peer->backlog.length > 0;
       peer->n_headers_in_flight++)
    post_send (g_queue_pop_head_link (&peer->backlog)->data);
}

static void
on_fetched (gpointer data, int code)
{
  g_autofree Payload *payload = data;
  g_autofree char *scratch = payload->scratch;
  WeftMpiTransfer *transfer = payload->receiver;

  payload->messages->n_fetching--;
  if (transfer == NULL)
    return;

  GError **error = weft_mpi_transfer_get_error_slot (transfer);
  if (payload->is_failure)
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_REMOTE, "Rank %d has no data: %s",
                 payload->id.rank, scratch);
  else if (payload->size != transfer->output_size)
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                 "Rank %d sent %zu bytes, and the buffer has %zu", payload->id.rank, payload->size,
                 transfer->output_size);
  weft_mpi_transfer_end_part (transfer);
}

/* An unwanted payload is received too, into scratch memory, or its sender would wait for ever. */
static void
fetch (WeftMpiMessages *messages, Payload *payload)
{
  const WeftMpiTransfer *transfer = payload->receiver;
  gboolean is_wanted = transfer != NULL && transfer->failure_text == NULL && !payload->is_failure &&
                       payload->size == transfer->output_size;
  g_auto (WeftMpiBytes) bytes = weft_mpi_bytes_describe (payload->size);

  messages->n_fetching++;
  if (!is_wanted)
    payload->scratch = weft_mpi_alloc (payload->size);
  MPI_Imrecv (is_wanted ? transfer->output : payload->scratch, bytes.count, bytes.type,
              &payload->message,
              weft_mpi_requests_add (messages->comm->requests, on_fetched, payload));
}

static gboolean
fail_if_never_sent (gpointer key, gpointer value, gpointer data)
{
  const WeftMpiMessages *messages = data;
  const WeftMpiMessageId *id = key;

  if (!messages->is_abandoned && id->number < messages->peers[id->rank].n_total_sends)
    return FALSE;

  g_set_error (weft_mpi_transfer_get_error_slot (value), WEFT_MPI_ERROR, WEFT_MPI_ERROR_CLOSED,
               "Rank %d has left the communicator without sending it", id->rank);
  weft_mpi_transfer_end_part (value);
  return TRUE;
}

static void
expect (WeftMpiMessages *messages, WeftMpiTransfer *transfer)
{
  gpointer payload;

  transfer->n_parts++;
  if (g_hash_table_steal_extended (messages->unexpected, &transfer->expected, NULL, &payload)) {
    ((Payload *) payload)->receiver = transfer;
    g_ptr_array_add (messages->claimed, payload);
  } else if (!fail_if_never_sent (&transfer->expected, transfer, messages)) {
    g_hash_table_insert (messages->receivers, &transfer->expected, transfer);
  }
}

void
weft_mpi_messages_admit (WeftMpiMessages *messages, WeftMpiTransfer *transfer)
{
  transfer->n_parts = 1;
  if (transfer->call.destination != MPI_PROC_NULL) {
    Peer *peer = &messages->peers[transfer->call.destination];

    transfer->n_parts += 2;
    peer->n_admitted_sends++;
    peer->n_sends_in_flight++;
    g_queue_push_tail_link (&peer->backlog, &transfer->link);
    send_backlog (peer);
  }
  if (transfer->call.source != MPI_PROC_NULL)
    expect (messages, transfer);
  weft_mpi_transfer_end_part (transfer);
}

static gboolean
claim_if_unwanted (gpointer key, gpointer payload, gpointer data)
{
  WeftMpiMessages *messages = data;
  const WeftMpiMessageId *id = key;

  if (!messages->is_abandoned &&
      (!messages->is_leaving || id->number < messages->comm->counts[id->rank].n_receives))
    return FALSE;
  g_ptr_array_add (messages->claimed, payload);
  return TRUE;
}

static void
match_payload (WeftMpiMessages *messages, MPI_Message message, const MPI_Status *status)
{
  Peer *peer = &messages->peers[status->MPI_SOURCE];
  Payload *payload = weft_mpi_alloc (sizeof *payload);
  gpointer receiver;
  MPI_Count size;

  MPI_Get_elements_x (status, MPI_BYTE, &size);
  *payload = (Payload){ .id = { status->MPI_SOURCE, peer->number },
                        .messages = messages,
                        .message = message,
                        .size = size,
                        .is_failure = status->MPI_TAG == WEFT_MPI_TAG_FAILURE };
  peer->n_arrived++;

  if (g_hash_table_steal_extended (messages->receivers, &payload->id, NULL, &receiver)) {
    payload->receiver = receiver;
    g_ptr_array_add (messages->claimed, payload);
  } else if (!claim_if_unwanted (&payload->id, payload, messages)) {
    g_hash_table_insert (messages->unexpected, &payload->id, payload);
  }
}

static gboolean
has_left (const Peer *peer)
{
  return peer->n_total_sends != G_MAXUINT64;
}

/* Gives FALSE if nothing has come. */
static gboolean
probe_next (WeftMpiMessages *messages, gboolean *has_progressed)
{
  MPI_Message message;
  MPI_Status status;
  int has_arrived;

  MPI_Improbe (MPI_ANY_SOURCE, MPI_ANY_TAG, messages->comm->control, &has_arrived, &message,
               &status);
  if (!has_arrived)
    return FALSE;

  Peer *peer = &messages->peers[status.MPI_SOURCE];
  *has_progressed |= status.MPI_TAG != WEFT_MPI_TAG_TOKEN;
  if (status.MPI_TAG > WEFT_MPI_TAG_CLOSE) {
    weft_mpi_notices_receive (messages->comm->notices, message, &status);
  } else if (status.MPI_TAG == WEFT_MPI_TAG_HEADER) {
    MPI_Mrecv (&peer->number, 1, MPI_UINT64_T, &message, MPI_STATUS_IGNORE);
  } else if (status.MPI_TAG == WEFT_MPI_TAG_CLOSE) {
    MPI_Mrecv (&peer->n_total_sends, 1, MPI_UINT64_T, &message, MPI_STATUS_IGNORE);
    g_hash_table_foreach_remove (messages->receivers, fail_if_never_sent, messages);
    if (messages->is_leaving)
      weft_mpi_notices_end (messages->comm->notices, status.MPI_SOURCE);
  } else {
    match_payload (messages, message, &status);
  }
  return TRUE;
}

gboolean
weft_mpi_messages_probe (WeftMpiMessages *messages)
{
  gboolean has_progressed = FALSE;

  while (probe_next (messages, &has_progressed))
    continue;
  return has_progressed;
}

gboolean
weft_mpi_messages_poll (WeftMpiMessages *messages)
{
  gboolean has_progressed = FALSE;

  while ((messages->is_leaving || g_hash_table_size (messages->receivers) > 0) &&
         probe_next (messages, &has_progressed))
    continue;
  if (messages->claimed->len == 0)
    return has_progressed;

  for (guint i = 0; i < messages->claimed->len; i++)
    fetch (messages, messages->claimed->pdata[i]);
  g_ptr_array_set_size (messages->claimed, 0);
  return TRUE;
}

void
weft_mpi_messages_leave (WeftMpiMessages *messages)
{
  WeftMpiComm *comm = messages->comm;

  if (messages->is_leaving)
    return;

  messages->is_leaving = TRUE;
  for (int rank = 0; rank < comm->size; rank++) {
    MPI_Isend (&comm->counts[rank].n_sends, 1, MPI_UINT64_T, rank, WEFT_MPI_TAG_CLOSE,
               comm->control, weft_mpi_requests_add (comm->requests, NULL, NULL));
    if (has_left (&messages->peers[rank]))
      weft_mpi_notices_end (comm->notices, rank);
  }
  g_hash_table_foreach_remove (messages->unexpected, claim_if_unwanted, messages);
}

void
weft_mpi_messages_abandon (WeftMpiMessages *messages)
{
  messages->is_abandoned = TRUE;
  g_hash_table_foreach_remove (messages->receivers, fail_if_never_sent, messages);
  g_hash_table_foreach_remove (messages->unexpected, claim_if_unwanted, messages);
  weft_mpi_messages_leave (messages);
}

gboolean
weft_mpi_messages_has_left (const WeftMpiMessages *messages)
{
  for (int rank = 0; rank < messages->comm->size; rank++) {
    if (messages->peers[rank].n_arrived < messages->peers[rank].n_total_sends)
      return FALSE;
  }
  return messages->claimed->len == 0;
}

/* Leaving counts as a message, since it fails the peer's receives. */
WeftMpiTraffic
weft_mpi_messages_count (const WeftMpiMessages *messages, int peer)
{
  const Peer *state = &messages->peers[peer];

  return (WeftMpiTraffic){ state->n_admitted_sends + messages->is_leaving,
                           state->n_arrived + has_left (state) };
}

gboolean
weft_mpi_messages_list_waits (const WeftMpiMessages *messages, GArray *waits)
{
  WeftMpiComm *comm = messages->comm;
  g_autofree gboolean *is_awaited = weft_mpi_alloc (comm->size * sizeof (gboolean));
  GHashTableIter iterator;

  g_hash_table_iter_init (&iterator, messages->receivers);
  for (gpointer id; g_hash_table_iter_next (&iterator, &id, NULL);)
    is_awaited[((WeftMpiMessageId *) id)->rank] = TRUE;

  for (int rank = 0; rank < comm->size; rank++) {
    WeftMpiWait wait = { comm, is_awaited[rank] ? WEFT_MPI_WAIT_RECEIVE : WEFT_MPI_WAIT_SEND, rank,
                         0 };

    if (is_awaited[rank] || messages->peers[rank].n_sends_in_flight > 0)
      g_array_append_val (waits, wait);
  }
  return messages->n_fetching > 0 || messages->claimed->len > 0;
}
