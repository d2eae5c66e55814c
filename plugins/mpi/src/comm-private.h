/* SPDX-License-Identifier: Apache-2.0 */

/* The MPI plugin turns transfers of buffers between ranks into asynchronous operations. A transfer
 * is numbered at its push, starts when its variables are ready, is handed to MPI, and ends in a
 * poll.
 *
 * Invariants:
 * - Transfers match by their numbers, so the order in which they start does not matter.
 * - Every numbered transfer communicates, even if its operation is refused or skipped. Otherwise
 *   its peers would wait for ever.
 * - While a transfer is in flight some thread polls MPI. An idle communicator polls nothing, unless
 *   it has data with a home, about which other ranks may ask.
 *
 * Locks, in the order in which they are taken:
 * - The lock in runtime.c guards the list of open communicators.
 * - mpi_lock guards a communicator's calls of MPI and the state of its protocols.
 * - queue_lock guards its counters and queues. It is separate because one call of MPI may copy a
 *   whole message, and neither a push nor a worker should wait for that.
 *
 * Neither of a communicator's locks is held across a call of the engine. */

#pragma once

#include "transfer-private.h"

#include <weft/weft-plugin.h>

#include <pthread.h>

typedef struct WeftMpiRequests WeftMpiRequests;
typedef struct WeftMpiMessages WeftMpiMessages;
typedef struct WeftMpiNotices WeftMpiNotices;
typedef struct WeftMpiCollectives WeftMpiCollectives;
typedef struct WeftMpiProtocol WeftMpiProtocol;
typedef struct WeftMpiProgram WeftMpiProgram;

/* How many transfers were pushed for one peer. */
typedef struct {
  guint64 n_sends, n_receives;
} WeftMpiPeerCounts;

/* The messages that this rank has handed to MPI for one peer, and those that have come from it. */
typedef struct {
  guint64 n_sent, n_received;
} WeftMpiTraffic;

typedef enum {
  WEFT_MPI_WAIT_DATA, /* its number is that of the call */
  WEFT_MPI_WAIT_RECEIVE,
  WEFT_MPI_WAIT_SEND,
  /* These two have the number of a vote, and no peer. */
  WEFT_MPI_WAIT_COLLECTIVE,
  WEFT_MPI_WAIT_LEAVE,
} WeftMpiWaitKind;

/* Something in flight that cannot end until another rank does its part. */
typedef struct {
  WeftMpiComm *comm;
  WeftMpiWaitKind kind;
  int peer;
  guint64 number;
} WeftMpiWait;

/* A thread that polls until its wait is over. It starts as zeros. */
typedef struct {
  gint64 last_progress;
  gboolean has_limit; /* the wait also ends with time */

  /* For stall.c. */
  GList link;
  pid_t thread;
  guint64 seen_epoch, blocked_epoch;
} WeftMpiWaiter;

/* The tags of the control communicator. */
typedef enum {
  WEFT_MPI_TAG_HEADER,
  WEFT_MPI_TAG_DATA,
  WEFT_MPI_TAG_FAILURE,
  WEFT_MPI_TAG_CLOSE, /* the sender is closing; it holds its total number of sends */
  /* The notices. */
  WEFT_MPI_TAG_TOKEN,
  WEFT_MPI_TAG_DEADLOCK,
  WEFT_MPI_TAG_LAST_NOTICE,
} WeftMpiTag;

/* The pinned memory of staging.c. */
typedef struct {
  GQueue free_list; /* the newest first */
  gsize n_free_bytes, n_used_bytes;
  gsize peak; /* of n_used_bytes */
} WeftMpiStagingPool;

struct WeftMpiComm {
  atomic_int n_refs; /* the program's, and those of its transfers, operations, buffers and data */
  WeftEngine *engine;
  int rank, size;
  gboolean is_blocking; /* no progress thread: the starter of a transfer polls until its end */
  gboolean has_workers; /* the engine runs operations with no wait for them */
  gboolean has_teams;   /* and those can have several OpenMP threads */
  gboolean is_funneled; /* only the main thread may call MPI */
  pthread_t main_thread;
  guint32 first_channel; /* in traces; the same on all ranks */

  /* For stall/. */
  GList stall_link;
  gint64 stall_seconds;
  guint64 searched_epoch;    /* the last in which a token of this process's has come by it */
  atomic_bool wants_notices; /* polls look for them until the next progress */

