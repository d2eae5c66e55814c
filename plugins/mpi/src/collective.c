/* SPDX-License-Identifier: Apache-2.0 */

/* Broadcasts and all-reduces. MPI can neither cancel a collective nor survive ranks that disagree
 * on one. So each begins with a vote: a small all-reduce that has the same shape for every call.
 * All ranks see the same result, and so take the same next step. They move the data, broadcast one
 * rank's failure text, or fail with no further call.
 *
 * Votes start in push order on the control communicator, and the next steps in push order on the
 * data communicator. This file keeps that order. A variable could do it too, but would carry a
 * failure from one collective to the next. */

#include "comm-private.h"

#define NO_RANK G_MININT64

/* Each field is reduced to its maximum. A negated one thus gives the minimum. */
typedef struct {
  gint64 size, negated_size;
  gint64 signature, negated_signature;
  gint64 negated_failed_rank, negated_leaving_rank; /* or NO_RANK */
  gint64 is_staying;
} Vote;

typedef struct {
  GList link;
  WeftMpiCollectives *collectives;
  WeftMpiTransfer *transfer; /* NULL for the vote of a rank that is leaving */
  Vote own, result;
  gboolean has_result;
  gpointer scratch;
} Round;

struct WeftMpiCollectives {
  WeftMpiComm *comm;
  GHashTable *early; /* transfers that started before an earlier one, by number */
  guint64 next_number;
  GQueue voting;
  guint64 n_votes;
  guint n_rounds; /* that have not ended, with or without the result of their vote */
  gboolean is_leaving;
};

WeftMpiCollectives *
weft_mpi_collectives_new (WeftMpiComm *comm)
{
  WeftMpiCollectives *collectives = weft_mpi_alloc (sizeof *collectives);

  collectives->comm = comm;
  collectives->early = g_hash_table_new (g_int64_hash, g_int64_equal);
  return collectives;
}

void
weft_mpi_collectives_free (WeftMpiCollectives *collectives)
{
  g_hash_table_unref (collectives->early);
  g_free (collectives);
}

static gsize
get_size (const WeftMpiTransfer *transfer)
{
  return MAX (transfer->input_size, transfer->output_size);
}

static Vote
make_vote (const WeftMpiTransfer *transfer)
{
  int rank = transfer->comm->rank;
  gint64 size = (gint64) get_size (transfer);
  gint64 signature = transfer->is_malformed ? 0 : transfer->call.signature;

  /* Nobody expects data from a rank that only listens to a broadcast. */
  gboolean is_needed = transfer->is_malformed || transfer->input != NULL;
  gint64 failed = transfer->failure_text != NULL && is_needed ? -rank : NO_RANK;

  return (Vote){ size, -size, signature, -signature, failed, NO_RANK, .is_staying = TRUE };
}

static void
end_round (gpointer data, int code)
{
  g_autofree Round *round = data;
  g_autofree char *scratch = round->scratch;
  const Vote *result = &round->result;
  GError **error = weft_mpi_transfer_get_error_slot (round->transfer);

  /* A rank may have left because of a deadlock, of which it has sent a notice before. */
  if (result->negated_leaving_rank != NO_RANK)
    atomic_store_explicit (&round->collectives->comm->wants_notices, TRUE, memory_order_relaxed);

  round->collectives->n_rounds--;
  if (code != MPI_SUCCESS)
    weft_mpi_fail_call (error, code);
  else if (result->negated_leaving_rank != NO_RANK)
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_CLOSED,
                 "Rank %d has left the communicator without taking part",
                 (int) -result->negated_leaving_rank);
  else if (result->negated_failed_rank != NO_RANK)
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_REMOTE, "Rank %d has no data: %s",
                 (int) -result->negated_failed_rank, scratch);
  else if (result->size != -result->negated_size)
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                 "The ranks' buffers have from %zu to %zu bytes", (gsize) -result->negated_size,
                 (gsize) result->size);
  else if (result->signature != -result->negated_signature)
    g_set_error_literal (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH,
                         "The ranks disagree on the collective, or its root, type or reduction");
  weft_mpi_transfer_end_part (round->transfer);
}

static int
broadcast_failure (Round *round, MPI_Request *request)
{
  const WeftMpiComm *comm = round->collectives->comm;
  int root = (int) -round->result.negated_failed_rank;

  round->scratch =
      weft_mpi_failure_text_new (root == comm->rank ? round->transfer->failure_text : "");
  return MPI_Ibcast (round->scratch, WEFT_MPI_FAILURE_TEXT_SIZE, MPI_CHAR, root, comm->data,
                     request);
}

