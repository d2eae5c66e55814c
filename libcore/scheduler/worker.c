/* SPDX-License-Identifier: Apache-2.0 */

/* How a thread with a slot finds its next operation. It tries, in this order:
 *
 *   1. an operation with a positive priority, in any queue
 *   2. the successor that its last operation has released, whose input is in this core's cache
 *   3. its own queue
 *   4. the inboxes
 *   5. the other queues, those of near cores first
 *   6. an operation with a negative priority
 *
 * If what it takes from the inboxes is not ready, step 5 comes before 4. Now and then it takes
 * older work out of turn, so that work which feeds itself starves none. */

#include "engine/engine-private.h"
#include "scheduler/scheduler-private.h"
#include "tracker/batch-private.h"

#define PARKED_BETWEEN_CHECKS 64
#define QUEUES_TO_INSPECT 4
#define VICTIMS_TO_COMPARE 64

/* With an order of its own, a policy gets this many operations to choose from. */
#define POLICY_BATCH 256

/* More than one, so that a worker which follows a chain soon knows its next few operations. */
#define LOOK_AHEAD 4

/* About what sleeping and being woken cost. */
#define SEARCH_TIME (25 * WEFT_MICROSECOND)

/* Between two looks for work. A lone worker waits for a pusher, whose cache line each look takes.
 */
#define SPIN_STEP 50
#define LONE_SPIN_STEP WEFT_MICROSECOND

static gboolean look_ahead (WeftExecutor *executor);

void
weft_worker_init (WeftWorker *worker, WeftPool *pool, gboolean is_own_thread)
{
  *worker = (WeftWorker){ .executor = { .n_workers = pool->desc.n_workers,
                                        .wants_urgent_streams =
                                            (pool->desc.flags & WEFT_POOL_URGENT_STREAMS) != 0,
                                        .release_slot = weft_worker_release_slot,
                                        .reacquire_slot = weft_worker_reacquire_slot,
                                        .look_ahead = look_ahead },
                          .pool = pool,
                          .is_own_thread = is_own_thread,
                          .link.data = worker,
                          .n_until_review = 1,
                          .batch_size = 1 };
}

void
weft_worker_open_runner (WeftWorker *worker, WeftRunner *runner)
{
  weft_runner_open (runner, worker->pool->tracker, worker->pool->number);
  runner->executor = &worker->executor;
}

/* Of two released operations, the one that the queue would give first. */
static gboolean
precedes (const WeftOp *a, const WeftOp *b)
{
  return a->priority != b->priority ? a->priority > b->priority : a->node.seq < b->node.seq;
}

/* Keeps the first of what the runner has released as the successor, and queues the rest. */
G_NO_INLINE static void
take_released (WeftWorker *worker, WeftRunner *runner)
{
  WeftPool *pool = worker->pool;
  WeftNodeList others = { 0 };
  WeftOp *first = worker->successor;

  for (WeftNode *node; (node = weft_node_list_pop (&runner->released)) != NULL;) {
    WeftOp *op = weft_op_from_node (node);

    if (G_UNLIKELY (op->pool != pool->number)) {
      pool->tracker->ready (op, pool->tracker->ready_data);
    } else if (op->priority < 0 || G_UNLIKELY (worker->slot->own.queue != NULL) ||
               (first != NULL && precedes (first, op))) {
      weft_node_list_append (&others, node);
    } else {
      if (first != NULL)
        weft_node_list_append (&others, &first->node);
      first = op;
    }
  }
  worker->successor = first;
  weft_slot_add_all_ready (worker->slot, &others);

  if (G_LIKELY (runner->unreleased == NULL))
    return;

  /* Another pool's operations must not wait until a worker of this one has time. */
  if (pool->next == NULL && weft_scheduler_get_newest_pool (pool->scheduler) == pool)
    weft_slot_add_unreleased (worker->slot, g_steal_pointer (&runner->unreleased));
  else
    weft_pool_release_all (pool, g_steal_pointer (&runner->unreleased));
}

static inline gboolean
has_released (const WeftRunner *runner)
{
  return ((guintptr) runner->released.first | (guintptr) runner->unreleased) != 0;
}

static void
queue_successor (WeftWorker *worker)
{
  if (worker->successor != NULL)
    weft_slot_add_ready (worker->slot, g_steal_pointer (&worker->successor));
}

/* Gives the operation of @work, or one that its variable releases, or NULL. */
static inline WeftOp *
get_op (WeftWorker *worker, WeftRunner *runner, WeftWork work)
{
  if (G_LIKELY (work.unreleased == NULL))
    return work.op;
  weft_runner_release_more (runner, work.unreleased);
  take_released (worker, runner);
  return g_steal_pointer (&worker->successor);
}

