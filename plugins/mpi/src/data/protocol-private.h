/* SPDX-License-Identifier: Apache-2.0 */

/* The messages of data with a home. A message has two endpoints, a send and a receive, which match
 * by their numbers among the messages from the one rank to the other.
 *
 * No rank has to keep much that it did not ask for. A large value waits until its receive has
 * started and says so. A small one goes at once, inside a packet, unless too many are ahead of the
 * receives.
 *
 * Ranks that differ cannot hang. The oldest endpoint that is stuck sends its peer a claim, and the
 * peer checks whether it has the other endpoint. A rank that makes no call for a while sends its
 * neighbours its last hashes. A rank that finds a mismatch leaves, and tells all others to. Rank 0
 * then compares their histories, and sends its verdict. */

#pragma once

#include "../comm-private.h"
#include "history-private.h"

#define WEFT_MPI_MAX_SMALL_SIZE 2048

typedef struct {
  int peer;
  gboolean is_send;
  guint64 number;
} WeftMpiEndpointId;

typedef struct {
  WeftMpiEndpointId id;
  WeftMpiProtocol *protocol;
  guint64 call, hash; /* the call that it belongs to, and the history's hash after that */
  gsize size;
  atomic_int n_refs;
  atomic_int n_starters; /* the pusher and the engine; the last to let go starts it if need be */
  atomic_bool has_ended;
  char *refusal; /* why the push was refused; written by the pusher */

  /* Under the queue lock. */
  gboolean is_started;
  guint n_checks; /* how often it was found to be the oldest */
  GList pending_link;

  /* Under the queue lock until it has started, and then under the MPI lock. */
  GList link;           /* in the peer's unstarted receives, then in `started`, then in `ended` */
  gpointer memory;      /* NULL for a send that has no value, or a receive that wants none */
  char *failure_text;   /* what such a send carries */
  WeftCompletion *done; /* NULL if no operation waits for it */
  guint64 n_receives_started; /* from its peer, with none left out, when it started */
  GError *error;
} WeftMpiEndpoint;

typedef enum {
  /* From a send. */
  WEFT_MPI_PACKET_VALUE,    /* with the bytes */
  WEFT_MPI_PACKET_FAILURE,  /* with a failure text */
  WEFT_MPI_PACKET_ANNOUNCE, /* with the size of the bytes, which are the next payload */
  /* From a large receive. */
  WEFT_MPI_PACKET_READY,
  WEFT_MPI_PACKET_DECLINE,
  /* All receives below `number` have started. */
  WEFT_MPI_PACKET_GRANT,
  /* From an endpoint that is stuck. */
  WEFT_MPI_PACKET_CLAIM_SEND,
  WEFT_MPI_PACKET_CLAIM_RECEIVE,
  /* With a WeftMpiPosition. */
  WEFT_MPI_PACKET_POSITION,
  /* One of these two ends the packets above. An alarm has the rank's agreements as its `number`,
   * and as its `call` one by which the ranks differ, or 0. */
  WEFT_MPI_PACKET_LEAVE,
  WEFT_MPI_PACKET_ALARM,
  /* To rank 0, and from it. */
  WEFT_MPI_PACKET_HISTORY,
  WEFT_MPI_PACKET_VERDICT,
} WeftMpiPacketKind;

typedef struct {
  guint64 kind, number, call, hash;
} WeftMpiHeader;

typedef struct {
  WeftMpiEndpointId id; /* of this rank's endpoint, if it is for one; or else only the peer */
  WeftMpiProtocol *protocol;
  GList link;
  WeftMpiEndpoint *sender; /* if not NULL, it ends when the packet or its payload has gone */
  gsize size;              /* of the body */

  /* The rest is what MPI carries. */
  WeftMpiHeader header;
  guint64 body[];
} WeftMpiPacket;

typedef struct {
  /* Under the queue lock. */
  guint64 n_sends, n_receives;
  GQueue unstarted_receives;

  /* Under the MPI lock. */
  GQueue outbox;
  guint n_packets_in_flight;
  gboolean has_left;     /* with all its endpoints ended */
  gboolean has_answered; /* with a leave or an alarm */
  WeftMpiTraffic traffic;
  guint64 granted_to;   /* the last grant that it was sent */
  guint64 granted_from; /* the last one that it has sent */
} WeftMpiPeer;

struct WeftMpiProtocol {
  WeftMpiComm *comm;
  WeftMpiPeer *peers;
  /* Every endpoint's operation reads it, under an engine that has no workers. */
  WeftVar *endpoints_var;

  /* The history is constant once the rank is broken, and has been seen in a wait or in no call.
   * Its samples may be read at any time under the MPI lock and the lock of the samples. */
  const WeftMpiHistory *history;
  pthread_mutex_t samples_lock;
  atomic_bool is_in_call, is_waiting;