static int
move_data (Round *round, MPI_Request *request)
{
  const WeftMpiTransfer *transfer = round->transfer;
  const WeftMpiCall *call = &transfer->call;
  MPI_Comm ranks = transfer->comm->data;

  if (call->kind == WEFT_MPI_ALL_REDUCE)
    return MPI_Iallreduce (transfer->input == transfer->output ? MPI_IN_PLACE : transfer->input,
                           transfer->output, call->count, call->type, call->reduction, ranks,
                           request);

  g_auto (WeftMpiBytes) bytes = weft_mpi_bytes_describe (get_size (transfer));
  gpointer memory = transfer->input != NULL ? (gpointer) transfer->input : transfer->output;

  if (transfer->failure_text != NULL)
    memory = round->scratch = weft_mpi_alloc (get_size (transfer));
  return MPI_Ibcast (memory, bytes.count, bytes.type, call->root, ranks, request);
}

static void
follow_vote (Round *round)
{
  WeftMpiRequests *requests = round->collectives->comm->requests;
  const Vote *result = &round->result;
  gboolean has_failure = result->negated_failed_rank != NO_RANK;
  gboolean is_agreed =
      result->size == -result->negated_size && result->signature == -result->negated_signature;

  if (result->negated_leaving_rank != NO_RANK || !(has_failure || is_agreed)) {
    end_round (round, MPI_SUCCESS);
    return;
  }

  MPI_Request *request = weft_mpi_requests_add (requests, end_round, round);
  int code = has_failure ? broadcast_failure (round, request) : move_data (round, request);
  if (code != MPI_SUCCESS)
    weft_mpi_requests_fail_last (requests, code);
}

static void vote (WeftMpiCollectives *collectives, WeftMpiTransfer *transfer);

static void
on_voted (gpointer data, int code)
{
  Round *round = data;
  WeftMpiCollectives *collectives = round->collectives;

  round->has_result = TRUE;
  while ((round = g_queue_peek_head (&collectives->voting)) != NULL && round->has_result) {
    g_queue_pop_head_link (&collectives->voting);
    if (round->transfer != NULL) {
      follow_vote (round);
      continue;
    }

    /* A rank that leaves answers the others' collectives, until they are all leaving. */
    if (round->result.is_staying)
      vote (collectives, NULL);
    collectives->n_rounds--;
    g_free (round);
  }
}

static void
vote (WeftMpiCollectives *collectives, WeftMpiTransfer *transfer)
{
  WeftMpiComm *comm = collectives->comm;
  Round *round = weft_mpi_alloc (sizeof *round);

  *round = (Round){ .link.data = round, .collectives = collectives, .transfer = transfer };
  round->own =
      transfer != NULL ? make_vote (transfer) : (Vote){ .negated_leaving_rank = -comm->rank };
  g_queue_push_tail_link (&collectives->voting, &round->link);
  collectives->n_votes++;
  collectives->n_rounds++;
  MPI_Iallreduce (&round->own, &round->result, sizeof (Vote) / sizeof (gint64), MPI_INT64_T,
                  MPI_MAX, comm->control, weft_mpi_requests_add (comm->requests, on_voted, round));
}

/* This votes only once, since no transfer is admitted after the last numbered one. */
static void
leave_if_due (WeftMpiCollectives *collectives)
{
  if (collectives->is_leaving && collectives->next_number == collectives->comm->n_collectives)
    vote (collectives, NULL);
}

void
weft_mpi_collectives_admit (WeftMpiCollectives *collectives, WeftMpiTransfer *transfer)
{
  gpointer next = transfer;

  transfer->n_parts = 1;
  if (transfer->number != collectives->next_number) {
    g_hash_table_insert (collectives->early, &transfer->number, transfer);
    return;
  }

  do {
    vote (collectives, next);
    collectives->next_number++;
  } while (
      g_hash_table_steal_extended (collectives->early, &collectives->next_number, NULL, &next));
  leave_if_due (collectives);
}

void
weft_mpi_collectives_leave (WeftMpiCollectives *collectives)
{
  if (collectives->is_leaving)
    return;

  collectives->is_leaving = TRUE;
  leave_if_due (collectives);
}

guint64
weft_mpi_collectives_count_votes (const WeftMpiCollectives *collectives)
{
  return collectives->n_votes;
}

/* After the last vote to leave all ranks are closing, and that ends by itself. */
gboolean
weft_mpi_collectives_list_waits (const WeftMpiCollectives *collectives, GArray *waits)
{
  WeftMpiComm *comm = collectives->comm;
  gboolean is_closing = atomic_load_explicit (&comm->is_closing, memory_order_relaxed);

  if (collectives->voting.length == 0)
    return collectives->n_rounds > 0 ||
           (is_closing && collectives->next_number == comm->n_collectives);

  const Round *oldest = collectives->voting.head->data;
  WeftMpiWait wait = { comm,
                       oldest->transfer != NULL ? WEFT_MPI_WAIT_COLLECTIVE : WEFT_MPI_WAIT_LEAVE,
                       MPI_PROC_NULL, collectives->n_votes - collectives->voting.length };

  if (oldest->transfer != NULL || is_closing)
    g_array_append_val (waits, wait);
  return collectives->n_rounds > collectives->voting.length;
}