  /* Carries messages and votes. An error here ends the job, since no rank could be told of it. */
  MPI_Comm control;
  /* Carries the data of collectives. Errors here are returned. */
  MPI_Comm data;
  /* Carries all that concerns data with a home. An error here ends the job. */
  MPI_Comm managed;
  WeftMpiProgram *program;

  /* The queue lock, and what it guards. */
  pthread_mutex_t queue_lock;
  atomic_bool is_closing;    /* the counts are final */
  _Atomic (char *) deadlock; /* why it was abandoned, or NULL; the counts are then final too */
  WeftMpiPeerCounts *counts; /* by rank */
  guint64 n_collectives;
  GQueue pending;    /* transfers that have not ended, in push order */
  GQueue started;    /* those that have started, but are not yet handed to MPI */
  guint n_in_flight; /* transfers and endpoints that have started and not ended */
  guint n_endpoints_in_flight;
  guint n_brief_in_flight; /* the endpoints for which a worker should poll */
  gsize last_long_size;    /* of the last other endpoint that has started */
  WeftMpiStagingPool staging;

  /* The progress thread. These fields are under the queue lock too. */
  WeftThreadPool *thread;
  _Atomic (pid_t) thread_id; /* while it runs */
  pthread_cond_t wake_up;
  gboolean wants_wake_up; /* the next transfer to start must signal wake_up */
  gboolean is_idle;       /* it sleeps with nothing in flight */
  gboolean is_wanted;     /* it must poll before it sleeps again */
  atomic_bool must_stop;
  atomic_bool has_stopped;
  guint n_polling_waiters;  /* other threads that poll in its place */
  gint64 paused_until;      /* the thread does not poll before this monotonic time */
  gboolean has_worker_poll; /* an operation that polls is pending */
  gint64 worker_progress;   /* when such operations last got anywhere, or 0 */
  guint chain;        /* counts the chains of such operations, of which only the last goes on */
  gint64 chain_start; /* when that first ran, or 0 */
  gint64 last_start, rapid_since; /* of endpoints */

  /* The MPI lock, and what it guards. */
  pthread_mutex_t mpi_lock;
  gboolean is_closed; /* MPI is called no more */
  WeftMpiRequests *requests;
  WeftMpiMessages *messages;
  WeftMpiNotices *notices;
  WeftMpiCollectives *collectives;
  WeftMpiProtocol *protocol;
  GQueue ended; /* transfers to complete once the lock is released */
};

/* comm.c */

WeftMpiComm *weft_mpi_comm_ref (WeftMpiComm *comm);
void weft_mpi_comm_unref (WeftMpiComm *comm);
gboolean weft_mpi_comm_may_call_mpi (const WeftMpiComm *comm);

/* Says why @comm takes no more transfers, or gives NULL if it does. */
GError *weft_mpi_comm_check_open (WeftMpiComm *comm);

/* Gives NULL unless @comm was abandoned. */
GError *weft_mpi_comm_check_deadlock (WeftMpiComm *comm);

/* Ends a deadlock. This rank leaves, as it would to close, and whatever is pending or comes later
 * fails with @text. It needs the MPI lock, and does nothing the second time. */
void weft_mpi_comm_abandon (WeftMpiComm *comm, const char *text);

/* Closes a list of communicators together, so that the ranks need not agree on their order. If
 * @cause is not NULL, transfers that have not started fail with it. */
void weft_mpi_comm_close_all (GList *comms, const char *cause);

/* runtime.c */

/* Initialises MPI if need be. */
gboolean weft_mpi_runtime_start (GError **error);
gboolean weft_mpi_runtime_is_inherited (void);
gboolean weft_mpi_runtime_check_process (GError **error);

/* MPI_Finalize() closes the communicators that were added. Removing one gives FALSE if it has been
 * closed in that way. */
void weft_mpi_runtime_add (WeftMpiComm *comm);
gboolean weft_mpi_runtime_remove (WeftMpiComm *comm);

/* progress.c */

gboolean weft_mpi_progress_start (WeftMpiComm *comm, GError **error);
void weft_mpi_progress_stop (WeftMpiComm *comm);

/* The same, but it gives up after a while: the exit may come from a signal handler that has
 * interrupted the holder of one of @comm's locks. */
void weft_mpi_progress_stop_at_exit (WeftMpiComm *comm);

/* Makes sure that some thread polls until @transfer, which has just started, has ended. */
void weft_mpi_progress_ensure (WeftMpiTransfer *transfer);

