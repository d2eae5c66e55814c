/* SPDX-License-Identifier: Apache-2.0 */

/* How a thread with a slot finds its next operation. It tries, in this order:
 *
 *   1. an operation with a positive priority, in any queue
 *   2. the successor that its last operation has released, whose input is in this core's cache
 *   3. its own queue
 *   4. the rest of a fan-out, and then the inboxes
 *   5. the other queues, those of near cores first
 *   6. an operation with a negative priority
 *
 * If what it takes from the inboxes is not ready, step 5 comes before them. After each review it
 * takes older work out of turn, so that work which feeds itself starves none. */

#include "scheduler/scheduler-private.h"
#include "tracker/batch-private.h"

#define PARKED_BETWEEN_CHECKS 64

/* More than one, so that a worker which follows a chain on a GPU soon knows its next few links. */
#define LOOK_AHEAD 4

/* About what sleeping and being woken cost. */
#define SEARCH_TIME (25 * WEFT_MICROSECOND)

/* Between two looks for work. A lone worker waits for a pusher, whose line each look takes. */
#define SPIN_STEP 50
#define LONE_SPIN_STEP WEFT_MICROSECOND

static WeftSlot *
get_next_victim (WeftWorker *worker)
{
  if (++worker->next_victim >= worker->pool->desc.n_workers)
    worker->next_victim = 0;
  return &worker->pool->slots[worker->next_victim];
}

/* Leaves the rest of a fan-out to any worker, with its pin. Gives FALSE if the pool has that of
 * another variable, or if there is another pool, whose operations must not wait for this one. */
static gboolean
share_rest (WeftPool *pool, WeftTrackedVar *var)
{
  WeftTrackedVar *present = NULL;

  if (pool->next != NULL || weft_ordered_get (&pool->scheduler->newest_pool) != pool)
    return FALSE;
  if (weft_ordered_replace (&pool->unreleased, &present, var) && weft_ordered_get (&pool->is_armed))
    weft_pool_attend (pool);
  if (present == var)
    weft_tracker_unpin_var (pool->tracker, var);
  return present == NULL || present == var;
}

/* Releases more of @var's successors, unless that is NULL. It keeps the first of all that is
 * released as the successor, and queues the others. A rest that it cannot share, it deals out. */
G_NO_INLINE static void
take_released (WeftWorker *worker, WeftTrackedVar *var)
{
  WeftPool *pool = worker->pool;
  WeftRunner *runner = worker->runner;

  for (WeftSlot *slot = worker->slot;; slot = get_next_victim (worker)) {
    WeftNodeList others = { 0 };

    if (G_UNLIKELY (var != NULL))
      weft_runner_release_more (runner, var);
    for (WeftNode *node; (node = weft_node_list_pop (&runner->released)) != NULL;) {
      WeftOp *op = weft_op_from_node (node), *first = worker->successor;

      if (G_UNLIKELY (op->pool != pool->number)) {
        pool->tracker->ready (op, pool->tracker->ready_data);
      } else if (op->priority < 0 || G_UNLIKELY (slot->policy_queue != NULL) ||
                 (first != NULL && weft_op_precedes (first, op))) {
        weft_node_list_append (&others, node);
      } else {
        if (first != NULL)
          weft_node_list_append (&others, &first->node);
        worker->successor = op;
      }
    }
    weft_slot_resolve_and_add (slot, &others);
    if (G_LIKELY ((var = g_steal_pointer (&runner->unreleased)) == NULL) || share_rest (pool, var))
      return;
  }
}

static void
queue_successor (WeftWorker *worker)
{
  if (worker->successor != NULL)
    weft_slot_add (worker->slot, g_steal_pointer (&worker->successor));
}

/* From any queue, its own included. It prefers the highest priority, then a near core, and then the
 * longest queue: in a recursion that has the largest piece, so thefts stay rare. */
