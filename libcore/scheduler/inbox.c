/* SPDX-License-Identifier: Apache-2.0 */

#include "scheduler/pool-private.h"

#include <stdlib.h>

/* What is ready further on is soon found by another worker, which then counts as busy. */
#define RECORDS_PER_THREAD 4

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
  inbox->queue.alert = weft_pool_attend;
  inbox->queue.reader = pool;
  inbox->chunk = inbox->queue.arena.chunk;
  inbox->cursor = (WeftOp *) inbox->chunk->gap_start;

  /* Under the lock: a thread that arms the pool either finds the inbox, or is seen by its push. */
  weft_spin_lock (&pool->lock);
  inbox->next = pool->inboxes_to_free;
  pool->inboxes_to_free = inbox;
  weft_ordered_set (&pool->newest_inbox, inbox);
  weft_ordered_set (own, inbox);
  weft_spin_unlock (&pool->lock);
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
  weft_counter_set (&inbox->n_seen, weft_ordered_get (&inbox->queue.arena.n_written));
  weft_spin_unlock (&inbox->lock);
  return TRUE;
}

guint
weft_inbox_resolve (WeftInbox *inbox, guint n_ops, gboolean must_be_ready, WeftSlot *slot)
{
  WeftNodeList ops = { 0 };

  n_ops = weft_inbox_take (inbox, n_ops, must_be_ready, &ops);
  weft_slot_resolve_and_add (slot, &ops);
  return n_ops;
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
