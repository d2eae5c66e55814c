/* SPDX-License-Identifier: Apache-2.0 */

/* A variable as the tracker sees it: two counters in place of a graph.
 *
 * Pushes count the accesses, and hand each a ticket: for a write the number of all accesses before
 * it, for a read the number up to the last write. Ends count too, and an access may begin when the
 * ends reach its ticket. The two counts lie in two structs, pages apart: on neighbouring cache
 * lines, prefetching would still make pushers and workers take lines from each other.
 *
 * Whoever must wait parks a node on the variable, and lowers wake_at to its ticket. Only an end
 * that reaches wake_at takes the lock.
 *
 * An end reads wake_at after it has counted itself, when the variable may be gone. So the memory of
 * a variable is reused only for another of the same tracker, and the counts go on from where they
 * were. The late reader then at worst does an end's work for the new variable. A slab of variables
 * is freed only after a scan has shown that it has no such reader. */

#pragma once

#include "base/queue-private.h"
#include "base/sync-private.h"
#include "engine/var-private.h"

#include <weft/weft-tracker.h>

/* See marks-private.h. */
typedef guint64 WeftMarks;

#define WEFT_NO_MARKS 0

/* The pushers' side, which is what the program holds. The counts change under its owner's lock. */
typedef struct WeftVarHandle {
  WEFT_OWN_LINE union {
    WeftVar head;
    struct {
      char used_by_head[WEFT_VAR_USED_SIZE];
      atomic_uint n_pins; /* one until it is deleted and idle, and one for each wait */
    };
  };
  _Atomic (struct WeftPusher *) pusher; /* its owner: see pusher-private.h */
  guint64 n_pushed;
  guint64 n_writes; /* since it was made, which is the version that it is going to have */
  _Atomic (guint64) read_ticket;
  union {
    guint64 last_seq; /* of the last operation to name it, to drop a second mention */
    struct WeftVarHandle *next_free;
  };
  guint64 scan_mark; /* for whoever holds weft_scan_lock() */
} WeftVarHandle;

/* The workers' side. */
typedef struct {
  WEFT_OWN_LINE _Atomic (guint64) n_ended;
  _Atomic (guint64) wake_at; /* changes under the lock */
  _Atomic (guint64) version;
  _Atomic (WeftMarks) marks; /* changes under the lock of the failures */
  WeftQueue parked;          /* by ticket, under the lock */

  /* Helps a wait to find the write whose turn has come. With a ready_queue it is that WeftOp, which
   * is in that queue of the scheduler and under its lock. With the low bit set it is the variable
   * that holds the write up: see wait-chain-private.h. Two fields would not fit in the cache line.
   */
  atomic_uintptr_t producer_hint;
  _Atomic (guint32) ready_queue;
  guint16 index; /* in its slab */
  WeftSpinLock lock;
  _Bool is_deletion_deferred; /* deleted, and not idle yet; under the lock */
} WeftTrackedVar;

G_STATIC_ASSERT (sizeof (WeftVarHandle) == WEFT_CACHE_LINE &&
                 sizeof (WeftTrackedVar) == WEFT_CACHE_LINE);

#define WEFT_VARS_PER_SLAB 256

/* From one side to the other. The extra line keeps the two out of the same set of a cache. */
#define WEFT_VAR_DISTANCE ((gsize) (WEFT_VARS_PER_SLAB + 1) * WEFT_CACHE_LINE)

/* The four structs below hold what few variables need. Each is allocated at its first use, in an
 * array beside the variable's slab. */

/* For GPU operations. It changes under the variable's lock. An access is in flight from when its
 * work is on a stream until that has finished. */
typedef struct {
  /* Operations that may start when the ends and the accesses in flight together reach their
   * tickets. */
  WeftQueue parked;
  guint n_in_flight;
  /* The last write in flight, and the reads since. An older access's link has NULL as its data. */
  GList *write;
  GQueue reads;
} WeftVarDeviceState;

/* For a variable that is named or traced. */
typedef struct {
  _Atomic (guint64) number; /* 0 until it is asked for */
  _Atomic (char *) name;    /* changes, and may be read through, only under the variable's lock */
} WeftLabel;