static WeftOp *
steal (WeftWorker *worker, gint64 priority)
{
  guint own_domain = weft_counter_get (&worker->slot->cache_domain);
  WeftSlot *best;
  WeftOp *op = NULL;

  do {
    gint64 best_priority = priority, best_score = 0;

    best = NULL;
    for (guint i = 0; i < worker->pool->desc.n_workers; i++) {
      WeftSlot *victim = get_next_victim (worker);
      gint64 top = weft_counter_get (&victim->top_priority);
      gint64 score = weft_counter_get (&victim->length);

      if (top >= best_priority && weft_counter_get (&victim->cache_domain) == own_domain)
        score += G_MAXUINT;
      if (top > best_priority || (top == best_priority && score >= best_score)) {
        best = victim;
        best_priority = top;
        best_score = score;
      }
    }
  } while (best != NULL && (op = weft_slot_take (best, priority)) == NULL);

  if (op != NULL && best != worker->slot && weft_op_has (op, WEFT_OP_IS_NESTED))
    weft_counter_add (&worker->slot->n_foreign, 1);
  return op;
}

/* A worker that has an urgent operation itself compares it with those of one other. */
G_NO_INLINE static WeftOp *
take_urgent (WeftWorker *worker)
{
  gint64 own = weft_counter_get (&worker->slot->top_priority);
  WeftSlot *other = get_next_victim (worker);
  WeftSlot *best = weft_counter_get (&other->top_priority) > own ? other : worker->slot;

  if (worker->successor != NULL && worker->successor->priority >= MAX (own, 1))
    return g_steal_pointer (&worker->successor);
  queue_successor (worker);
  return own > 0 ? weft_slot_take (best, 1) : steal (worker, 1);
}

/* Makes the next inbox that has records the worker's. */
static gboolean
find_inbox (WeftWorker *worker)
{
  WeftInbox *newest = weft_ordered_get (&worker->pool->newest_inbox);
  WeftInbox *last = worker->inbox != NULL ? worker->inbox : newest;

  for (WeftInbox *inbox = last; inbox != NULL; inbox = inbox != last ? inbox : NULL) {
    inbox = inbox->next != NULL ? inbox->next : newest;
    if (weft_inbox_refresh (inbox)) {
      worker->inbox = inbox;
      return TRUE;
    }
  }
  return FALSE;
}

/* From the worker's inbox. If operations are short, a batch ends before the first that is not
 * ready: parking that would cost more than the batch gains. */
G_ALWAYS_INLINE static inline WeftOp *
take_submitted (WeftWorker *worker)
{
  WeftInbox *inbox = worker->inbox;
  WeftNodeList ops = { 0 };

  if (G_UNLIKELY (worker->batch_size > 1)) {
    if (weft_inbox_has_seen_more (inbox))
      weft_inbox_resolve (inbox, worker->batch_size, worker->has_short_ops, worker->slot);
    if (weft_counter_get (&worker->slot->top_priority) >= 0 || !weft_inbox_has_seen_more (inbox))
      return weft_slot_take (worker->slot, 0);
  }
  weft_inbox_take (inbox, 1, FALSE, &ops);
  return weft_op_from_node (ops.first);
}

static gboolean
look_ahead (WeftExecutor *executor)
{
  WeftWorker *worker = (WeftWorker *) executor;

  if (weft_counter_get (&worker->pool->n_urgent_slots) > 0 ||
      weft_counter_get (&worker->pool->wants_slots_back) || worker->is_beyond_limit ||
      worker->slot->policy_queue != NULL)
    return FALSE;
  if (find_inbox (worker))
    weft_inbox_resolve (worker->inbox, LOOK_AHEAD, FALSE, worker->slot);
  return TRUE;
}

/* A queue whose holder is in a long operation, or that has none, would otherwise wait for an idle
 * worker. Gives NULL, and stops preferring old work, if the worker's own is the oldest. */
G_NO_INLINE static WeftOp *
take_old_work (WeftWorker *worker)
{
  if (weft_counter_get (&worker->pool->unreleased) != NULL)
    take_released (worker, weft_ordered_swap (&worker->pool->unreleased, NULL));

  WeftSlot *victim = get_next_victim (worker);
  WeftOp *op = worker->successor;
  guint64 own_seq = op != NULL ? op->node.seq : weft_counter_get (&worker->slot->first_seq);
  guint64 inbox_seq = find_inbox (worker) ? weft_counter_get (&worker->inbox->min_seq) : WEFT_NEVER;

  if (op != NULL && op->priority > 0)
    return NULL;
  if (weft_counter_get (&victim->first_seq) < MIN (own_seq, inbox_seq) &&
      weft_ordered_swap (&victim->is_neglected, TRUE)) {
    queue_successor (worker);
    op = weft_slot_take (victim, 0);
    weft_counter_set (&victim->is_neglected, TRUE);
    return op;
  }
  if (own_seq != WEFT_NEVER && inbox_seq < own_seq) {
    queue_successor (worker);
    return take_submitted (worker);
  }
  worker->prefers_old_work = FALSE;
  return NULL;
}

