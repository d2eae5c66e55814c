/* SPDX-License-Identifier: Apache-2.0 */

/* Finding out that the ranks' calls differ, and how the ranks leave, with or without that.
 *
 * Of all endpoints that are stuck, take one of the earliest call. It is the oldest on its rank, so
 * it sends a claim. Nothing earlier holds up its peer, which therefore gets to that call, or
 * leaves. If the peer had the same hash there, it would have the other endpoint, and that would not
 * be stuck. So the claim shows the mismatch. The interval decides only how soon.
 *
 * The peer may instead be blocked in something else, before that call. If it differs by then, the
 * position that it or a neighbour sends shows that. Otherwise it is a matter for stall/. */

#include "protocol-private.h"

#include <string.h>

#define CHECKS_TO_CLAIM 2

/* All in microseconds. */
#define CHECK_INTERVAL 5000

/* A rank sends its position when it has had it for this long. */
#define REST_TIME 50000

/* How long a wait goes on for a verdict while no further rank answers. A rank with no progress
 * thread answers only inside Weft's calls. */
#define VERDICT_PATIENCE ((gint64) 2 * G_USEC_PER_SEC)

static void
send_to_all (WeftMpiProtocol *protocol, WeftMpiHeader header, const char *text)
{
  for (int rank = 0; rank < protocol->comm->size; rank++)
    weft_mpi_packet_send (
        protocol, weft_mpi_packet_new (rank, header, text, text != NULL ? strlen (text) + 1 : 0));
}

static gboolean
abandon (gpointer endpoint, gpointer value, gpointer protocol)
{
  weft_mpi_protocol_abandon (protocol, endpoint);
  return TRUE;
}

static void
leave (WeftMpiProtocol *protocol, WeftMpiHeader header)
{
  pthread_mutex_lock (&protocol->comm->queue_lock);
  protocol->has_left = TRUE;
  pthread_mutex_unlock (&protocol->comm->queue_lock);

  protocol->alarm.kind = 0;
  g_hash_table_foreach_steal (protocol->waiting, abandon, protocol);
  send_to_all (protocol, header, NULL);
}

static guint64
count_agreements (WeftMpiProtocol *protocol)
{
  return atomic_load_explicit (&protocol->n_agreements, memory_order_relaxed);
}

void
weft_mpi_mismatch_raise (WeftMpiProtocol *protocol, guint64 call)
{
  if (protocol->has_left)
    return;

  atomic_store_explicit (&protocol->differs, call != 0, memory_order_relaxed);
  atomic_store_explicit (&protocol->is_broken, TRUE, memory_order_seq_cst);
  leave (protocol, (WeftMpiHeader){ WEFT_MPI_PACKET_ALARM, count_agreements (protocol), call, 0 });
}

void
weft_mpi_protocol_break (WeftMpiProtocol *protocol)
{
  atomic_store_explicit (&protocol->is_used, TRUE, memory_order_relaxed);
  weft_mpi_mismatch_raise (protocol, 0);
}

typedef enum {
  CLAIM_IS_TRUE,
  CLAIM_IS_FALSE,
  CLAIM_IS_EARLY,
} Finding;

/* The body of a claim. */
typedef struct {
  guint64 n_collectives; /* on buffers */
  gboolean is_waiting;
  gboolean is_blocked; /* in a push, until the claimed message comes */
} Stance;

/* Needs the queue lock. This rank has not made the peer's call yet. It must not have put a
 * collective before a wait that the peer has put after it, and under blocking engines not before
 * any call. */
static gboolean
is_ahead_in_collectives (const WeftMpiProtocol *protocol, const Stance *peer)
{
  return protocol->comm->n_collectives > peer->n_collectives &&
         (peer->is_waiting || (peer->is_blocked && protocol->comm->is_blocking));
}