static WeftOp *
steal_from (WeftWorker *worker, WeftRunner *runner, WeftSlot *victim, gint64 priority)
{
  if (weft_counter_get (&victim->top_priority) < priority)
    return NULL;

  guint n_more = victim != worker->slot && priority == 0 ? worker->batch_size - 1 : 0;
  WeftOp *op = get_op (worker, runner, weft_slot_steal (victim, priority, worker->slot, n_more));

  if (op != NULL && victim != worker->slot && weft_op_has (op, WEFT_OP_IS_NESTED))
    weft_counter_add (&worker->slot->n_foreign, 1);
  return op;
}

static WeftSlot *
get_next_victim (WeftWorker *worker)
{
  if (++worker->next_victim >= worker->pool->desc.n_workers)
    worker->next_victim = 0;
  return &worker->pool->slots[worker->next_victim];
}

/* Tries every queue, its own included. Of the first few that have work it prefers a near one, and
 * then the longest: in a recursion that has the largest piece, so thefts stay rare. */
static WeftOp *
steal (WeftWorker *worker, WeftRunner *runner, gint64 priority)
{
  guint own_domain = weft_counter_get (&worker->slot->cache_domain);
  WeftOp *op = NULL;

  for (guint n_left = worker->pool->desc.n_workers; n_left > 0 && op == NULL;) {
    WeftSlot *best = NULL;
    guint64 best_score = 0;

    for (guint n_near = 0; n_left > 0 && n_near < VICTIMS_TO_COMPARE; n_left--) {
      WeftSlot *victim = get_next_victim (worker);

      if (weft_counter_get (&victim->top_priority) < priority)
        continue;

      guint64 is_near = weft_counter_get (&victim->cache_domain) == own_domain ? 1 : 0;
      guint64 score = is_near << 32 | weft_counter_get (&victim->length);

      n_near += is_near;
      if (score >= best_score) {
        best = victim;
        best_score = score;
      }
    }
    op = best != NULL ? steal_from (worker, runner, best, priority) : NULL;
  }
  return op;
}

/* A worker that has an urgent operation itself compares it with those of one other. */
G_NO_INLINE static WeftOp *
take_urgent (WeftWorker *worker, WeftRunner *runner)
{
  gint64 own = weft_counter_get (&worker->slot->top_priority);

  if (worker->successor != NULL && worker->successor->priority >= MAX (own, 1))
    return g_steal_pointer (&worker->successor);
  queue_successor (worker);
  if (own <= 0) {
    worker->next_victim = weft_counter_get (&worker->pool->last_urgent_slot) - 1;
    return steal (worker, runner, 1);
  }

  WeftOp *op = steal_from (worker, runner, get_next_victim (worker), own + 1);

  return op != NULL ? op : weft_slot_take (worker->slot, 1).op;
}

/* Looking past a record means parking it, which costs more than a better order gains if operations
 * are short. */
G_NO_INLINE static WeftOp *
take_through_policy (WeftWorker *worker, WeftRunner *runner)
{
  WeftNodeList ops = { 0 };

  if (!worker->has_short_ops)
    weft_inbox_take_many (worker->inbox, POLICY_BATCH, &ops);
  else if (weft_inbox_take_ready (worker->inbox, POLICY_BATCH, &ops) == 0)
    return weft_inbox_take (worker->inbox); /* for the caller to spin for, or to park */

  weft_slot_check_and_add (worker->slot, &ops);
  return get_op (worker, runner, weft_slot_take (worker->slot, 0));
}

/* Takes what has been seen of the worker's inbox. */
static inline WeftOp *
take_submitted (WeftWorker *worker, WeftRunner *runner)
{
  WeftInbox *inbox = worker->inbox;
  WeftNodeList ops = { 0 };

  if (G_UNLIKELY (worker->slot->own.queue != NULL))
    return take_through_policy (worker, runner);
  if (G_LIKELY (worker->batch_size == 1))
    return weft_inbox_take (inbox);

  guint n_ops = weft_inbox_take_many (inbox, worker->batch_size, &ops);
  WeftOp *op = weft_op_from_node (weft_node_list_pop (&ops));

  weft_slot_add_unchecked (worker->slot, &ops, n_ops > 0 ? n_ops - 1 : 0);
  return op;
}

