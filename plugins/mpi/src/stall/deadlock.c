/* SPDX-License-Identifier: Apache-2.0 */

/* The search for a deadlock. A blocked process sends a token along its waits, depth first. The
 * token asks each awaited rank whether it is blocked too, with nothing on its way to the asker, and
 * then follows that rank's waits. Any other answer just drops it, so a slow rank need not reply.
 *
 * If it comes back, no process that it has visited will ever go on. The first to do so would need a
 * message from another. That was not sent before the token asked for it, or the counts would have
 * differed. So its sender went on earlier still.
 *
 * A process drops the tokens of those with higher ids, so that only one ends a deadlock. */

#include "stall-private.h"

#include <string.h>
#include <unistd.h>

typedef enum {
  ASK_FOR_MESSAGE,
  ASK_FOR_VOTE, /* it goes round the ranks, to the first that has not voted */
  ANSWER,
} Purpose;

/* Only the process itself can make sense of the indices, and only in that epoch. */
typedef struct {
  guint64 process, epoch;
  guint32 n_waits_asked;
  guint32 comm_index; /* of the communicator by which the token came */
  gint32 asker;       /* the rank that sent it */
  guint32 asker_visit;
} Visit;

typedef struct {
  guint32 purpose;
  gint32 asker;
  guint32 asker_visit;
  guint32 n_visits;
  WeftMpiTraffic traffic; /* as the asker has counted it */
  guint64 vote;
  char text[WEFT_MPI_FAILURE_TEXT_SIZE];
  Visit visits[];
} Token;

/* Neighbours get ids in no order, or a token in a ring would be dropped only at its end. */
static guint64
get_process_id (void)
{
  int rank;

  MPI_Comm_rank (MPI_COMM_WORLD, &rank);
  return (guint64) ((guint32) rank * 2654435761U) << 32 | (guint32) getpid ();
}

static gsize
get_size (guint32 n_visits)
{
  return sizeof (Token) + n_visits * sizeof (Visit);
}

/* Needs the MPI lock. */
static WeftMpiTraffic
count_traffic (const WeftMpiComm *comm, int peer)
{
  WeftMpiTraffic buffers = weft_mpi_messages_count (comm->messages, peer);
  WeftMpiTraffic packets = weft_mpi_protocol_count (comm->protocol, peer);

  return (WeftMpiTraffic){ buffers.n_sent + packets.n_sent,
                           buffers.n_received + packets.n_received };
}

/* Needs the MPI lock. */
static void
pass (WeftMpiComm *comm, int peer, const Token *token)
{
  weft_mpi_notices_send_token (comm->notices, peer, token, get_size (token->n_visits));
}

/* Needs the MPI lock. If all have voted, the result is on its way, and the token is dropped. */
static void
pass_to_next_voter (WeftMpiComm *comm, const Token *token)
{
  int peer = comm->rank;

  do
    peer = (peer + 1) % comm->size;
  while (peer != token->asker && weft_mpi_notices_have_ended (comm->notices, peer));
  if (peer != token->asker)
    pass (comm, peer, token);
}

static gboolean
is_vote (const WeftMpiWait *wait)
{
  return wait->kind == WEFT_MPI_WAIT_COLLECTIVE || wait->kind == WEFT_MPI_WAIT_LEAVE;
}

static void
ask (const WeftMpiStall *stall, const WeftMpiWait *wait, Token *token)
{
  WeftMpiComm *comm = wait->comm;
  g_autofree char *text = weft_mpi_stall_describe (stall, wait);

  if (strlen (token->text) + strlen (text) + sizeof "; " <= sizeof token->text) {
    g_strlcat (token->text, token->text[0] != '\0' ? "; " : "Deadlock: ", sizeof token->text);
    g_strlcat (token->text, text, sizeof token->text);
  }
  token->purpose = is_vote (wait) ? ASK_FOR_VOTE : ASK_FOR_MESSAGE;
  token->asker = comm->rank;
  token->vote = wait->number;

  pthread_mutex_lock (&comm->mpi_lock);
  if (weft_mpi_stall_lasts (stall)) {
    if (is_vote (wait)) {
      pass_to_next_voter (comm, token);
    } else {
      token->traffic = count_traffic (comm, wait->peer);
      pass (comm, wait->peer, token);
    }
  }
  pthread_mutex_unlock (&comm->mpi_lock);
}

static void
answer (WeftMpiComm *comm, int asker, guint32 asker_visit, Token *token)
{
  token->purpose = ANSWER;
  token->asker_visit = asker_visit;
  pthread_mutex_lock (&comm->mpi_lock);
  pass (comm, asker, token);
  pthread_mutex_unlock (&comm->mpi_lock);
}