/* An endpoint that has ended is not found here, but then its packet has been compared. */
static Finding
check_claim (WeftMpiProtocol *protocol, const WeftMpiPacket *claim)
{
  const WeftMpiPeer *peer = &protocol->peers[claim->id.peer];
  gboolean is_due =
      atomic_load_explicit (&protocol->n_calls_ended, memory_order_acquire) >= claim->header.call;
  Finding finding = is_due ? CLAIM_IS_TRUE : CLAIM_IS_EARLY;

  pthread_mutex_lock (&protocol->comm->queue_lock);
  if (is_due && claim->id.number >= (claim->id.is_send ? peer->n_sends : peer->n_receives))
    finding = CLAIM_IS_FALSE;
  for (const GList *link = protocol->pending.head; link != NULL && finding != CLAIM_IS_FALSE;
       link = link->next) {
    const WeftMpiEndpoint *endpoint = link->data;

    if (endpoint->call == claim->header.call ||
        (endpoint->id.peer == claim->id.peer && endpoint->id.is_send == claim->id.is_send &&
         endpoint->id.number == claim->id.number)) {
      finding = endpoint->hash == claim->header.hash ? CLAIM_IS_TRUE : CLAIM_IS_FALSE;
      break;
    }
  }

  if (finding == CLAIM_IS_EARLY && is_ahead_in_collectives (protocol, (const Stance *) claim->body))
    finding = CLAIM_IS_FALSE;
  pthread_mutex_unlock (&protocol->comm->queue_lock);
  return finding;
}

static void
check_claims (WeftMpiProtocol *protocol)
{
  for (guint n_left = protocol->claims.length; n_left > 0; n_left--) {
    WeftMpiPacket *claim = g_queue_pop_head_link (&protocol->claims)->data;
    Finding finding = check_claim (protocol, claim);

    if (finding == CLAIM_IS_FALSE)
      weft_mpi_mismatch_raise (protocol, claim->header.call);
    if (finding == CLAIM_IS_EARLY)
      g_queue_push_tail_link (&protocol->claims, &claim->link);
    else
      g_free (claim);
  }
}

static void
claim_if_stuck (WeftMpiProtocol *protocol)
{
  WeftMpiPacket *claim = NULL;

  pthread_mutex_lock (&protocol->comm->queue_lock);
  WeftMpiEndpoint *oldest = g_queue_peek_head (&protocol->pending);
  if (oldest != NULL && oldest->is_started && ++oldest->n_checks == CHECKS_TO_CLAIM) {
    WeftMpiHeader header = { oldest->id.is_send ? WEFT_MPI_PACKET_CLAIM_SEND
                                                : WEFT_MPI_PACKET_CLAIM_RECEIVE,
                             oldest->id.number, oldest->call, oldest->hash };
    Stance stance = {
      .n_collectives = protocol->comm->n_collectives,
      .is_waiting = atomic_load_explicit (&protocol->is_waiting, memory_order_relaxed),
      .is_blocked = protocol->comm->is_blocking && !oldest->id.is_send,
    };

    claim = weft_mpi_packet_new (oldest->id.peer, header, &stance, sizeof stance);
  }
  pthread_mutex_unlock (&protocol->comm->queue_lock);

  if (claim != NULL)
    weft_mpi_packet_send (protocol, claim);
}

gboolean
weft_mpi_mismatch_will_claim (const WeftMpiProtocol *protocol)
{
  pthread_mutex_lock (&protocol->comm->queue_lock);
  const WeftMpiEndpoint *oldest =
      protocol->pending.head != NULL ? protocol->pending.head->data : NULL;
  gboolean result = oldest != NULL && oldest->is_started && oldest->n_checks < CHECKS_TO_CLAIM;
  pthread_mutex_unlock (&protocol->comm->queue_lock);
  return result && !protocol->has_left;
}

/* Of two ranks, only the one with more calls can compare. So each tells the other. */
static void
compare_positions (WeftMpiProtocol *protocol, gint64 now)
{
  const WeftMpiComm *comm = protocol->comm;
  guint64 call = 0;

  pthread_mutex_lock (&protocol->samples_lock);
  WeftMpiPosition own = weft_mpi_history_get_position (protocol->history);
  for (gsize i = 0; call == 0 && i < G_N_ELEMENTS (protocol->positions); i++)
    call = weft_mpi_history_check_position (protocol->history, &protocol->positions[i]);
  pthread_mutex_unlock (&protocol->samples_lock);

  if (call != 0) {
    weft_mpi_mismatch_raise (protocol, call);
  } else if (memcmp (&own, &protocol->own_position, sizeof own) != 0) {
    protocol->own_position = own;
    protocol->position_due = own.n_samples > 0 ? now + REST_TIME : 0;
  } else if (protocol->position_due != 0 && now >= protocol->position_due) {
    WeftMpiHeader header = { .kind = WEFT_MPI_PACKET_POSITION };

    protocol->position_due = 0;
    for (int rank = comm->rank - 1; rank <= comm->rank + 1; rank += 2) {
      if (rank >= 0 && rank < comm->size)
        weft_mpi_packet_send (protocol, weft_mpi_packet_new (rank, header, &own, sizeof own));
    }
  }
}

