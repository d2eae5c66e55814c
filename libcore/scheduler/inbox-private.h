/* SPDX-License-Identifier: Apache-2.0 */

/* The workers' side of a submission queue. A pool has one for each thread that pushes to it.
 *
 * Workers take the records in order, under a lock that the pusher never touches. They read the
 * pusher's count only when they have taken all that they have seen. */

#pragma once

#include "scheduler/slot-private.h"

typedef struct WeftInbox {
  WEFT_OWN_LINE WeftSubmissionQueue queue;
  WEFT_OWN_LINE struct WeftInbox *next;

  /* These change under the lock. The counts are also read without it, by every worker. */
  WEFT_OWN_LINE WeftSpinLock lock;
  WeftOp *cursor; /* the next record, or a filler */
  WeftChunk *chunk;
  WEFT_OWN_LINE _Atomic (guint64) n_seen; /* the pusher's count at the last refresh */
  _Atomic (guint64) n_taken, min_seq;     /* no record that is left has a lower seq */
} WeftInbox;

/* The calling thread's, made at its first call. Gives NULL when memory is out. */
WeftInbox *weft_pool_get_inbox (WeftPool *pool);

/* Whether there are records to take. It looks for new ones only if none that were seen are left. */
gboolean weft_inbox_refresh (WeftInbox *inbox);

/* As weft_inbox_take(), and it parks them or adds them to @slot's queue. */
guint weft_inbox_resolve (WeftInbox *inbox, guint n_ops, gboolean must_be_ready, WeftSlot *slot);

/* How many of the next few are ready, up to @enough. */
guint weft_inbox_count_ready (WeftInbox *inbox, guint enough);

static inline gboolean
weft_inbox_has_seen_more (WeftInbox *inbox)
{
  return weft_counter_get (&inbox->n_taken) != weft_counter_get (&inbox->n_seen);
}

/* The records that are left. It reads the pusher's cache line. */
static inline guint64
weft_inbox_count (WeftInbox *inbox)
{
  guint64 n_taken = weft_counter_get (&inbox->n_taken);
  guint64 n_written = weft_counter_get (&inbox->queue.arena.n_written);

  return n_written - MIN (n_taken, n_written);
}

/* Takes up to @n_ops that have been seen, and gives their number. With @must_be_ready it stops at
 * one that is not. */
G_ALWAYS_INLINE static inline guint
weft_inbox_take (WeftInbox *inbox, guint n_ops, gboolean must_be_ready, WeftNodeList *ops)
{
  guint n = 0;

  weft_spin_lock (&inbox->lock);
  guint64 n_left = weft_counter_get (&inbox->n_seen) - weft_counter_get (&inbox->n_taken);
  for (; n < MIN (n_ops, n_left); n++) {
    /* An arena may leave a chunk without writing to it, if its first record is a large one. */
    while (G_UNLIKELY (inbox->cursor->node.next == NULL)) {
      WeftChunk *full = inbox->chunk;

      inbox->chunk = full->next;
      inbox->cursor = (WeftOp *) inbox->chunk->gap_start;
      weft_chunk_close (full);
    }

    WeftOp *op = inbox->cursor;

    if (must_be_ready && !weft_op_is_ready (op))
      break;
    inbox->cursor = weft_op_from_node (op->node.next);
    weft_node_list_append (ops, &op->node);
  }
  if (G_LIKELY (n > 0)) {
    weft_counter_add (&inbox->n_taken, n);
    weft_counter_set (&inbox->min_seq, ops->last->seq + 1);
  }
  weft_spin_unlock (&inbox->lock);
  return n;
}
