/* SPDX-License-Identifier: Apache-2.0 */

/* The tracker layer: it decides when an operation may run, runs it on the calling thread, and ends
 * it. It also keeps the waits, the failures, cancellation and the limit on pending work. It starts
 * no thread, and leaves the choice among ready operations to the engine.
 *
 * There is no graph. A push gives each access a ticket (tracked-var-private.h), and writes the
 * operation to a record (op-private.h) in an arena. A runner (runner-private.h) parks the record on
 * a variable whose ticket is not due, or else runs and ends it.
 *
 * Invariants:
 * - An operation gets its sequence number, its tickets and its epoch in one step, under the lock of
 *   its thread's pusher (pusher-private.h). So all dependencies point to lower sequence numbers,
 *   and cannot form a cycle.
 * - A record has one owner at a time: a pusher, a queue, the variable that it is parked on, a
 *   runner, or its completion. Others may only read what the push wrote, and cancel it.
 * - An end publishes the failure marks and the versions, then calls destroy, and only then counts
 *   itself on its variables. Whoever sees the count therefore sees the rest.
 *
 * Locks. The mutexes (of the failures, the pending limit, the epochs, the waits and the progress)
 * are taken with no spin lock held. The spin locks are each variable's, the variable store's and
 * each pusher's. The holder of a pusher's lock takes only those of later pushers and of lists of
 * chunks, and calls only the allocator. Several variables are locked only for commuting writes, in
 * the order of their addresses. No lock is held while an operation's function or its destroy runs.
 */

#pragma once

#include "device/gpu-timer-private.h"
#include "device/resource-cache-private.h"
#include "tracker/failures-private.h"
#include "tracker/pending-limit-private.h"
#include "tracker/pusher-private.h"

typedef struct WeftCallObserver WeftCallObserver;
typedef struct WeftDeviceOrdering WeftDeviceOrdering;
typedef struct WeftRunner WeftRunner;

typedef enum {
  WEFT_TRACKER_OPEN,
  WEFT_TRACKER_CLOSING, /* takes only nested pushes and deletions */
  WEFT_TRACKER_CLOSED,  /* takes only deletions, and nothing from before is pending */
} WeftTrackerState;

/* A fork's measure of progress: at @time, so many operations up to @last_seq had not ended. */
typedef struct {
  gint64 time;
  guint64 last_seq;
  guint64 n_unfinished;
} WeftForkCount;

/* Waits that sleep, for a shutdown to interrupt. */
typedef struct {
  WEFT_OWN_LINE pthread_mutex_t mutex;
  GQueue links;
} WeftWaitList;

struct WeftTracker {
  /* Read at every operation, and seldom written. */
  WeftEngine *engine;
  WeftReadyFunc ready;
  gpointer ready_data;
  _Atomic (WeftTrackerState) state;  /* changes with all pushers locked */
  atomic_bool is_aborting;           /* no result is wanted any more */
  _Atomic (guint64) cancelled_up_to; /* a seq, or all of them if it is aborting; likewise */
  gsize user_size;                   /* what each record keeps for weft_op_get_user_words() */
  WeftCallObserver *call_observer;   /* or NULL */
  WeftDeviceOrdering *ordering;      /* NULL unless pools run the operations */
  atomic_bool has_commutes;          /* it has had a commuting write */
  atomic_bool has_batches;           /* likewise a batch */
  guint generation;                  /* counts the forks that have led to this process */
  WeftFailures failures;

  WeftPushers pushers;

  WeftPendingLimit limit;
  WEFT_OWN_LINE WeftVarStore vars;
  WeftResourceCache cache;

  struct {
    WEFT_OWN_LINE atomic_uint announced_in; /* the number of the last trace that has named it */
    _Atomic (guint64) last_number;          /* see WeftOpTimes */
    _Atomic (gint64) next_sample;           /* of the pending operations */
  } trace;

  struct {
    WEFT_OWN_LINE _Atomic (guint64) n_failed;
    _Atomic (guint64) n_skipped;
  } counters;

  WeftEpochs epochs;

  WeftWaitList waits[WEFT_N_SHARDS];

  /* For weft_tracker_get_progress(). */
  struct {
    pthread_mutex_t mutex;
    WeftEpochWait wait;
    guint64 n_pushed;  /* when the wait began; it is in progress if this is above n_settled */
    guint64 n_settled; /* the same for the last wait that was found to be over */
  } progress;

  WeftForkCount at_hold; /* of the latest fork, under weft_scan_lock() */
};

/* The records that one pusher has for one pool, in push order. The push does not find out whether
 * an operation is ready, since that would read lines that workers write. The worker that takes it
 * does. */
typedef struct WeftSubmissionQueue {
  WeftArena arena;
  WeftPusher *pusher;
  /* While this is set no worker is polling, so a push calls alert, with no lock held. The push
   * reads it under the pusher's lock. */
  const atomic_bool *is_armed;
  guint16 pool;
  struct WeftPool *reader;
  void (*alert) (struct WeftPool *reader);

  /* Where and when the pusher last began a chunk. */
  WEFT_OWN_LINE atomic_int cpu;
  _Atomic (gint64) last_chunk_time;
} WeftSubmissionQueue;

/* For the calling thread. Gives FALSE when memory is out. */
gboolean weft_tracker_open_queue (WeftTracker *tracker, WeftSubmissionQueue *queue);

/* As weft_tracker_add(), but the operation is published in @queue. */
gboolean weft_tracker_append (WeftTracker *tracker, WeftSubmissionQueue *queue,
                              const WeftOpDesc *desc, GError **error);

/* As weft_tracker_add(), for an operation of @pool. */
WeftOp *weft_tracker_add_for_pool (WeftTracker *tracker, guint16 pool, const WeftOpDesc *desc,
                                   GError **error);

/* A lease that may yet be withdrawn. It is under the lock of its variable's owner. */
typedef struct {
  GList link;
  WeftVarHandle *var;
  guint64 read_ticket; /* what the variable's would be without it */
} WeftPendingLease;

/* As weft_tracker_add(), but it ignores the pending limit, and lists @pending in the same step. */
WeftOp *weft_tracker_add_lease (WeftTracker *tracker, const WeftOpDesc *desc,
                                WeftPendingLease *pending, GError **error);

/* For a record whose completion the program may still finish after the end: it keeps the record's
 * memory, and the engine's, for good. */
void weft_tracker_keep_record (WeftTracker *tracker, WeftOp *op);

/* Before a withdrawn lease ends: see lease.c. */
void weft_lease_end_merged (WeftTracker *tracker, WeftOp *op);

/* How many accesses each of @op's stands for. */
guint64 weft_lease_count_accesses (const WeftOp *op);

/* Frees @var if that was its last pin. */
void weft_tracker_unpin_var (WeftTracker *tracker, WeftTrackedVar *var);

/* After a burst of deletions, each cached variable may be all that keeps a slab. */
void weft_tracker_trim_var_caches (WeftTracker *tracker);

/* Refuses pushes from outside from now on. If nothing is pending, closes and gives TRUE. */
gboolean weft_tracker_try_close (WeftTracker *tracker);

static inline gboolean
weft_tracker_is_aborting (WeftTracker *tracker)
{
  return atomic_load_explicit (&tracker->is_aborting, memory_order_relaxed);
}

static inline gboolean
weft_tracker_has_cancelled (WeftTracker *tracker, const WeftOp *op)
{
  return weft_op_has (op, WEFT_OP_IS_CANCELLED) ||
         op->node.seq <= weft_counter_get (&tracker->cancelled_up_to);
}