/* Makes the next inbox that has records the worker's. */
static gboolean
find_inbox (WeftWorker *worker)
{
  WeftInbox *newest = weft_pool_get_newest_inbox (worker->pool);
  WeftInbox *last = worker->inbox != NULL ? worker->inbox : newest;

  for (WeftInbox *inbox = last; inbox != NULL;) {
    inbox = inbox->next != NULL ? inbox->next : newest;
    if (weft_inbox_refresh (inbox)) {
      worker->inbox = inbox;
      return TRUE;
    }
    if (inbox == last)
      break;
  }
  return FALSE;
}

static gboolean
look_ahead (WeftExecutor *executor)
{
  WeftWorker *worker = (WeftWorker *) executor;
  WeftPool *pool = worker->pool;
  WeftNodeList ops = { 0 };

  if (weft_counter_get (&pool->n_urgent_slots) > 0 || weft_counter_get (&pool->wants_slots_back) ||
      worker->is_beyond_limit || worker->slot->own.queue != NULL)
    return FALSE;

  weft_slot_check_all (worker->slot);
  if (find_inbox (worker) && weft_inbox_take_many (worker->inbox, LOOK_AHEAD, &ops) > 0)
    weft_slot_check_and_add (worker->slot, &ops);
  return TRUE;
}

/* A queue whose holder is in a long operation, or that has none, would otherwise wait for an idle
 * worker. Gives NULL, and stops preferring old work, if the worker's own is the oldest. */
G_NO_INLINE static WeftOp *
take_old_work (WeftWorker *worker, WeftRunner *runner)
{
  WeftSlot *slot = worker->slot;
  guint64 own_seq = WEFT_NEVER;

  if (worker->successor != NULL && worker->successor->priority > 0)
    return NULL;
  if (worker->successor != NULL)
    own_seq = worker->successor->node.seq;
  else if (weft_counter_get (&slot->top_priority) >= 0)
    own_seq = weft_slot_peek_seq (slot);

  guint64 inbox_seq = WEFT_NEVER;

  /* To compare it with other queues only, an estimate will do, and takes no lock. */
  if (find_inbox (worker))
    inbox_seq = own_seq != WEFT_NEVER ? weft_inbox_peek_seq (worker->inbox, own_seq)
                                      : weft_counter_get (&worker->inbox->last_taken_seq) + 1;

  for (guint i = 0; i < MIN (worker->pool->desc.n_workers, QUEUES_TO_INSPECT); i++) {
    WeftSlot *victim = get_next_victim (worker);

    if ((victim == slot && worker->successor == NULL) ||
        weft_counter_get (&victim->top_priority) < 0)
      continue;
    if (!weft_counter_get (&victim->is_neglected)) {
      weft_counter_set (&victim->is_neglected, TRUE);
    } else if (weft_slot_peek_seq (victim) < MIN (own_seq, inbox_seq)) {
      queue_successor (worker);

      WeftOp *op = steal_from (worker, runner, victim, 0);

      weft_counter_set (&victim->is_neglected, TRUE);
      return op;
    }
  }
  if (own_seq != WEFT_NEVER && inbox_seq < own_seq) {
    queue_successor (worker);
    return take_submitted (worker, runner);
  }
  worker->prefers_old_work = FALSE;
  return NULL;
}

gboolean
weft_worker_take_older (WeftWorker *worker, WeftRunner *runner, guint64 seq)
{
  WeftSlot *oldest = NULL;

  WEFT_FOR_EACH_SLOT (slot, worker->pool) {
    guint64 first = weft_counter_get (&slot->top_priority) >= 0 ? weft_slot_peek_seq (slot) : seq;

    if (first < seq) {
      seq = first;
      oldest = slot;
    }
  }
  if (oldest != NULL)
    worker->successor = get_op (worker, runner, weft_slot_take (oldest, 0));
  return oldest != NULL;
}

/* After it has parked a record. To park the next as well would keep the workers from ever getting
 * back to the inbox's order, in which an operation costs them half as much. */
G_NO_INLINE static WeftOp *
steal_released (WeftWorker *worker, WeftRunner *runner)
{
  WeftOp *op = steal (worker, runner, 0);

  if (op != NULL || worker->spin_credit == 0)
    return op;

  gint64 now = weft_now (), deadline = now + worker->spin_credit;

  for (; op == NULL && now < deadline; op = steal (worker, runner, 0))
    now = weft_spin_until (now + SPIN_STEP);
  worker->spin_credit = MAX (deadline - now, 0);
  return op;
}