/* It takes the communicators on which this process waits, or is waited for. */
static void
end_deadlock (const WeftMpiStall *stall, const char *text)
{
  gboolean is_freeing = FALSE;

  for (guint i = 0; i < stall->waits->len; i++) {
    const WeftMpiWait *wait = &g_array_index (stall->waits, WeftMpiWait, i);

    wait->comm->searched_epoch = stall->epoch;
    is_freeing |= wait->kind == WEFT_MPI_WAIT_LEAVE;
  }

  /* That call cannot report it. */
  if (is_freeing)
    g_log ("Weft", G_LOG_LEVEL_WARNING, "%s", text);

  weft_mpi_stall_begin_progress ();
  for (guint i = 0; i < stall->comms->len; i++) {
    WeftMpiComm *comm = stall->comms->pdata[i];

    pthread_mutex_lock (&comm->mpi_lock);
    if (comm->searched_epoch == stall->epoch && !comm->is_closed) {
      weft_mpi_notices_send_deadlock (comm->notices, text);
      weft_mpi_comm_abandon (comm, text);
    }
    pthread_mutex_unlock (&comm->mpi_lock);
  }
  weft_mpi_stall_end_progress ();
}

/* Goes on with this process's visit. */
static void
advance (const WeftMpiStall *stall, Token *token, guint32 index)
{
  Visit *visit = &token->visits[index];

  if (visit->n_waits_asked < stall->waits->len) {
    token->asker_visit = index;
    ask (stall, &g_array_index (stall->waits, WeftMpiWait, visit->n_waits_asked++), token);
  } else if (index > 0) {
    answer (stall->comms->pdata[visit->comm_index], visit->asker, visit->asker_visit, token);
  } else {
    end_deadlock (stall, token->text);
  }
}

/* Gives whether it is this rank that the asker waits for, with nothing on its way. */
static gboolean
holds_up_asker (WeftMpiComm *comm, const Token *token)
{
  gboolean result;

  pthread_mutex_lock (&comm->mpi_lock);
  if (token->purpose == ASK_FOR_VOTE) {
    result = weft_mpi_collectives_count_votes (comm->collectives) <= token->vote;
    if (!result)
      pass_to_next_voter (comm, token);
  } else {
    WeftMpiTraffic own = count_traffic (comm, token->asker);

    result = own.n_sent == token->traffic.n_received && own.n_received == token->traffic.n_sent;
  }
  pthread_mutex_unlock (&comm->mpi_lock);
  return result;
}

/* If the token of each voter went round to the late rank, their traffic would be quadratic. So a
 * voter that waits for nothing else drops those from higher ids: its own asks the same. */
static gboolean
asks_the_same (WeftMpiStall *stall, const WeftMpiComm *comm, const Token *token)
{
  if (token->purpose != ASK_FOR_VOTE || get_process_id () >= token->visits[0].process ||
      !weft_mpi_stall_check_blocked (stall) || stall->waits->len > 1)
    return FALSE;

  const WeftMpiWait *wait = &g_array_index (stall->waits, WeftMpiWait, 0);

  return wait->comm == comm && is_vote (wait) && wait->number == token->vote;
}

static void
take (WeftMpiStall *stall, guint32 comm_index, Token *token)
{
  WeftMpiComm *comm = stall->comms->pdata[comm_index];
  guint64 process = get_process_id ();
  guint32 index = 0;

  while (index < token->n_visits && token->visits[index].process != process)
    index++;

  if (asks_the_same (stall, comm, token) ||
      (token->purpose != ANSWER && !holds_up_asker (comm, token)) ||
      process < token->visits[0].process ||
      (index < token->n_visits && token->visits[index].epoch != stall->epoch) ||
      !weft_mpi_stall_check_blocked (stall))
    return;

  if (index == 0)
    comm->searched_epoch = stall->epoch;

  if (token->purpose == ANSWER) {
    advance (stall, token, token->asker_visit);
  } else if (index < token->n_visits) {
    answer (comm, token->asker, token->asker_visit, token);
  } else {
    g_autofree Token *longer = weft_mpi_alloc (get_size (index + 1));

    memcpy (longer, token, get_size (index));
    longer->visits[longer->n_visits++] =
        (Visit){ process, stall->epoch, 0, comm_index, token->asker, token->asker_visit };
    advance (stall, longer, index);
  }
}

static Token *
pop_token (WeftMpiComm *comm)
{
  pthread_mutex_lock (&comm->mpi_lock);
  Token *token = weft_mpi_notices_pop_token (comm->notices);
  pthread_mutex_unlock (&comm->mpi_lock);
  return token;
}

void
weft_mpi_deadlock_take_tokens (WeftMpiStall *stall)
{
  for (guint i = 0; i < stall->comms->len; i++) {
    for (Token *token; (token = pop_token (stall->comms->pdata[i])) != NULL; g_free (token))
      take (stall, i, token);
  }
}

void
weft_mpi_deadlock_search (WeftMpiStall *stall)
{
  if (!weft_mpi_stall_check_blocked (stall))
    return;

  g_autofree Token *token = weft_mpi_alloc (get_size (1));
  token->visits[token->n_visits++] = (Visit){ .process = get_process_id (), .epoch = stall->epoch };
  advance (stall, token, 0);
}
