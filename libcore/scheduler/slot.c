/* SPDX-License-Identifier: Apache-2.0 */

#include "scheduler/scheduler-private.h"

/* How many newcomers a policy may run before the oldest in its queue. Without a limit, operations
 * that keep coming would prolong a wait for an earlier one. */
#define MAX_OVERTAKERS 1024

/* Publishes what other workers read without the lock. */
static inline void
note_change (WeftSlot *slot, int n_added)
{
  const WeftOp *first = weft_op_from_node (weft_queue_peek (&slot->ready));
  gint64 top = first != NULL ? first->priority : G_MININT64;

  if (G_UNLIKELY ((top > 0) != (weft_counter_get (&slot->top_priority) > 0)))
    atomic_fetch_add_explicit (&slot->pool->n_urgent_slots, top > 0 ? 1 : -1, memory_order_relaxed);
  weft_counter_add (&slot->length, n_added);
  weft_counter_set (&slot->top_priority, top);
  weft_counter_set (&slot->first_seq, top >= 0 ? first->node.seq : WEFT_NEVER);
}

G_ALWAYS_INLINE static inline void
insert (WeftSlot *slot, WeftOp *op)
{
  weft_counter_set (&op->progress, op->n_accesses + (weft_op_count_commutes (op) > 0 ? 1 : 0));
  atomic_store_explicit (&op->slot, slot->index, memory_order_release);
  weft_op_enqueue (op, &slot->ready);
  if (G_UNLIKELY (slot->policy_queue != NULL)) {
    slot->pool->scheduler->policy.enqueue (slot->policy_queue, op);
    slot->n_overtakers++;
  }
  for (guint32 i = 0; i < op->n_writes; i++) {
    weft_counter_set (&op->accesses[i].var->producer_hint, (guintptr) op);
    weft_counter_set (&op->accesses[i].var->ready_queue, slot->id);
  }
}

/* The flag is read under the lock, which the thread that arms the pool takes afterwards. So either
 * that thread finds the new work, or this one finds the flag. */
static inline void
unlock_after_adding (WeftSlot *slot, int n_added)
{
  gboolean must_alert = weft_counter_get (&slot->pool->is_armed);

  note_change (slot, n_added);
  weft_spin_unlock (&slot->lock);
  if (G_UNLIKELY (must_alert))
    weft_pool_attend (slot->pool);
}

void
weft_slot_add (WeftSlot *slot, WeftOp *op)
{
  weft_spin_lock (&slot->lock);
  insert (slot, op);
  unlock_after_adding (slot, 1);
}

void
weft_slot_resolve_and_add (WeftSlot *slot, WeftNodeList *ops)
{
  WeftNodeList ready = { 0 };
  int n_ready = 0;

  for (WeftNode *node; (node = weft_node_list_pop (ops)) != NULL;) {
    if (weft_op_resolve (weft_op_from_node (node)))
      weft_node_list_append (&ready, node);
  }
  if (ready.first == NULL)
    return;
  weft_spin_lock (&slot->lock);
  for (WeftNode *node; (node = weft_node_list_pop (&ready)) != NULL; n_ready++)
    insert (slot, weft_op_from_node (node));
  unlock_after_adding (slot, n_ready);
}

/* Gives @op, which may be NULL. */
G_ALWAYS_INLINE static inline WeftOp *
remove_and_unlock (WeftSlot *slot, WeftOp *op)
{
  if (G_LIKELY (op != NULL)) {
    if (G_UNLIKELY (slot->policy_queue != NULL))
      slot->pool->scheduler->policy.dequeue (slot->policy_queue, op);
    weft_queue_remove (&slot->ready, &op->node);
    weft_counter_set (&op->slot, WEFT_NO_SLOT);
    for (guint32 i = 0; i < op->n_writes; i++)
      weft_counter_set (&op->accesses[i].var->ready_queue, WEFT_NO_QUEUE);
    note_change (slot, -1);
  }
  weft_spin_unlock (&slot->lock);
  return op;
}

G_NO_INLINE static WeftOp *
ask_policy (WeftSlot *slot, WeftOp *oldest)
{
  WeftOp *chosen = slot->pool->scheduler->policy.peek (slot->policy_queue);

  if (slot->n_overtakers > MAX_OVERTAKERS + weft_counter_get (&slot->length))
    slot->overdue_before = chosen->node.seq;
  if (chosen != oldest && oldest->node.seq >= slot->overdue_before)
    return chosen;
  slot->n_overtakers = 0;
  return oldest;
}

WeftOp *
weft_slot_take (WeftSlot *slot, gint64 priority)
{
  WeftOp *op = NULL;

  weft_spin_lock (&slot->lock);
  weft_counter_set (&slot->is_neglected, FALSE);
  if (weft_counter_get (&slot->top_priority) >= priority)
    op = weft_op_from_node (weft_queue_peek (&slot->ready));
  if (G_UNLIKELY (slot->policy_queue != NULL) && op != NULL)
    op = ask_policy (slot, op);
  return remove_and_unlock (slot, op);
}

WeftOp *
weft_slot_take_writer (WeftSlot *slot, WeftTrackedVar *var, guint64 ticket,
                       const WeftWaitChain *chain, gboolean is_own_thread)
{
  weft_spin_lock (&slot->lock);
  WeftOp *op = (WeftOp *) weft_counter_get (&var->producer_hint);
  gboolean may_take = weft_counter_get (&var->ready_queue) == slot->id &&
                      (chain != NULL ? weft_wait_chain_ends_in (chain, op)
                                     : weft_op_writes_before (op, var, ticket)) &&
                      weft_pool_may_run (slot->pool, op, is_own_thread);

  return remove_and_unlock (slot, may_take ? op : NULL);
}

gboolean
weft_pool_take_back (WeftPool *pool, WeftOp *op)
{
  guint16 index = atomic_load_explicit (&op->slot, memory_order_acquire);

  if (index == WEFT_NO_SLOT)
    return FALSE;
  weft_spin_lock (&pool->slots[index].lock);
  op = weft_counter_get (&op->slot) == index ? op : NULL;
  return remove_and_unlock (&pool->slots[index], op) != NULL;
}
