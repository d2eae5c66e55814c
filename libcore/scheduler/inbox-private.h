/* SPDX-License-Identifier: Apache-2.0 */

/* The workers' side of a submission queue. A pool has one for each thread that pushes to it.
 *
 * Workers take the records in order, under a lock that the pusher never touches. They read the
 * pusher's count only when they have taken all that they knew of. */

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
  _Atomic (guint64) n_taken;
  _Atomic (guint64) last_taken_seq;
} WeftInbox;

/* For the calling thread. Gives NULL when memory is out. */
WeftInbox *weft_inbox_new (WeftPool *pool);

/* It reads the pusher's cache line. */
static inline guint64
weft_inbox_count (WeftInbox *inbox)
{
  guint64 n_taken = weft_counter_get (&inbox->n_taken);
  guint64 n_written = weft_counter_get (&inbox->queue.arena.n_written);

  return n_written - MIN (n_taken, n_written);
}

static inline gboolean
weft_inbox_has_seen_more (WeftInbox *inbox)
{
  return weft_counter_get (&inbox->n_taken) != weft_counter_get (&inbox->n_seen);
}

/* Whether its thread has pushed much, and within the last few of the kernel's time slices. */
static inline gboolean
weft_inbox_has_busy_pusher (WeftInbox *inbox, gint64 now)
{
  return now - weft_counter_get (&inbox->queue.last_chunk_time) < 10 * WEFT_MILLISECOND &&
         weft_inbox_count (inbox) >= 128;
}

/* Whether there are records to take. It looks for new ones only if none that were seen are left. */
gboolean weft_inbox_refresh (WeftInbox *inbox);

/* Takes the next record that has been seen, or gives NULL. */
WeftOp *weft_inbox_take (WeftInbox *inbox);

/* Takes up to @n_ops of them, and gives their number. */
guint weft_inbox_take_many (WeftInbox *inbox, guint n_ops, WeftNodeList *ops);

/* The same, but it stops at one that is not ready. */
guint weft_inbox_take_ready (WeftInbox *inbox, guint n_ops, WeftNodeList *ops);

/* The sequence number of the next if that is below @limit, or else WEFT_NEVER. */
guint64 weft_inbox_peek_seq (WeftInbox *inbox, guint64 limit);

/* How many of the next few are ready, up to @enough. */
guint weft_inbox_count_ready (WeftInbox *inbox, guint enough);
