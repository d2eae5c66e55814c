/* SPDX-License-Identifier: Apache-2.0 */

/* The workers' side of a submission queue. A pool has one for each thread that pushes to it.
 *
 * Workers take the records in order, under a lock that the pusher never touches. They read the
 * pusher's count only when they have taken all that they have seen. */

#pragma once

#include "scheduler/slot-private.h"

typedef struct WeftInbox {
  WEFT_OWN_LINE WeftSubmissionQueue queue;

  WEFT_OWN_LINE WeftPool *pool;
  struct WeftInbox *next;

  /* These change under the lock. The counts are also read without it, by every worker. */
  WEFT_OWN_LINE WeftSpinLock lock;
  WeftOp *cursor; /* the next record, or a filler */
  WeftChunk *chunk;
  WEFT_OWN_LINE _Atomic (guint64) n_seen; /* the pusher's count at the last refresh */
  _Atomic (guint64) n_taken, last_taken_seq;
} WeftInbox;

/* The calling thread's, made at its first call. Gives NULL when memory is out. */
WeftInbox *weft_pool_get_inbox (WeftPool *pool);

/* The records that are left. It reads the pusher's cache line. */
guint64 weft_inbox_count (WeftInbox *inbox);

/* Whether there are records to take. It looks for new ones only if none that were seen are left. */
gboolean weft_inbox_refresh (WeftInbox *inbox);

/* Takes up to @n_ops that have been seen, and gives their number. With @must_be_ready it stops at
 * one that is not. */
guint weft_inbox_take (WeftInbox *inbox, guint n_ops, gboolean must_be_ready, WeftNodeList *ops);

/* How many of the next few are ready, up to @enough. */
guint weft_inbox_count_ready (WeftInbox *inbox, guint enough);

static inline gboolean
weft_inbox_has_seen_more (WeftInbox *inbox)
{
  return weft_counter_get (&inbox->n_taken) != weft_counter_get (&inbox->n_seen);
}
