/* SPDX-License-Identifier: Apache-2.0 */

/* A pool's slots and inboxes. */

#include "engine/engine-private.h"
#include "scheduler/scheduler-private.h"
#include "tracker/batch-private.h"

#include <stdlib.h>

/* So that a long backlog does not keep the inbox's lock from the workers. */
#define RECORDS_AT_ONCE 256

static gsize
get_own_queue_size (const WeftPool *pool)
{
  return (pool->policy->queue_size + WEFT_CACHE_LINE - 1) / WEFT_CACHE_LINE * WEFT_CACHE_LINE;
}

/* The policy's queues lie behind the slots. */
static gsize
get_slots_size (const WeftPool *pool)
{
  return pool->desc.n_workers * (sizeof (WeftSlot) + get_own_queue_size (pool));
}

static void
reset_slots (WeftPool *pool)
{
  char *own_queues = (char *) (pool->slots + pool->desc.n_workers);

  memset (pool->slots, 0, get_slots_size (pool));
  WEFT_FOR_EACH_SLOT (slot, pool) {
    slot->pool = pool;
    slot->index = (guint16) (slot - pool->slots);
    slot->id = weft_slot_make_id (pool->number, slot->index);
    if (pool->policy->peek != NULL)
      slot->own.queue = own_queues + slot->index * get_own_queue_size (pool);
    atomic_init (&slot->cpu, -1);
    atomic_init (&slot->top_priority, WEFT_NO_PRIORITY);
  }
  weft_counter_set (&pool->is_paused, TRUE);
  weft_counter_set (&pool->wants_slots_back, TRUE);
  weft_counter_set (&pool->must_hear_of_free_slots, TRUE);
  pool->is_stopped = TRUE;
}

WeftPool *
weft_pool_new (WeftScheduler *scheduler, guint number, const WeftPoolDesc *desc)
{
  WeftPool *pool = weft_try_alloc_lines (sizeof *pool);

  if (pool == NULL)
    return NULL;
  pool->tracker = scheduler->tracker;
  pool->scheduler = scheduler;
  pool->policy = &scheduler->policy;
  pool->n_budget_changes = &scheduler->engine->openmp.n_changes;
  pool->desc = *desc;
  pool->number = number;
  pool->slots = weft_try_alloc_lines (get_slots_size (pool));
  if (pool->slots == NULL) {
    free (pool);
    return NULL;
  }
  reset_slots (pool);
  return pool;
}

static void
free_inboxes (WeftInbox *first)
{
  for (WeftInbox *inbox = first, *next; inbox != NULL; inbox = next) {
    next = inbox->next;
    free (inbox);
  }
}

void
weft_pool_free (WeftPool *pool)
{
  free_inboxes (weft_pool_get_newest_inbox (pool));
  free_inboxes (pool->inherited_inboxes);
  free (pool->slots);
  free (pool);
}

void
weft_pool_reset_after_fork (WeftPool *pool)
{
  memset (&pool->is_armed, 0, sizeof *pool - offsetof (WeftPool, is_armed));
  pool->number = WEFT_INHERITED_POOL;
  pool->inherited_inboxes =
      atomic_exchange_explicit (&pool->newest_inbox, NULL, memory_order_relaxed);
  reset_slots (pool);
}

WeftInbox *
weft_pool_get_inbox (WeftPool *pool)
{
  _Atomic (WeftInbox *) *own = &pool->inboxes[weft_get_thread_index ()];
  WeftInbox *inbox = atomic_load_explicit (own, memory_order_acquire);

  if (inbox != NULL || (inbox = weft_inbox_new (pool)) == NULL)
    return inbox;

  /* Under the lock: a thread that arms the pool either finds the inbox, or is seen by its push. */
  weft_pool_lock (pool);
  inbox->next = weft_counter_get (&pool->newest_inbox);
  atomic_store_explicit (&pool->newest_inbox, inbox, memory_order_release);
  atomic_store_explicit (own, inbox, memory_order_release);
  weft_pool_unlock (pool);
  return inbox;
}

WeftSlot *
weft_pool_get_home_slot (WeftPool *pool)
{
  return &pool->slots[weft_get_thread_index () % pool->desc.n_workers];
}

/* Freeing a slot and the looks for a free one are sequentially consistent, as is the flag that asks
 * to hear of it. So the pool finds the slot, or the thread that frees it finds the flag. */
