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
weft_inbox_new (WeftPool *pool)
{
  WeftInbox *inbox = weft_try_alloc_lines (sizeof *inbox);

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
  return inbox;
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

G_NO_INLINE static void
move_to_next_chunk (WeftInbox *inbox)
{
  WeftChunk *full = inbox->chunk;

  inbox->chunk = full->next;
  inbox->cursor = (WeftOp *) inbox->chunk->gap_start;
  weft_chunk_close (full);
}

/* With the lock, if a record that has been seen is left. */
static inline WeftOp *
peek (WeftInbox *inbox)
{
  /* An arena may leave a chunk without writing to it, if its first record is a large one. */
  while (G_UNLIKELY (inbox->cursor->node.next == NULL))
    move_to_next_chunk (inbox);
  return inbox->cursor;
}

/* Fetches as much as @op is long, from further on. The pusher must have written that far, or this
 * would take its lines. So it has also linked the next chunk, if the distance leads there. */
static inline void
prefetch_after (const WeftInbox *inbox, const WeftOp *op)
{
  const WeftChunk *chunk = inbox->chunk;
  const char *next = (const char *) op + PREFETCH_DISTANCE;
  gsize size = MIN ((gsize) ((const char *) op->node.next - (const char *) op), PREFETCH_DISTANCE);

  if (next >= chunk->gap_end)
    next = (const char *) chunk->next + (next - chunk->gap_end);
  for (const char *end = next + size; next < end; next += WEFT_CACHE_LINE)
    __builtin_prefetch (next, TRUE);
}

/* As peek(), with @n_left such records. */
static inline WeftOp *
pop (WeftInbox *inbox, guint64 n_left)
{
  WeftOp *op = peek (inbox);

  inbox->cursor = weft_op_from_node (op->node.next);
  if (n_left > PREFETCH_DISTANCE / sizeof (WeftOp) + 1)
    prefetch_after (inbox, op);
  return op;
}

static inline guint64
count_seen (WeftInbox *inbox)
{
  return weft_counter_get (&inbox->n_seen) - weft_counter_get (&inbox->n_taken);
}

static inline void
count_taken (WeftInbox *inbox, guint n_ops, const WeftOp *last)
{
  weft_counter_add (&inbox->n_taken, n_ops);
  weft_counter_set (&inbox->last_taken_seq, last->node.seq);
}

WeftOp *
weft_inbox_take (WeftInbox *inbox)
{
  WeftOp *op = NULL;

  weft_spin_lock (&inbox->lock);
  guint64 n_left = count_seen (inbox);
  if (G_LIKELY (n_left > 0)) {
    op = pop (inbox, n_left);
    count_taken (inbox, 1, op);
  }
  weft_spin_unlock (&inbox->lock);
  return op;
}

guint
weft_inbox_take_many (WeftInbox *inbox, guint n_ops, WeftNodeList *ops)
{
  if (!weft_inbox_has_seen_more (inbox))
    return 0;
  weft_spin_lock (&inbox->lock);
  guint64 n_left = count_seen (inbox);
  n_ops = (guint) MIN (n_ops, n_left);
  for (guint i = 0; i < n_ops; i++)
    weft_node_list_append (ops, &pop (inbox, n_left - i)->node);
  if (n_ops > 0)
    count_taken (inbox, n_ops, weft_op_from_node (ops->last));
  weft_spin_unlock (&inbox->lock);
  return n_ops;
}

guint
weft_inbox_take_ready (WeftInbox *inbox, guint n_ops, WeftNodeList *ops)
{
  guint n_taken = 0;

  weft_spin_lock (&inbox->lock);
  guint64 n_left = count_seen (inbox);
  for (; n_taken < MIN (n_ops, n_left) && weft_op_is_ready (peek (inbox)); n_taken++)
    weft_node_list_append (ops, &pop (inbox, n_left - n_taken)->node);
  if (n_taken > 0)
    count_taken (inbox, n_taken, weft_op_from_node (ops->last));
  weft_spin_unlock (&inbox->lock);
  return n_taken;
}

guint64
weft_inbox_peek_seq (WeftInbox *inbox, guint64 limit)
{
  if (weft_counter_get (&inbox->last_taken_seq) >= limit)
    return WEFT_NEVER;

  weft_spin_lock (&inbox->lock);
  guint64 seq = count_seen (inbox) > 0 ? peek (inbox)->node.seq : WEFT_NEVER;
  weft_spin_unlock (&inbox->lock);
  return seq < limit ? seq : WEFT_NEVER;
}

/* The length says nothing: a chain is long, and runs alone. */
guint
weft_inbox_count_ready (WeftInbox *inbox, guint enough)
{
  guint n_ready = 0;

  if (!weft_inbox_has_seen_more (inbox))
    return 0;
  weft_spin_lock (&inbox->lock);
  const WeftChunk *chunk = inbox->chunk;
  const WeftOp *op = inbox->cursor;

  for (guint64 n_left = MIN (count_seen (inbox), (guint64) RECORDS_PER_THREAD * enough);
       n_left > 0 && n_ready < enough; n_left--) {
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
