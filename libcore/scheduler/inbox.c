/* SPDX-License-Identifier: Apache-2.0 */

#include "scheduler/pool-private.h"

#include <stdlib.h>

#define PREFETCH_DISTANCE 2048

/* What is ready further on is soon found by another worker, which then counts as busy. */
#define RECORDS_PER_THREAD 4

static void
alert (WeftSubmissionQueue *queue)
{
  weft_pool_attend (((WeftInbox *) queue)->pool);
}

WeftInbox *
weft_pool_get_inbox (WeftPool *pool)
{
  _Atomic (WeftInbox *) *own = &pool->inboxes[weft_get_thread_index ()];
  WeftInbox *inbox = atomic_load_explicit (own, memory_order_acquire);

  if (G_LIKELY (inbox != NULL))
    return inbox;
  inbox = weft_try_alloc_lines (sizeof *inbox);
  if (inbox == NULL || !weft_tracker_open_queue (pool->tracker, &inbox->queue)) {
    free (inbox);
    return NULL;
  }
  inbox->queue.pool = pool->number;
  inbox->queue.is_armed = &pool->is_armed;
  inbox->queue.alert = alert;
  inbox->pool = pool;
  inbox->chunk = inbox->queue.arena.chunk;
  inbox->cursor = (WeftOp *) inbox->chunk->gap_start;

  /* Under the lock: a thread that arms the pool either finds the inbox, or is seen by its push. */
  weft_spin_lock (&pool->lock);
  inbox->next = weft_counter_get (&pool->newest_inbox);
  atomic_store_explicit (&pool->newest_inbox, inbox, memory_order_release);
  atomic_store_explicit (own, inbox, memory_order_release);
  weft_spin_unlock (&pool->lock);
  return inbox;
}

guint64
weft_inbox_count (WeftInbox *inbox)
{
  guint64 n_taken = weft_counter_get (&inbox->n_taken);
  guint64 n_written = weft_counter_get (&inbox->queue.arena.n_written);

  return n_written - MIN (n_taken, n_written);
}

gboolean
weft_inbox_refresh (WeftInbox *inbox)
{
  if (weft_inbox_has_seen_more (inbox))
    return TRUE;
  if (weft_inbox_count (inbox) == 0)
    return FALSE;
  weft_spin_lock (&inbox->lock);
  weft_counter_set (&inbox->n_seen,
                    atomic_load_explicit (&inbox->queue.arena.n_written, memory_order_acquire));
  weft_spin_unlock (&inbox->lock);
  return TRUE;
}

/* With the lock, if a record that has been seen is left. An arena may leave a chunk without writing
 * to it, if its first record is a large one. */
static inline WeftOp *
peek (WeftInbox *inbox)
{
  while (G_UNLIKELY (inbox->cursor->node.next == NULL)) {
    WeftChunk *full = inbox->chunk;

    inbox->chunk = full->next;
    inbox->cursor = (WeftOp *) inbox->chunk->gap_start;
    weft_chunk_close (full);
  }
  return inbox->cursor;
}

/* Fetches as much as @op is long, from further on. The pusher must have written that far, or this
 * would take its lines. So it has also linked the next chunk, if the distance leads there. */
static inline void
prefetch_after (const WeftChunk *chunk, const WeftOp *op)
{
  const char *next = (const char *) op + PREFETCH_DISTANCE;
  gsize size = MIN ((gsize) ((const char *) op->node.next - (const char *) op), PREFETCH_DISTANCE);

  if (next >= chunk->gap_end)
    next = (const char *) chunk->next + (next - chunk->gap_end);
  for (const char *end = next + size; next < end; next += WEFT_CACHE_LINE)
    __builtin_prefetch (next, TRUE);
}

G_ALWAYS_INLINE inline guint
weft_inbox_take (WeftInbox *inbox, guint n_ops, gboolean must_be_ready, WeftNodeList *ops)
{
  guint n = 0;

  weft_spin_lock (&inbox->lock);
  guint64 n_left = weft_counter_get (&inbox->n_seen) - weft_counter_get (&inbox->n_taken);
  for (; n < n_ops && n < n_left && (!must_be_ready || weft_op_is_ready (peek (inbox))); n++) {
    WeftOp *op = peek (inbox);

    inbox->cursor = weft_op_from_node (op->node.next);
    if (n_left - n > PREFETCH_DISTANCE / sizeof (WeftOp) + 1)
      prefetch_after (inbox->chunk, op);
    weft_node_list_append (ops, &op->node);
  }
  if (G_LIKELY (n > 0)) {
    weft_counter_add (&inbox->n_taken, n);
    weft_counter_set (&inbox->last_taken_seq, ops->last->seq);
  }
  weft_spin_unlock (&inbox->lock);
  return n;
}

/* The length says nothing: a chain is long, and runs alone. */
guint
weft_inbox_count_ready (WeftInbox *inbox, guint enough)
{
  guint n_ready = 0;

  if (!weft_inbox_has_seen_more (inbox))
    return 0;
  weft_spin_lock (&inbox->lock);
  guint64 n_left = weft_counter_get (&inbox->n_seen) - weft_counter_get (&inbox->n_taken);
  const WeftChunk *chunk = inbox->chunk;
  const WeftOp *op = inbox->cursor;

  for (guint i = 0; i < n_left && i < RECORDS_PER_THREAD * enough && n_ready < enough; i++) {
    while (op->node.next == NULL) {
      chunk = chunk->next;
      op = (const WeftOp *) chunk->gap_start;
    }
    n_ready += weft_op_is_ready (op) ? 1 : 0;
    op = weft_op_from_node (op->node.next);
  }
  weft_spin_unlock (&inbox->lock);
  return n_ready;
}