/* Spins for a moment on the worker's credit, and gives the time. @now is 0 at the first call. */
G_NO_INLINE static gint64
spin_on_credit (WeftWorker *worker, gint64 now)
{
  gint64 start = now != 0 ? now : weft_now (), end = weft_spin_until (start + SPIN_STEP);

  worker->spin_credit -= MIN (end - start, worker->spin_credit);
  return end;
}

/* Steps 1 to 4, as far as they read no line of a pusher's. */
G_ALWAYS_INLINE static inline WeftOp *
take_near (WeftWorker *worker)
{
  WeftOp *op;

  if (G_UNLIKELY (weft_counter_get (&worker->pool->n_urgent_slots) > 0) &&
      (op = take_urgent (worker)) != NULL)
    return op;
  if (G_UNLIKELY (worker->prefers_old_work) && (op = take_old_work (worker)) != NULL)
    return op;
  if (worker->successor != NULL)
    return g_steal_pointer (&worker->successor);
  if (weft_counter_get (&worker->slot->top_priority) >= 0 &&
      (op = weft_slot_take (worker->slot, 0)) != NULL)
    return op;
  if (G_UNLIKELY (weft_counter_get (&worker->pool->unreleased) != NULL)) {
    take_released (worker, weft_ordered_swap (&worker->pool->unreleased, NULL));
    return g_steal_pointer (&worker->successor);
  }

  /* It has parked a record. To park the next as well would keep the workers from ever getting back
   * to the inbox's order, in which an operation costs them half as much. */
  for (gint64 now = 0; G_UNLIKELY (worker->steals_first);) {
    if ((op = steal (worker, 0)) != NULL)
      return op;
    worker->steals_first = worker->spin_credit > 0;
    now = worker->steals_first ? spin_on_credit (worker, now) : 0;
  }
  return worker->inbox != NULL ? take_submitted (worker) : NULL;
}

/* Steps 4 to 6. What was pushed just before an operation with a negative priority may have reached
 * an inbox since the first look, so then it looks again. */
static WeftOp *
take_far (WeftWorker *worker)
{
  for (WeftOp *op = NULL;; op = NULL) {
    while (op == NULL && (find_inbox (worker) || weft_counter_get (&worker->pool->unreleased)))
      op = take_near (worker);
    if (op != NULL || (op = steal (worker, G_MININT)) == NULL || op->priority >= 0 ||
        !find_inbox (worker))
      return op;
    weft_slot_add (worker->slot, op);
  }
}

/* For a worker that has run out of work: spins in its slot for more. NULL means to leave. A gap of
 * a microsecond is common in a narrow graph, so the worker tells nobody before that has passed. A
 * waiter stays through a gap only if it has been one of several workers. */
G_NO_INLINE static WeftOp *
search (WeftWorker *worker, WeftWait *wait)
{
  WeftPool *pool = worker->pool;
  gboolean is_sharing = worker->shares_short_ops, has_told = FALSE;
  gint64 start = weft_now (), step = is_sharing ? SPIN_STEP : LONE_SPIN_STEP;
  WeftOp *op;

  for (gint64 now = start; (op = take_far (worker)) == NULL; now = weft_spin_until (now + step)) {
    if (now - start > SEARCH_TIME || weft_counter_get (&pool->wants_slots_back) ||
        (wait != NULL && (!is_sharing || weft_wait_may_end (wait))))
      return NULL;
    if (has_told || (is_sharing && now - start <= WEFT_MICROSECOND))
      continue;
    has_told = TRUE;
    weft_runner_flush (worker->runner);
    weft_counter_set (&worker->slot->state, WEFT_SLOT_SEARCHING);
    worker->review_interval = 0; /* the next work may be of another kind */

    /* At most half of the cores search, and none if it would keep a busy worker from its core. */
    guint n_searching = weft_pool_count_slots (pool, WEFT_SLOT_SEARCHING);
    if (MAX (2 * n_searching, weft_pool_count_running (pool)) > pool->engine->n_usable_cores)
      return NULL;
  }
  if (weft_counter_get (&worker->slot->state) != WEFT_SLOT_BUSY)
    weft_counter_set (&worker->slot->state, WEFT_SLOT_BUSY);
  return op;
}