/* Steps 1 to 4, as far as they read no line of a pusher's. */
G_ALWAYS_INLINE static inline WeftOp *
take_near (WeftWorker *worker, WeftRunner *runner)
{
  WeftOp *op;

  if (G_UNLIKELY (weft_counter_get (&worker->pool->n_urgent_slots) > 0) &&
      (op = take_urgent (worker, runner)) != NULL)
    return op;
  if (G_UNLIKELY (worker->prefers_old_work) && (op = take_old_work (worker, runner)) != NULL)
    return op;
  if (worker->successor != NULL)
    return g_steal_pointer (&worker->successor);
  if (weft_counter_get (&worker->slot->top_priority) >= 0 &&
      (op = get_op (worker, runner, weft_slot_take (worker->slot, 0))) != NULL)
    return op;
  if (G_UNLIKELY (worker->steals_first) && (op = steal_released (worker, runner)) != NULL)
    return op;
  worker->steals_first = FALSE;
  return worker->inbox != NULL ? take_submitted (worker, runner) : NULL;
}

static gboolean
has_queued_op (WeftPool *pool)
{
  WEFT_FOR_EACH_SLOT (slot, pool) {
    if (weft_counter_get (&slot->length) > 0)
      return TRUE;
  }
  return FALSE;
}

/* All the steps. */
static WeftOp *
take_any (WeftWorker *worker, WeftRunner *runner)
{
  for (;;) {
    WeftOp *op = NULL;

    while (op == NULL && find_inbox (worker))
      op = take_near (worker, runner);
    if (op == NULL)
      op = steal (worker, runner, 0);
    if (op != NULL || !has_queued_op (worker->pool))
      return op;
    if ((op = steal_from (worker, runner, worker->slot, G_MININT)) == NULL)
      op = steal (worker, runner, G_MININT);

    /* What was pushed just before it may have reached an inbox since the look above. */
    if (op == NULL || op->priority >= 0 || !find_inbox (worker))
      return op;
    weft_slot_add_ready (worker->slot, op);
  }
}

/* At most half of the cores search, and none if it would keep a busy worker from its core. */
static gboolean
may_go_on_searching (WeftPool *pool)
{
  guint n_cores = pool->tracker->engine->n_usable_cores;
  guint n_searching = weft_pool_count_slots (pool, WEFT_SLOT_SEARCHING);

  return 2 * n_searching <= n_cores &&
         n_searching + weft_pool_count_slots (pool, WEFT_SLOT_BUSY) <= n_cores;
}

/* For a worker that has run out of work: spins in its slot for more. NULL means to leave. A gap of
 * a microsecond is common in a narrow graph, so the worker tells nobody before that has passed. */
G_NO_INLINE static WeftOp *
search (WeftWorker *worker, WeftRunner *runner, WeftWait *wait)
{
  WeftPool *pool = worker->pool;
  gint64 start = weft_now (), step = worker->shares_short_ops ? SPIN_STEP : LONE_SPIN_STEP;
  gboolean is_announced = FALSE;
  WeftOp *op;

  for (gint64 now = start; (op = take_any (worker, runner)) == NULL;
       now = weft_spin_until (now + step)) {
    if (now - start > SEARCH_TIME || weft_counter_get (&pool->wants_slots_back) ||
        (wait != NULL && weft_wait_may_end (wait)))
      break;
    if (wait == NULL && weft_counter_get (&pool->has_quick_waiter)) {
      weft_counter_set (&pool->has_quick_waiter, FALSE);
      break;
    }
    if (!is_announced && (now - start > WEFT_MICROSECOND || !worker->shares_short_ops)) {
      is_announced = TRUE;
      weft_runner_flush (runner);
      weft_counter_set (&worker->slot->state, WEFT_SLOT_SEARCHING);
      if (!may_go_on_searching (pool))
        break;
    }
  }
  if (op != NULL && weft_counter_get (&worker->slot->state) != WEFT_SLOT_BUSY)
    weft_counter_set (&worker->slot->state, WEFT_SLOT_BUSY);
  if (is_announced) {
    /* The next work may be of another kind. */
    worker->review_interval -= worker->n_until_review - 1;
    worker->n_until_review = 1;
    worker->was_idle = TRUE;
  }
  return op;
}

/* What holds an operation up is often about to end on another core. */
G_NO_INLINE static void
spin_for_tickets (WeftWorker *worker, const WeftOp *op)
{
  gint64 now = weft_now (), deadline = now + worker->spin_credit;

  while (!weft_op_is_ready (op) && now < deadline)
    now = weft_spin_until (now + 1);
  worker->spin_credit = MAX (deadline - now, 0);
}