  atomic_bool is_used;             /* until then few polls look for packets */
  _Atomic (guint64) n_calls_ended; /* their endpoints all have numbers */
  _Atomic (guint64) n_agreements;  /* waits in which all ranks had the same hash */
  atomic_bool is_broken;           /* this rank has sent its alarm */
  atomic_bool differs;             /* and that was for a mismatch */

  /* Under the queue lock. */
  GQueue pending; /* endpoints that have not ended, in push order */
  GQueue started; /* those that have started, but are not yet admitted */
  atomic_bool has_started;
  gboolean has_left; /* written under both locks; no endpoint starts any more */

  /* Under the MPI lock. */
  GHashTable *waiting; /* admitted endpoints that need a packet, by id */
  GHashTable *early;   /* packets that have come before their endpoints, by id */
  GQueue ended;
  guint n_requests;
  gboolean is_busy;  /* it counts as one transfer in flight, so that it is polled */
  gint64 next_check; /* for stuck endpoints */
  GQueue claims;     /* of calls that this rank has not ended yet */
  WeftMpiPosition own_position;
  gint64 position_due;          /* when to send that, or 0 if it has been sent */
  WeftMpiPosition positions[2]; /* the last of the previous and of the next rank */
  guint n_unused_polls;
  gboolean is_closing;
  gboolean has_sent_history;
  WeftMpiHeader alarm; /* one that waits for an agreement to end, unless its kind is 0 */
  int n_left;
  int n_histories;
  WeftMpiComparison comparison;
  char *verdict; /* empty if the ranks' calls do not differ */

  /* For the thread that is in a call. */
  gboolean is_reported;
};

/* endpoint.c. No lock may be held. */

/* Numbers an endpoint of the last call in @history, and pushes its operation on @data. It is
 * started even if that is refused. */
gboolean weft_mpi_endpoint_push (WeftMpiProtocol *protocol, const WeftMpiHistory *history,
                                 WeftMpiEndpointId id, WeftData *data, gsize size, GError **error);

/* A small message with no operation, for a thread that polls until its end. A receive takes at most
 * @size bytes. Gives FALSE if this rank has left instead. */
gboolean weft_mpi_endpoint_run (WeftMpiProtocol *protocol, const WeftMpiHistory *history,
                                WeftMpiEndpointId id, gpointer memory, gsize size);

/* Makes sure that every endpoint's operation runs, also if no later wait needs it. */
void weft_mpi_endpoints_flush (WeftMpiProtocol *protocol);

/* protocol.c, under the MPI lock */

/* Matches an endpoint that has started. */
void weft_mpi_protocol_admit (WeftMpiProtocol *protocol, WeftMpiEndpoint *endpoint);

/* Ends an endpoint with no message, after this rank has left. */
void weft_mpi_protocol_abandon (WeftMpiProtocol *protocol, WeftMpiEndpoint *endpoint);

/* Says why this rank has sent its alarm. It needs no lock. */
GError *weft_mpi_protocol_new_error (WeftMpiProtocol *protocol);

/* packet.c, under the MPI lock. Free a packet with g_free(). */

/* Its body is a copy of @body, or is left to fill if that is NULL. It needs no lock. */
WeftMpiPacket *weft_mpi_packet_new (int peer, WeftMpiHeader header, gconstpointer body, gsize size);

/* Takes @packet. The packets to one peer arrive in order. */
void weft_mpi_packet_send (WeftMpiProtocol *protocol, WeftMpiPacket *packet);

/* Gives NULL if none has come. */
WeftMpiPacket *weft_mpi_packet_receive (WeftMpiProtocol *protocol);

/* Receives the payload of @announcement, and then ends @endpoint. Without one it is discarded. */
void weft_mpi_payload_receive (WeftMpiProtocol *protocol, const WeftMpiPacket *announcement,
                               WeftMpiEndpoint *endpoint);

/* mismatch.c, under the MPI lock but for the last */

/* Leaves with an alarm, unless this rank has left. The ranks differ by @call, if that is not 0. */
void weft_mpi_mismatch_raise (WeftMpiProtocol *protocol, guint64 call);

/* Takes a claim, or a packet of any later kind. */
void weft_mpi_mismatch_take (WeftMpiProtocol *protocol, WeftMpiPacket *packet);
void weft_mpi_mismatch_poll (WeftMpiProtocol *protocol);
gboolean weft_mpi_mismatch_will_claim (const WeftMpiProtocol *protocol);
gboolean weft_mpi_mismatch_is_settled (const WeftMpiProtocol *protocol);

/* Has this rank leave, @at_once or when its endpoints have ended. */
void weft_mpi_mismatch_begin_to_close (WeftMpiProtocol *protocol, gboolean at_once);

/* After an alarm: waits for all ranks, and gives the error that they all give. If one does not
 * answer, the error names that rank instead. */
GError *weft_mpi_mismatch_conclude (WeftMpiProtocol *protocol);