/* For commuting writes: see commute-private.h. */
typedef struct {
  /* The latest group, under the lock of the variable's owner. */
  struct {
    guint64 ticket;
    guint64 open_at; /* while the variable's n_pushed is this, a commuting write joins the group */
  } group;

  /* Under the variable's lock. */
  struct {
    _Bool is_taken;
    _Bool has_holder_slept; /* in a wait, since it took the token */
    guint n_keepers;        /* those of `waiting` that keep other tokens */
    WeftNodeList waiting;
  } token;

  /* The marks that the variable had before the group with this ticket. Once a member has changed
   * the variable's marks, the other members go by these. Only a write changes them, under the
   * mutex of the failures. */
  struct {
    gboolean is_saved;
    guint64 ticket;
    WeftMarks marks;
  } before;
} WeftCommuteState;

/* For leases, under the lock of the variable's owner: see lease.c. */
typedef struct {
  GQueue pending;    /* the WeftPendingLeases, in push order */
  WeftOp *withdrawn; /* the latest withdrawn lease that has not ended, or NULL */
} WeftLeaseState;

static inline WeftTrackedVar *
weft_var_get_tracked (WeftVar *var)
{
  return (WeftTrackedVar *) ((char *) var + WEFT_VAR_DISTANCE);
}

static inline WeftVarHandle *
weft_tracked_var_get_handle (WeftTrackedVar *var)
{
  return (WeftVarHandle *) ((char *) var - WEFT_VAR_DISTANCE);
}

#define WEFT_NO_POOL G_MAXUINT16
#define WEFT_NO_QUEUE G_MAXUINT32
#define WEFT_NEVER G_MAXUINT64

/* A wait parks a node with this seq, which no operation has. */
#define WEFT_WAITER_SEQ 0

/* The variables of one tracker. Zero is empty. */
typedef struct {
  WeftSpinLock lock;
  GQueue full;    /* slabs */
  GQueue partial; /* a new variable comes from here if it can, so that the others get empty */
  GQueue empty;
  guint n_empty_to_trim; /* beyond the reserve */

  WeftVarHandle *oldest_quarantined, *newest_quarantined;
  guint n_quarantined;

  atomic_uint n_visitors;
} WeftVarStore;

void weft_var_store_clear (WeftVarStore *store);

/* For a forked child: leaves each variable as if all its accesses had ended, with nothing parked.
 */
void weft_var_store_reset (WeftVarStore *store);
void weft_tracked_var_reset (WeftTrackedVar *var);

/* These move unused variables in lists, which are linked by next_free and end with NULL. Taking
 * gives at most @n_vars, and NULL when memory is out. Putting gives TRUE if it is time to trim the
 * store. */
WeftVarHandle *weft_var_store_take (WeftVarStore *store, guint n_vars);
gboolean weft_var_store_put (WeftVarStore *store, WeftVarHandle *vars);

/* Whether several slabs are only partly in use. */
gboolean weft_var_store_is_scattered (WeftVarStore *store);

/* Makes a deleted variable fit for reuse. */
void weft_tracked_var_erase (WeftTrackedVar *var);

/* With the store's lock: exempts the slab of @var from the trimming that follows. */
void weft_tracked_var_keep_slab (WeftTrackedVar *var);

/* Frees the empty slabs, but for a reserve. It is next due when @n_slabs more are empty. */
void weft_var_store_unlock_and_trim (WeftVarStore *store, guint n_slabs);

/* A visitor may follow pointers to variables that it has no pin on, and that may be deleted
 * meanwhile. Their memory stays that of a variable until it leaves. */
static inline void
weft_var_store_enter (WeftVarStore *store)
{
  atomic_fetch_add_explicit (&store->n_visitors, 1, memory_order_acq_rel);
}

static inline void
weft_var_store_leave (WeftVarStore *store)
{
  atomic_fetch_sub_explicit (&store->n_visitors, 1, memory_order_acq_rel);
}

/* For WEFT_DEBUG=checks: delays the reuse of @var. Returns one that may be reused now, or NULL. */
WeftTrackedVar *weft_var_store_quarantine (WeftVarStore *store, WeftTrackedVar *var);