/* A worker that only parks has no review, and may be in the way of one that is running the same
 * operations in their order. */
static inline void
note_parked (WeftWorker *worker)
{
  worker->steals_first = TRUE;
  weft_counter_add (&worker->slot->n_parked, 1);
  if (weft_counter_get (&worker->slot->n_parked) % PARKED_BETWEEN_CHECKS == 0) {
    guint n_busy = weft_pool_count_slots (worker->pool, WEFT_SLOT_BUSY);

    worker->should_leave = weft_throttle_dismisses (worker, n_busy, weft_now ());
  }
}

/* The last of a burst may well be the long one that all the others were for. */
static inline gboolean
may_be_alone_now (const WeftWorker *worker)
{
  return worker->is_sharing_budget && weft_counter_get (&worker->slot->length) == 0 &&
         worker->inbox != NULL && !weft_inbox_has_seen_more (worker->inbox);
}

/* A waiter must keep to the order of priorities, so it does not look past an operation. */
static gboolean
give_back_unless_needed (WeftWorker *worker, const WeftWait *wait, WeftOp *op)
{
  if (weft_wait_needs_work (wait, op) && weft_pool_may_run (worker->pool, op, FALSE))
    return FALSE;
  if (weft_op_resolve (op))
    weft_slot_add_ready (worker->slot, op);
  return TRUE;
}

G_ALWAYS_INLINE static inline void
run_or_park (WeftWorker *worker, WeftRunner *runner, WeftOp *op)
{
  if (G_UNLIKELY (worker->spin_credit > 0) && !weft_op_is_ready (op))
    spin_for_tickets (worker, op);
  if (G_UNLIKELY (!weft_op_resolve (op))) {
    note_parked (worker);
    return;
  }

  if (weft_op_has (op, WEFT_OP_IS_NESTED))
    weft_counter_add (&worker->slot->n_nested, 1);
  else
    weft_counter_add (&worker->slot->n_foreign, 1);
  weft_worker_count_op (worker);
  weft_runner_run (runner, op);
  if (has_released (runner))
    take_released (worker, runner);
}

/* The first look of a thread of the pool's own. Until it is over, nobody can tell whether the
 * thread adds to the demand for OpenMP threads: see pool-team.c. */
static WeftOp *
join (WeftWorker *worker, WeftRunner *runner)
{
  WeftPool *pool = worker->pool;

  atomic_fetch_add_explicit (&pool->n_joins, 1, memory_order_seq_cst);
  WeftOp *op = take_near (worker, runner);
  if (op == NULL)
    op = take_any (worker, runner);
  if (op != NULL)
    weft_counter_set (&worker->slot->state, WEFT_SLOT_BUSY);
  atomic_fetch_add_explicit (&pool->n_joined, 1, memory_order_seq_cst);
  return op;
}

G_ALWAYS_INLINE static inline void
work (WeftWorker *worker, WeftRunner *runner, WeftWait *wait)
{
  WeftPool *pool = worker->pool;

  while (G_LIKELY (!(weft_counter_get (&pool->wants_slots_back) | worker->should_leave |
                     worker->is_beyond_limit)) &&
         (wait == NULL || !weft_wait_may_end (wait))) {
    WeftOp *op = take_near (worker, runner);

    if (op == NULL && wait != NULL)
      op = take_any (worker, runner);
    if (G_UNLIKELY (op == NULL)) {
      /* A waiter that has been one of several workers stays one through a short gap. */
      if ((wait != NULL && !worker->shares_short_ops) ||
          (op = search (worker, runner, wait)) == NULL)
        break;
    } else if (G_UNLIKELY (may_be_alone_now (worker)) && !worker->shares_short_ops &&
               worker->n_until_review > 1) {
      weft_worker_set_team (worker);
    }
    if (wait != NULL && give_back_unless_needed (worker, wait, op))
      break;

    run_or_park (worker, runner, op);
  }
  queue_successor (worker);
}

void
weft_worker_work (WeftWorker *worker, WeftRunner *runner, WeftWait *wait)
{
  /* With one worker, priorities are exact. */
  runner->may_release_in_parts = worker->pool->desc.n_workers > 1;
  worker->should_leave = FALSE;
  worker->wait = wait;
  worker->throttle.n_checks = 0;
  if (wait != NULL) {
    work (worker, runner, wait);
    return;
  }

  WeftOp *first = join (worker, runner);

  if (first != NULL || (first = search (worker, runner, NULL)) != NULL) {
    run_or_park (worker, runner, first);
    work (worker, runner, NULL);
  }
}