/* The first look of a thread of the pool's own. Until it is over, nobody can tell whether the
 * thread adds to the demand for OpenMP threads. */
G_NO_INLINE static WeftOp *
join (WeftWorker *worker)
{
  weft_ordered_add (&worker->pool->n_joins, 1);
  WeftOp *op = take_near (worker);
  if (op != NULL || (op = take_far (worker)) != NULL)
    weft_counter_set (&worker->slot->state, WEFT_SLOT_BUSY);
  weft_ordered_add (&worker->pool->n_joined, 1);
  return op;
}

G_ALWAYS_INLINE static inline void
run_or_park (WeftWorker *worker, WeftRunner *runner, WeftOp *op)
{
  WeftSlot *slot = worker->slot;

  /* What holds an operation up is often about to end on another core. */
  for (gint64 now = 0; G_UNLIKELY (worker->spin_credit > 0) && !weft_op_is_ready (op);)
    now = spin_on_credit (worker, now);

  /* A worker that only parks has no review, and may be in the way of one that is running the same
   * operations in their order. */
  if (G_UNLIKELY (!weft_op_resolve (op))) {
    worker->steals_first = TRUE;
    weft_counter_add (&slot->n_parked, 1);
    if (weft_counter_get (&slot->n_parked) % PARKED_BETWEEN_CHECKS == 0)
      worker->should_leave =
          weft_throttle_dismisses (worker, weft_pool_count_running (worker->pool), weft_now ());
    return;
  }

  /* The last of a burst may well be the long one that all the others were for. */
  if (G_UNLIKELY (worker->is_sharing_budget) && !worker->shares_short_ops &&
      weft_counter_get (&slot->length) == 0 && worker->inbox != NULL &&
      !weft_inbox_has_seen_more (worker->inbox) &&
      worker->n_since_review + 1 < worker->review_interval)
    weft_worker_choose_team (worker, FALSE);

  weft_counter_add (weft_op_has (op, WEFT_OP_IS_NESTED) ? &slot->n_nested : &slot->n_foreign, 1);
  weft_worker_count_ops (worker, 1);
  weft_runner_run (runner, op);
  if (runner->released.first != NULL || runner->unreleased != NULL)
    take_released (worker, NULL);
}

void
weft_worker_work (WeftWorker *worker, WeftRunner *runner, WeftWait *wait)
{
  WeftPool *pool = worker->pool;

  runner->executor = &worker->executor;
  runner->may_release_in_parts = pool->desc.n_workers > 1; /* with one, priorities are exact */
  worker->runner = runner;
  worker->wait = wait;
  worker->should_leave = FALSE;
  for (gboolean is_joining = wait == NULL;
       G_LIKELY (!(weft_counter_get (&pool->wants_slots_back) | worker->should_leave |
                   worker->is_beyond_limit)) &&
       (wait == NULL || !weft_wait_may_end (wait));
       is_joining = FALSE) {
    WeftOp *op = G_UNLIKELY (is_joining) ? join (worker) : take_near (worker);

    if (G_UNLIKELY (op == NULL) && (op = search (worker, wait)) == NULL)
      break;

    /* A waiter must keep to the order of priorities, so it does not look past an operation. */
    if (wait != NULL && !(weft_wait_needs_work (wait, op) && weft_pool_may_run (pool, op, FALSE))) {
      if (weft_op_resolve (op))
        weft_slot_add (worker->slot, op);
      break;
    }
    run_or_park (worker, runner, op);
  }
  queue_successor (worker);
}

void
weft_worker_init (WeftWorker *worker, WeftPool *pool, gboolean is_own_thread)
{
  gboolean is_urgent = (pool->desc.flags & WEFT_POOL_URGENT_STREAMS) != 0;

  *worker = (WeftWorker){ .pool = pool, .is_own_thread = is_own_thread, .link.data = worker };
  worker->executor = (WeftExecutor){ pool->desc.n_workers, is_urgent, weft_worker_release_slot,
                                     weft_worker_reacquire_slot, look_ahead };
  worker->batch_size = pool->scheduler->policy.peek != NULL ? WEFT_LARGEST_BATCH : 1;
}