/* Hands started transfers to MPI, tests its requests, and ends the transfers that are complete.
 * Gives whether there was any progress. */
gboolean weft_mpi_progress_poll (WeftMpiComm *comm);

/* Call it after a poll, if the wait is not over. It sleeps if there has been no progress for a
 * while. */
void weft_mpi_progress_back_off (WeftMpiWaiter *waiter, gboolean has_progressed);

/* Polls on the calling thread until @is_over, which is called with no lock held. Unless the wait
 * @has_limit, that must not change without progress. */
void weft_mpi_progress_wait (WeftMpiComm *comm, gboolean (*is_over) (gpointer data), gpointer data,
                             gboolean has_limit);

/* Hands started endpoints to MPI. If another thread has the MPI lock, that one does it. */
void weft_mpi_progress_admit_endpoints (WeftMpiComm *comm);

/* Has the progress thread poll at once. */
void weft_mpi_progress_wake (WeftMpiComm *comm);

/* These two need the queue lock. The second ends the caller's turn as a polling waiter. The
 * progress thread then pauses from the time @now, or with 0 takes over at once. */
void weft_mpi_progress_wake_if_idle (WeftMpiComm *comm);
void weft_mpi_progress_end_polling (WeftMpiComm *comm, gint64 now);

/* worker-poll.c */

/* Makes sure that a worker or the progress thread polls for the endpoints in flight. */
void weft_mpi_progress_delegate (WeftMpiComm *comm, gboolean is_in_operation);

/* requests.c. The functions of this file and of the next three need the MPI lock. */

/* Called when a request completes, with MPI_SUCCESS or an MPI error code. It may add requests. */
typedef void (*WeftMpiRequestFunc) (gpointer data, int code);

WeftMpiRequests *weft_mpi_requests_new (void);
void weft_mpi_requests_free (WeftMpiRequests *requests);

/* Gives the handle to pass to the next call of MPI. It is valid only for that call. @func may be
 * NULL. */
MPI_Request *weft_mpi_requests_add (WeftMpiRequests *requests, WeftMpiRequestFunc func,
                                    gpointer data);
/* Completes the request that was added last, whose call of MPI has returned the error @code. */
void weft_mpi_requests_fail_last (WeftMpiRequests *requests, int code);
gboolean weft_mpi_requests_poll (WeftMpiRequests *requests);
gboolean weft_mpi_requests_are_over (const WeftMpiRequests *requests);

/* messages.c */

WeftMpiMessages *weft_mpi_messages_new (WeftMpiComm *comm);
void weft_mpi_messages_free (WeftMpiMessages *messages);
/* Posts the send of @transfer, and matches its receive. */
void weft_mpi_messages_admit (WeftMpiMessages *messages, WeftMpiTransfer *transfer);
gboolean weft_mpi_messages_poll (WeftMpiMessages *messages);
/* Takes in what has come, also if no receive has started. A token is no progress. */
gboolean weft_mpi_messages_probe (WeftMpiMessages *messages);
/* Tells each peer how many sends there were. has_left() is TRUE once all the peers' have come. */
void weft_mpi_messages_leave (WeftMpiMessages *messages);
gboolean weft_mpi_messages_has_left (const WeftMpiMessages *messages);
/* Leaves, fails the receives at once, and drops whatever comes. */
void weft_mpi_messages_abandon (WeftMpiMessages *messages);
WeftMpiTraffic weft_mpi_messages_count (const WeftMpiMessages *messages, int peer);
/* This and its likes below add to an array of WeftMpiWait. They give whether anything else is under
 * way, which will end with no further call on any rank. */
gboolean weft_mpi_messages_list_waits (const WeftMpiMessages *messages, GArray *waits);

/* notices.c */

WeftMpiNotices *weft_mpi_notices_new (WeftMpiComm *comm);
void weft_mpi_notices_free (WeftMpiNotices *notices);
/* Copies @token, or drops it if @peer is not taking any. */
void weft_mpi_notices_send_token (WeftMpiNotices *notices, int peer, gconstpointer token,
                                  gsize size);
/* Gives the oldest that has come, for g_free(), or NULL. */
gpointer weft_mpi_notices_pop_token (WeftMpiNotices *notices);
void weft_mpi_notices_send_deadlock (WeftMpiNotices *notices, const char *text);
void weft_mpi_notices_receive (WeftMpiNotices *notices, MPI_Message message,
                               const MPI_Status *status);
