/* SPDX-License-Identifier: Apache-2.0 */

#include "fail-private.h"
#include "op-private.h"

struct WeftReadyQueue {
  WeftSpinLock lock;
  WeftQueue queue;
  atomic_size_t length; /* so that finding it empty takes no lock */
};

WeftReadyQueue *
weft_ready_queue_new (GError **error)
{
  WeftReadyQueue *queue = g_try_new0 (WeftReadyQueue, 1);

  if (queue == NULL)
    weft_fail_memory (error, "a ready queue");
  return queue;
}

void
weft_ready_queue_free (WeftReadyQueue *queue)
{
  g_free (queue);
}

/* The length is sequentially consistent, so that callers can pair it with a flag of their own. */
void
weft_ready_queue_push (WeftReadyQueue *queue, WeftOp *op)
{
  weft_spin_lock (&queue->lock);
  weft_op_enqueue (op, &queue->queue);
  atomic_fetch_add_explicit (&queue->length, 1, memory_order_seq_cst);
  weft_spin_unlock (&queue->lock);
}

WeftOp *
weft_ready_queue_pop (WeftReadyQueue *queue)
{
  if (atomic_load_explicit (&queue->length, memory_order_seq_cst) == 0)
    return NULL;

  weft_spin_lock (&queue->lock);
  WeftNode *node = weft_queue_peek (&queue->queue);
  if (node != NULL) {
    weft_queue_remove (&queue->queue, node);
    atomic_fetch_sub_explicit (&queue->length, 1, memory_order_seq_cst);
  }
  weft_spin_unlock (&queue->lock);
  return weft_op_from_node (node);
}