/* All that @rank was to send has come before its leave. */
static void
note_leave (WeftMpiProtocol *protocol, int rank)
{
  GHashTableIter iterator;
  gpointer key;
  guint64 call = G_MAXUINT64;

  protocol->peers[rank].has_left = TRUE;
  g_hash_table_iter_init (&iterator, protocol->waiting);
  while (g_hash_table_iter_next (&iterator, &key, NULL)) {
    const WeftMpiEndpoint *endpoint = key;

    if (endpoint->id.peer == rank)
      call = MIN (call, endpoint->call);
  }
  if (call != G_MAXUINT64)
    weft_mpi_mismatch_raise (protocol, call);
}

static void
judge_if_complete (WeftMpiProtocol *protocol)
{
  int size = protocol->comm->size;

  if (protocol->n_histories < size || protocol->n_left < size)
    return;

  g_autofree char *verdict = weft_mpi_comparison_describe (&protocol->comparison);
  send_to_all (protocol, (WeftMpiHeader){ .kind = WEFT_MPI_PACKET_VERDICT },
               verdict != NULL ? verdict : "");
}

void
weft_mpi_mismatch_take (WeftMpiProtocol *protocol, WeftMpiPacket *packet)
{
  switch (packet->header.kind) {
  case WEFT_MPI_PACKET_POSITION:
    memcpy (&protocol->positions[packet->id.peer > protocol->comm->rank], packet->body,
            sizeof (WeftMpiPosition));
    break;
  case WEFT_MPI_PACKET_LEAVE:
    note_leave (protocol, packet->id.peer);
    protocol->peers[packet->id.peer].has_answered = TRUE;
    protocol->n_left++;
    judge_if_complete (protocol);
    break;
  case WEFT_MPI_PACKET_ALARM:
    if (!protocol->has_left &&
        (protocol->alarm.kind == 0 || packet->header.number < protocol->alarm.number))
      protocol->alarm = packet->header;
    weft_mpi_comparison_note (&protocol->comparison, packet->header.call);
    /* It may be for a deadlock, of which the rank has sent a notice before. */
    atomic_store_explicit (&protocol->comm->wants_notices, TRUE, memory_order_relaxed);
    protocol->peers[packet->id.peer].has_answered = TRUE;
    protocol->n_left++;
    judge_if_complete (protocol);
    break;
  case WEFT_MPI_PACKET_HISTORY:
    weft_mpi_comparison_add (&protocol->comparison, packet->id.peer, packet->body);
    protocol->n_histories++;
    judge_if_complete (protocol);
    break;
  case WEFT_MPI_PACKET_VERDICT:
    protocol->verdict = g_strdup ((const char *) packet->body);
    break;
  default:
    g_queue_push_tail_link (&protocol->claims, &packet->link);
    return;
  }
  g_free (packet);
}

static gboolean
has_pending (WeftMpiProtocol *protocol)
{
  pthread_mutex_lock (&protocol->comm->queue_lock);
  gboolean result = protocol->pending.length > 0;
  pthread_mutex_unlock (&protocol->comm->queue_lock);
  return result;
}

static void
send_history (WeftMpiProtocol *protocol)
{
  const WeftMpiHistory *history = protocol->history;

  if (protocol->has_sent_history)
    return;

  WeftMpiPacket *packet =
      weft_mpi_packet_new (0, (WeftMpiHeader){ .kind = WEFT_MPI_PACKET_HISTORY }, NULL,
                           weft_mpi_history_get_packed_size (history));

  weft_mpi_history_pack (history, packet->body);
  weft_mpi_packet_send (protocol, packet);
  protocol->has_sent_history = TRUE;
}

/* The program may be blocked elsewhere until another rank's wait has the verdict. This pairs with
 * the start of a call, which counts nothing once the rank is broken. */