static gboolean
is_free (WeftSlot *slot)
{
  return atomic_load_explicit (&slot->state, memory_order_seq_cst) == WEFT_SLOT_FREE;
}

WeftSlot *
weft_pool_claim_slot (WeftPool *pool, WeftSlotState state)
{
  WeftSlot *home = weft_pool_get_home_slot (pool), *slot = home;

  do {
    WeftSlotState expected = WEFT_SLOT_FREE;

    if (is_free (slot) &&
        atomic_compare_exchange_strong_explicit (&slot->state, &expected, state,
                                                 memory_order_seq_cst, memory_order_seq_cst))
      return slot;
    slot = slot->index + 1U < pool->desc.n_workers ? slot + 1 : pool->slots;
  } while (slot != home);
  return NULL;
}

void
weft_pool_free_slot (WeftSlot *slot)
{
  atomic_store_explicit (&slot->state, WEFT_SLOT_FREE, memory_order_seq_cst);
  if (atomic_load_explicit (&slot->pool->must_hear_of_free_slots, memory_order_seq_cst))
    weft_pool_attend (slot->pool);
}

gboolean
weft_pool_has_free_slot (WeftPool *pool)
{
  WEFT_FOR_EACH_SLOT (slot, pool) {
    if (is_free (slot))
      return TRUE;
  }
  return FALSE;
}

guint
weft_pool_count_slots (WeftPool *pool, WeftSlotState state)
{
  guint n_slots = 0;

  WEFT_FOR_EACH_SLOT (slot, pool)
    n_slots += atomic_load_explicit (&slot->state, memory_order_seq_cst) == state ? 1 : 0;
  return n_slots;
}

gboolean
weft_pool_has_work (WeftPool *pool)
{
  for (WeftInbox *inbox = weft_pool_get_newest_inbox (pool); inbox != NULL; inbox = inbox->next) {
    if (weft_inbox_has_seen_more (inbox) || weft_inbox_count (inbox) > 0)
      return TRUE;
  }
  WEFT_FOR_EACH_SLOT (slot, pool) {
    if (weft_counter_get (&slot->length) > 0)
      return TRUE;
  }
  return FALSE;
}

WeftPoolSample
weft_pool_sample (WeftPool *pool)
{
  WeftPoolSample sample = { .time = weft_now () };

  WEFT_FOR_EACH_SLOT (slot, pool) {
    WeftSlotState state = weft_counter_get (&slot->state);

    sample.n_busy += state == WEFT_SLOT_BUSY || state == WEFT_SLOT_JOINING ? 1 : 0;
    sample.n_searching += state == WEFT_SLOT_SEARCHING ? 1 : 0;
    sample.backlog += weft_counter_get (&slot->length);
    sample.wants_holders |= weft_counter_get (&slot->wants_holder);
    sample.n_foreign += weft_counter_get (&slot->n_foreign);
    sample.n_nested += weft_counter_get (&slot->n_nested);
    sample.n_parked += weft_counter_get (&slot->n_parked);
  }
  for (WeftInbox *inbox = weft_pool_get_newest_inbox (pool); inbox != NULL; inbox = inbox->next) {
    sample.backlog += weft_inbox_count (inbox);
    sample.n_pushed += weft_counter_get (&inbox->queue.arena.n_written);
  }
  return sample;
}

void
weft_pool_check_all (WeftPool *pool, WeftSlot *slot)
{
  for (WeftInbox *inbox = weft_pool_get_newest_inbox (pool); inbox != NULL; inbox = inbox->next) {
    /* What comes later is not waited for, and may never stop coming. */
    for (guint64 n_left = weft_inbox_count (inbox); n_left > 0 && weft_inbox_refresh (inbox);) {
      WeftNodeList ops = { 0 };

      n_left -= weft_inbox_take_many (inbox, (guint) MIN (n_left, RECORDS_AT_ONCE), &ops);
      weft_slot_check_and_add (slot, &ops);
    }
  }
  WEFT_FOR_EACH_SLOT (each, pool)
    weft_slot_check_all (each);
  weft_tracker_expand_batches (pool->tracker);
}

void
weft_pool_release_all (WeftPool *pool, WeftTrackedVar *var)
{
  WeftRunner runner;

  weft_runner_open (&runner, pool->tracker, WEFT_NO_POOL);
  weft_runner_release_more (&runner, var);
  weft_runner_close (&runner);
}
