/* SPDX-License-Identifier: Apache-2.0 */

/* A pool's slots and inboxes. */

#include "scheduler/scheduler-private.h"

#include <stdlib.h>

/* The policy's queues lie behind the slots. */
static void
reset_slots (WeftPool *pool)
{
  char *queues = (char *) (pool->slots + pool->desc.n_workers);
  gsize size = pool->scheduler->policy.queue_size;

  memset (queues, 0, pool->desc.n_workers * size);
  for (guint i = 0; i < pool->desc.n_workers; i++)
    pool->slots[i] = (WeftSlot){ .top_priority = G_MININT64,
                                 .first_seq = WEFT_NEVER,
                                 .policy_queue = size > 0 ? queues + i * size : NULL,
                                 .cpu = -1,
                                 .pool = pool,
                                 .index = (guint16) i,
                                 .id = pool->number * WEFT_MAX_POOL_WORKERS + i };
  weft_pool_attend (pool);
}

WeftPool *
weft_pool_new (WeftScheduler *scheduler, guint number, GError **error)
{
  const char *engine_name = scheduler->engine->module->name;
  const WeftThreadTraits *traits = &scheduler->engine->thread_traits;
  gsize slot_size = sizeof (WeftSlot) + scheduler->policy.queue_size;
  WeftPoolDesc desc = { .cpus = traits->has_cpus ? traits->cpus : NULL,
                        .cpus_size = traits->has_cpus ? sizeof traits->cpus : 0 };
  WeftPool *pool = NULL;

  if (number >= WEFT_MAX_POOLS)
    weft_fail_argument (error, "%s chose pool %u, and the last is %d", engine_name, number,
                        WEFT_MAX_POOLS - 1);
  else if (!scheduler->policy.describe_pool (number, scheduler->engine->settings, &desc, error))
    return NULL;
  else if (desc.n_workers < 1 || desc.n_workers > WEFT_MAX_POOL_WORKERS)
    weft_fail_argument (error, "%s asked for %u workers in a pool, and 1 to %d are allowed",
                        engine_name, desc.n_workers, WEFT_MAX_POOL_WORKERS);
  else if ((pool = weft_try_alloc_lines (sizeof *pool + desc.n_workers * slot_size)) == NULL)
    weft_fail_memory (error, "a pool");
  if (pool == NULL)
    return NULL;

  desc.name[sizeof desc.name - 1] = '\0';
  if (desc.name[0] == '\0')
    g_snprintf (desc.name, sizeof desc.name, "weft-%u", number);
  pool->engine = scheduler->engine;
  pool->tracker = scheduler->tracker;
  pool->scheduler = scheduler;
  pool->desc = desc;
  pool->number = number;
  pool->slots = (WeftSlot *) (pool + 1);
  reset_slots (pool);
  return pool;
}

void
weft_pool_free_list (WeftPool *first)
{
  for (WeftPool *pool; (pool = first) != NULL; free (pool)) {
    for (WeftInbox *inbox; (inbox = pool->inboxes_to_free) != NULL; free (inbox))
      pool->inboxes_to_free = inbox->next;
    first = pool->next;
  }
}

void
weft_pool_reset_after_fork (WeftPool *pool)
{
  memset (&pool->is_armed, 0, sizeof *pool - offsetof (WeftPool, is_armed));
  pool->number = WEFT_INHERITED_POOL;
  weft_counter_set (&pool->newest_inbox, NULL);
  reset_slots (pool);
}

WeftSchedulerState
weft_pool_get_state (const WeftPool *pool)
{
  return pool->number != WEFT_INHERITED_POOL ? weft_ordered_get (&pool->scheduler->state)
                                             : WEFT_SCHEDULER_STOPPED;
}

WeftSlot *
weft_pool_get_slot_for (WeftPool *pool, const WeftWorker *worker)
{
  if (worker != NULL && worker->pool == pool)
    return worker->slot;
  return &pool->slots[weft_get_thread_index () % pool->desc.n_workers];
}

guint
weft_pool_count_slots (WeftPool *pool, WeftSlotState state)
{
  guint n_slots = 0;

  WEFT_FOR_EACH_SLOT (slot, pool)
    n_slots += weft_ordered_get (&slot->state) == state ? 1 : 0;
  return n_slots;
}

guint
weft_pool_count_running (WeftPool *pool)
{
  return pool->desc.n_workers - weft_pool_count_slots (pool, WEFT_SLOT_FREE) +
         weft_ordered_get (&pool->n_beyond_limit);
}

gboolean
weft_pool_has_work (WeftPool *pool)
{
  WEFT_FOR_EACH_INBOX (inbox, pool) {
    if (weft_inbox_has_seen_more (inbox) || weft_inbox_count (inbox) > 0)
      return TRUE;
  }
  WEFT_FOR_EACH_SLOT (slot, pool) {
    if (weft_counter_get (&slot->length) > 0)
      return TRUE;
  }
  return weft_ordered_get (&pool->unreleased) != NULL;
}

WeftPoolSample
weft_pool_sample (WeftPool *pool)
{
  WeftPoolSample sample = { .time = weft_now (),
                            .backlog = weft_counter_get (&pool->unreleased) != NULL ? 1 : 0 };

  WEFT_FOR_EACH_SLOT (slot, pool) {
    WeftSlotState state = weft_counter_get (&slot->state);

    sample.n_workers += state != WEFT_SLOT_FREE ? 1 : 0;
    sample.n_searching += state == WEFT_SLOT_SEARCHING ? 1 : 0;
    sample.backlog += weft_counter_get (&slot->length);
    sample.wants_holders |= weft_counter_get (&slot->wants_holder);
    sample.n_foreign += weft_counter_get (&slot->n_foreign);
    sample.n_nested += weft_counter_get (&slot->n_nested);
    sample.n_parked += weft_counter_get (&slot->n_parked);
  }
  WEFT_FOR_EACH_INBOX (inbox, pool) {
    sample.backlog += weft_inbox_count (inbox);
    sample.n_pushed += weft_counter_get (&inbox->queue.arena.n_written);
  }
  return sample;
}

void
weft_pool_resolve_all (WeftPool *pool, WeftSlot *slot)
{
  if (weft_counter_get (&pool->unreleased) != NULL)
    weft_tracker_release_rest (pool->tracker, weft_ordered_swap (&pool->unreleased, NULL));
  WEFT_FOR_EACH_INBOX (inbox, pool) {
    /* What comes later is not waited for, and may never stop coming. */
    for (guint64 n_left = weft_inbox_count (inbox); n_left > 0 && weft_inbox_refresh (inbox);)
      n_left -= weft_inbox_resolve (inbox, (guint) MIN (n_left, WEFT_LARGEST_BATCH), FALSE, slot);
  }
}