/* Call it once for each peer, when both ranks have left. */
void weft_mpi_notices_end (WeftMpiNotices *notices, int peer);
gboolean weft_mpi_notices_have_ended (const WeftMpiNotices *notices, int peer);
gboolean weft_mpi_notices_are_over (WeftMpiNotices *notices);

/* collective.c */

WeftMpiCollectives *weft_mpi_collectives_new (WeftMpiComm *comm);
void weft_mpi_collectives_free (WeftMpiCollectives *collectives);
void weft_mpi_collectives_admit (WeftMpiCollectives *collectives, WeftMpiTransfer *transfer);
void weft_mpi_collectives_leave (WeftMpiCollectives *collectives);
guint64 weft_mpi_collectives_count_votes (const WeftMpiCollectives *collectives);
gboolean weft_mpi_collectives_list_waits (const WeftMpiCollectives *collectives, GArray *waits);

/* stall/: what the rest of the plugin tells it. */

void weft_mpi_stall_add_comm (WeftMpiComm *comm);
void weft_mpi_stall_remove_comm (WeftMpiComm *comm);

/* These enclose all progress. Begin before the MPI lock is released, and end once the operations
 * have been completed. */
void weft_mpi_stall_begin_progress (void);
void weft_mpi_stall_end_progress (void);

/* Call it after a poll, with no lock held. @waiter is NULL on a progress thread. */
void weft_mpi_stall_watch (WeftMpiWaiter *waiter);
void weft_mpi_waiter_clear (WeftMpiWaiter *waiter);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (WeftMpiWaiter, weft_mpi_waiter_clear)

/* staging.c */

/* weft_mpi_transfer_push() for buffers on any context. */
gboolean weft_mpi_staging_push (WeftMpiComm *comm, const WeftMpiCall *call, GError **error);
void weft_mpi_staging_clear (WeftMpiComm *comm);

/* data/: what the rest of the plugin needs of data with a home. */

WeftMpiProtocol *weft_mpi_protocol_new (WeftMpiComm *comm);
void weft_mpi_protocol_free (WeftMpiProtocol *protocol);
gboolean weft_mpi_protocol_has_started (WeftMpiProtocol *protocol);
gboolean weft_mpi_protocol_is_used (WeftMpiProtocol *protocol);

/* These need the MPI lock, and the last also the queue lock. The first two give whether there was
 * any progress. Before the lock is released, take the endpoints that have ended. */
gboolean weft_mpi_protocol_admit_started (WeftMpiProtocol *protocol);
gboolean weft_mpi_protocol_poll (WeftMpiProtocol *protocol);
GQueue weft_mpi_protocol_take_ended (WeftMpiProtocol *protocol);
void weft_mpi_protocol_break (WeftMpiProtocol *protocol);
WeftMpiTraffic weft_mpi_protocol_count (const WeftMpiProtocol *protocol, int peer);
gboolean weft_mpi_protocol_list_waits (const WeftMpiProtocol *protocol, GArray *waits);
gboolean weft_mpi_protocol_is_over (const WeftMpiProtocol *protocol);

/* Completes their operations. No lock may be held. */
void weft_mpi_endpoints_end (GQueue *ended);

/* In this order. Every rank opens it together. It is closed once its protocol is over. */
WeftMpiProgram *weft_mpi_program_new (WeftMpiComm *comm);
void weft_mpi_program_open (WeftMpiProgram *program);
void weft_mpi_program_begin_to_close (WeftMpiProgram *program, gboolean at_once);
void weft_mpi_program_close (WeftMpiProgram *program);
void weft_mpi_program_free (WeftMpiProgram *program);

/* tracing.c */

/* Each numbers its messages by itself. */
typedef enum {
  WEFT_MPI_CHANNEL_CLOCKS,
  WEFT_MPI_CHANNEL_BUFFERS,
  WEFT_MPI_CHANNEL_DATA,
} WeftMpiChannel;

/* Every rank calls it once, whether it is traced or not. */
void weft_mpi_trace_join (WeftMpiComm *comm);

/* Call these inside the function of the operation that sends or receives. */
void weft_mpi_trace_send (const WeftMpiComm *comm, WeftMpiChannel channel, int destination,
                          guint64 number, gsize size);
void weft_mpi_trace_receive (const WeftMpiComm *comm, WeftMpiChannel channel, int source,
                             guint64 number, gsize size);
void weft_mpi_trace_transfer (const WeftMpiTransfer *transfer);