WeftLabel *weft_tracked_var_get_label (WeftTrackedVar *var);

WeftLeaseState *weft_tracked_var_get_lease_state (WeftTrackedVar *var);

/* If it has none, the first gives NULL and the second makes it. */
WeftCommuteState *weft_tracked_var_peek_commute_state (WeftTrackedVar *var);
WeftCommuteState *weft_tracked_var_get_commute_state (WeftTrackedVar *var);

/* The same for its WeftMarksViews, which are in the order of their tickets. */
GQueue *weft_tracked_var_peek_views (WeftTrackedVar *var);
GQueue *weft_tracked_var_get_views (WeftTrackedVar *var);

static inline gboolean
weft_tracked_var_has_reached (WeftTrackedVar *var, guint64 ticket)
{
  return atomic_load_explicit (&var->n_ended, memory_order_acquire) >= ticket;
}

/* Gives FALSE, and parks nothing, if the ends have reached @ticket. After TRUE the node belongs to
 * whoever releases it. */
gboolean weft_tracked_var_park (WeftTrackedVar *var, WeftNode *node, guint64 ticket);

/* The same for a GPU operation, to which an access in flight is as good as ended. */
gboolean weft_tracked_var_park_early (WeftTrackedVar *var, WeftNode *node, guint64 ticket);

/* If it has none, the first gives NULL and the second makes it. */
WeftVarDeviceState *weft_tracked_var_peek_device_state (WeftTrackedVar *var);
WeftVarDeviceState *weft_tracked_var_get_device_state (WeftTrackedVar *var);

/* Counts an access as @weight in flight, which may release GPU operations. Remove it before its
 * end. */
void weft_tracked_var_add_in_flight (WeftTrackedVar *var, GList *link, gboolean is_write,
                                     guint weight, WeftNodeList *released);
void weft_tracked_var_remove_in_flight (WeftTrackedVar *var, GList *link, guint weight);

/* The number of accesses that have ended or are in flight. For a moment it may be too low. */
guint64 weft_tracked_var_count_started (WeftTrackedVar *var);

/* Unparks the first GPU operation that one more access in flight would release, or gives NULL. */
WeftNode *weft_tracked_var_take_next_early (WeftTrackedVar *var);

/* For the write with @ticket, which has not ended: whether it is certain that no wait ends with it.
 * If it @is_read_next, also that this read is its only one. */
gboolean weft_tracked_var_is_write_unobserved (WeftTrackedVar *var, guint64 ticket,
                                               gboolean is_read_next);

/* Takes back a waiter's node. Gives FALSE if it has been released. */
gboolean weft_tracked_var_unpark (WeftTrackedVar *var, WeftNode *node);

/* Takes back a GPU operation if it is parked here with @ticket. @node may be anywhere else. */
gboolean weft_tracked_var_unpark_early (WeftTrackedVar *var, WeftNode *node, guint64 ticket);

/* Counts an end. After TRUE, weft_tracked_var_release() must follow. */
static inline gboolean
weft_tracked_var_end (WeftTrackedVar *var)
{
  /* Sequentially consistent, as is parking: either this sees the node, or that sees this end. */
  guint64 n_ended = atomic_fetch_add_explicit (&var->n_ended, 1, memory_order_seq_cst) + 1;

  return n_ended >= atomic_load_explicit (&var->wake_at, memory_order_seq_cst);
}

typedef enum {
  WEFT_RELEASE_DONE,
  WEFT_RELEASE_LAST, /* it is deleted and has just become idle, so the caller must drop its pin */
  WEFT_RELEASE_PARTIAL, /* more are due; the caller has got a pin, and must see to another call */
} WeftRelease;

/* Moves up to @n_nodes whose turn has come to @released. */
WeftRelease weft_tracked_var_release (WeftTrackedVar *var, guint n_nodes, WeftNodeList *released);

/* Says that no more accesses will be pushed. TRUE means what WEFT_RELEASE_LAST does. */
gboolean weft_tracked_var_defer_deletion (WeftTrackedVar *var);