static void
send_history_if_constant (WeftMpiProtocol *protocol)
{
  if (atomic_load_explicit (&protocol->is_broken, memory_order_relaxed) &&
      (!atomic_load_explicit (&protocol->is_in_call, memory_order_seq_cst) ||
       atomic_load_explicit (&protocol->is_waiting, memory_order_acquire)))
    send_history (protocol);
}

void
weft_mpi_mismatch_poll (WeftMpiProtocol *protocol)
{
  /* An agreement that one rank has seen succeed must succeed on all. */
  if (protocol->alarm.kind != 0 && count_agreements (protocol) >= protocol->alarm.number)
    weft_mpi_mismatch_raise (protocol, protocol->alarm.call);
  if (protocol->has_left) {
    send_history_if_constant (protocol);
    return;
  }

  gint64 now = g_get_monotonic_time ();
  if (protocol->is_closing && !has_pending (protocol)) {
    leave (protocol, (WeftMpiHeader){ .kind = WEFT_MPI_PACKET_LEAVE });
  } else if (now >= protocol->next_check) {
    protocol->next_check = now + CHECK_INTERVAL;
    claim_if_stuck (protocol);
    compare_positions (protocol, now);
    check_claims (protocol);
  }
}

gboolean
weft_mpi_mismatch_is_settled (const WeftMpiProtocol *protocol)
{
  return protocol->verdict != NULL && protocol->n_left == protocol->comm->size &&
         protocol->n_requests == 0;
}

typedef struct {
  WeftMpiProtocol *protocol;
  int n_left;
  gint64 last_check, silence;
} Conclusion;

/* A time in which this process has not run does not count, since the others may not have either. */
static gboolean
is_concluded (gpointer data)
{
  Conclusion *conclusion = data;
  WeftMpiProtocol *protocol = conclusion->protocol;
  gint64 now = g_get_monotonic_time ();

  pthread_mutex_lock (&protocol->comm->mpi_lock);
  gboolean is_settled = weft_mpi_mismatch_is_settled (protocol);
  int n_left = protocol->n_left;
  pthread_mutex_unlock (&protocol->comm->mpi_lock);

  if (n_left != conclusion->n_left)
    conclusion->silence = 0;
  conclusion->silence += MIN (now - conclusion->last_check, CHECK_INTERVAL);
  conclusion->last_check = now;
  conclusion->n_left = n_left;
  return is_settled || conclusion->silence > VERDICT_PATIENCE;
}

static GError *
explain (WeftMpiProtocol *protocol)
{
  int silent = 0;

  if (protocol->verdict != NULL && protocol->verdict[0] != '\0')
    return g_error_new_literal (WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH, protocol->verdict);
  if (protocol->verdict != NULL || protocol->comparison.call == 0)
    return weft_mpi_protocol_new_error (protocol);

  /* If all have answered, it is rank 0's verdict that is missing. */
  while (silent < protocol->comm->size && protocol->peers[silent].has_answered)
    silent++;
  return g_error_new (WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                      "The ranks differ in call %" G_GUINT64_FORMAT
                      " or earlier, and rank %d does not answer",
                      protocol->comparison.call, silent % protocol->comm->size);
}

GError *
weft_mpi_mismatch_conclude (WeftMpiProtocol *protocol)
{
  pthread_mutex_lock (&protocol->comm->mpi_lock);
  send_history (protocol);
  pthread_mutex_unlock (&protocol->comm->mpi_lock);
  weft_mpi_progress_wait (protocol->comm, is_concluded, &(Conclusion){ .protocol = protocol },
                          TRUE);

  pthread_mutex_lock (&protocol->comm->mpi_lock);
  GError *error = explain (protocol);
  pthread_mutex_unlock (&protocol->comm->mpi_lock);
  protocol->is_reported = TRUE;
  return error;
}

void
weft_mpi_mismatch_begin_to_close (WeftMpiProtocol *protocol, gboolean at_once)
{
  protocol->is_closing = TRUE;
  send_history (protocol);
  if (at_once && has_pending (protocol))
    weft_mpi_mismatch_raise (protocol, 0);
}

gboolean
weft_mpi_protocol_is_over (const WeftMpiProtocol *protocol)
{
  return weft_mpi_mismatch_is_settled (protocol) && protocol->comm->n_endpoints_in_flight == 0;
}
