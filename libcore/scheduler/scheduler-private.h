/* SPDX-License-Identifier: Apache-2.0 */

/* The scheduler layer: the threads that run operations, for every engine that is defined by a
 * WeftPolicy. The tracker says when an operation is ready, and the policy says in which pool it
 * runs. Pools are made at their first use and freed with the engine, so their list needs no lock.
 *
 *   scheduler*  the engine's vtable, and the life of its pools
 *   slot*       the right to run one operation at a time, and a queue of ready operations
 *   inbox*      the operations that one thread has pushed for one pool
 *   pool*       a pool's slots and threads, and its waiters
 *   worker*     how a thread with a slot finds its next operation
 *   throttle.c  whether one more worker would help
 *
 * Locks are taken in this order: control_mutex, pools_mutex, a pool's lock, the locks of the
 * tracker's pushers, and the lock of one slot or one inbox. No thread holds the locks of two pools,
 * or runs an operation with a pool's lock. A fork takes none of the scheduler's locks: the child
 * initialises the mutexes again, and makes new pools. */

#pragma once

#include "gpu/gpu-private.h"
#include "scheduler/worker-private.h"

typedef struct WeftScheduler {
  WeftTracker *tracker; /* first, for WEFT_TRACKER_SLOTS */
  WeftEngine *engine;
  WeftPolicy policy;
  WeftGpus gpus;

  /* That of the operations on cpu(0) with no property, once it is in use. It stays NULL unless the
   * policy places by context. */
  _Atomic (WeftPool *) usual_pool;

  pthread_mutex_t control_mutex; /* held through a stop, a start or a shutdown */
  pthread_mutex_t pools_mutex;   /* to add a pool, start its first worker, or change the state */
  _Atomic (WeftSchedulerState) state;
  WeftPool *inherited_pools;        /* those from before a fork */
  _Atomic (WeftPool *) newest_pool; /* the others follow from its next */
  _Atomic (WeftPool *) pools[WEFT_MAX_POOLS];
} WeftScheduler;

/* The vtable of every engine whose module offers a WeftPolicy, and some of its slots. */
extern const WeftEngineVTable weft_scheduler_vtable;
gboolean weft_scheduler_push (gpointer data, const WeftOpDesc *desc, GError **error);
gboolean weft_scheduler_stop (gpointer data, GError **error);
gboolean weft_scheduler_start (gpointer data, GError **error);
gboolean weft_scheduler_shut_down (gpointer data, GError **error);
gboolean weft_scheduler_fork (gpointer data, WeftForkStep step);
void weft_scheduler_halt (gpointer data);

/* Makes the pool if it does not exist yet. It starts no thread. */
WeftPool *weft_scheduler_get_pool (WeftScheduler *self, guint number, GError **error);

/* Starts the first worker of @pool, unless the engine is stopped. Call it before the pool gets its
 * first operation, while the push can still report a failure. */
gboolean weft_scheduler_use_pool (WeftScheduler *self, WeftPool *pool, GError **error);

/* Whether the engine's self is a WeftScheduler, with no other vtable in front of it. */
static inline gboolean
weft_engine_has_scheduler (const WeftEngine *engine)
{
  return engine->vtable.wait_all == weft_scheduler_vtable.wait_all;
}

/* Gives NULL if there is none yet. */
static inline WeftPool *
weft_scheduler_look_up_pool (WeftScheduler *self, guint number)
{
  return number < WEFT_MAX_POOLS ? weft_ordered_get (&self->pools[number]) : NULL;
}
