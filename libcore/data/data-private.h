/* SPDX-License-Identifier: Apache-2.0 */

/* The data layer: managed data, built from the pushes, variables and deletions of any engine.
 *
 * Everything is planned at the push, in push order. The planner knows which copies of the data will
 * be valid by then and how much memory they take. It adds operations of its own, called steps, that
 * transfer, evict and release copies. Their dependencies all point backwards, so a shortage of
 * memory cannot deadlock.
 *
 * Two rules keep failures apart from that order:
 *
 *   - The variable of the data carries the order of its values, and their failures. The variable of
 *     a copy carries only the order of its memory. Marks pass only to what an operation writes, and
 *     no operation both names the first kind and writes the second.
 *   - A step is never skipped, and never fails. A copy has a stamp instead, which is the version
 *     that it really holds. Whoever reads it compares that with the version that was planned.
 *
 * The manager's `lock` guards the plan, and is held over the pushes that carry it out, which
 * therefore must never wait. Its `state_lock` guards what running operations share, and nothing is
 * pushed under it. */

#pragma once

#include "engine/engine-private.h"

#include <weft/weft-data-proxy.h>

#define WEFT_DATA_ALIGNMENT 64
#define WEFT_LARGE_DATA_SIZE ((gsize) 128 << 10)
#define WEFT_NO_BUDGET ((guint64) G_MAXINT64)

typedef struct WeftManager WeftManager;
typedef struct WeftReduction WeftReduction;
typedef struct WeftStaging WeftStaging;
typedef struct WeftSpillFile WeftSpillFile;

typedef enum {
  WEFT_SPACE_HOST,
  WEFT_SPACE_GPU,
  WEFT_SPACE_DISK,
} WeftSpaceKind;

#define WEFT_N_MEMORY_COUNTERS (WEFT_MEMORY_RESTORED + 1)

/* A place for copies, with its budget. */
typedef struct {
  WeftManager *manager;
  WeftSpaceKind kind;
  WeftContext context;              /* of its steps */
  const WeftBackendVTable *backend; /* of a GPU */
  guint64 budget;
  guint n_workers;
  gboolean can_evict;

  /* The plan. At any time of any run, at most `live` plus `releasing` bytes are allocated. */
  GQueue resident;   /* the least recently used first; kept only if it can evict */
  GQueue released;   /* copies whose release no allocation waits for yet, the oldest first */
  guint64 live;      /* the bytes of the resident copies */
  guint64 releasing; /* those of the released ones */
  guint64 serial_peak;
  guint64 largest_request; /* the most that one operation has allocated */
  gboolean has_evicted;
  WeftStaging *staging; /* of a GPU, from its first transfer */

  /* What has really happened. */
  WEFT_OWN_LINE _Atomic (guint64) counters[WEFT_N_MEMORY_COUNTERS];
} WeftSpace;

/* The bytes of one data in one space. */
typedef struct WeftCopy {
  /* For running operations, in the order that the variables give them. */
  gpointer memory; /* NULL until the first write; on disk it is a WeftExtent */
  guint64 stamp;   /* the version that it holds, or 0 */

  /* Constant. `data` is good only for operations that name its variable. */
  WeftData *data;
  WeftSpace *space;
  gsize size;
  gsize stride;
  gboolean is_wrapped;

  /* The plan. */
  gboolean needs_var; /* the data's variable alone does not order its next user */
  WeftVar *var;       /* its users read it, and the steps that fill or release it write it */
  gboolean is_valid;  /* it will hold the data's version */
  struct WeftCopy *next;
  GList link;      /* in the space's `resident`, then in its `released` */
  gsize unclaimed; /* once released: the bytes that no allocation waits for */

  atomic_uint n_owners; /* the planner, and the step that releases it */
} WeftCopy;

struct WeftData {
  WeftManager *manager; /* first, and never NULL: that tells it from a WeftDataProxy */
  WeftVar *var;
  guint64 version; /* the writes planned so far */
  /* Set while a use on the CPU needs no planning: this is the only copy, and it needs no variable.
   */
  WeftCopy *ready_copy;

  WeftCopy *copies;
  WeftCopy *wrapped; /* among the copies for good, valid or not */
  guint64 plan_id;   /* of the last plan that used it; that plan does not evict it */
  WeftReduction *reduction;
  const WeftData *whole; /* for a partial: the data that it is folded into; only compared */
  guint n_leases;
  guint n_write_leases;
  gboolean is_contended; /* an operation has been pushed behind one of the leases */
  guint32 max_slack;     /* plus one, on the host; or 0 for none */
  WeftData *next_to_free;

  gsize size;
  gsize row_size;
  atomic_size_t n_holds;    /* the program has one until its free */
  atomic_bool is_unwrapped; /* a graph or an operator may still name it */

  /* Under the state lock. */
  char *name;
  GError *loss; /* why `lost_version` is missing, where the variable's marks do not say */
  guint64 lost_version;
};

#define WEFT_N_CACHED_BLOCKS 64

struct WeftManager {
  WeftDataHooks hooks;
  WeftEngine *engine;
  WeftOpFlags no_wait; /* WEFT_OP_NO_WAIT, if the engine knows it */
  gboolean push_blocks;
  const char *spill_folder; /* or NULL */
  GList link;               /* in the list of all, for a fork */

  WEFT_OWN_LINE WeftSpinLock lock;
  _Atomic (gconstpointer) holder; /* the thread that has the lock, if it may run operations */
  gboolean is_closed;
  gboolean is_locked_by_fork;
  guint64 n_plans;
  guint n_contended; /* data with is_contended */
  WeftData *to_free; /* freed by an operation that ran under the lock */
  WeftSpace *gpus[WEFT_MAX_DEVICE_ID + 1];
  WeftSpace host;
  WeftSpace disk;

  WEFT_OWN_LINE WeftSpinLock state_lock;
  struct {
    struct {
      gpointer memory;
      gsize size;
    } blocks[WEFT_N_CACHED_BLOCKS]; /* the oldest first */
    guint n_blocks;
    guint64 size;
  } cache;
  union WeftDataSlot *chunks, *free_slots;
  WeftSpillFile *spill_file; /* that new extents come from, or NULL */
};

/* Freeing large data goes before other work, so that the next operation can reuse the block while
 * it is in the cache. For small data a priority would cost more than it gains. */
static inline int
weft_get_release_priority (gsize size)
{
  return size >= WEFT_LARGE_DATA_SIZE ? G_MAXINT : 0;
}

/* manager.c */

/* Makes it at the first call. */
WeftManager *weft_manager_get (WeftEngine *engine, GError **error);

/* Gives FALSE if the calling thread has the lock already: it is in a reducer. */
gboolean weft_manager_lock (WeftManager *manager, GError **error);
void weft_manager_unlock (WeftManager *manager);

typedef gboolean (*WeftPlanningFunc) (WeftManager *manager, gpointer data, GError **error);

typedef enum {
  WEFT_ADMIT_ALWAYS,
  WEFT_ADMIT_AS_PUSH, /* it may be refused, as a push with WEFT_OP_NO_WAIT may */
} WeftAdmission;

/* Calls @func, which takes the lock, at a point where no push blocks. Gives its result. */
gboolean weft_manager_enter (WeftManager *manager, WeftAdmission admission, WeftPlanningFunc func,
                             gpointer data, GError **error);

/* The same, with the lock held around @func. */
gboolean weft_manager_call_locked (WeftManager *manager, WeftPlanningFunc func, gpointer data,
                                   GError **error);

/* Under the lock. @context is resolved. */
WeftSpace *weft_manager_get_space (WeftManager *manager, WeftContext context, GError **error);

/* fork.c */

void weft_managers_add (WeftManager *manager);
void weft_managers_remove (WeftManager *manager);

/* step.c */

#define WEFT_MAX_STEP_WRITES 2

/* Pushes @step so that it is never skipped. It neither fails nor waits. If its GPU
 * takes no more work, it runs on the CPU, and its function finds no stream. */
void weft_step_push (WeftManager *manager, WeftOpDesc step);

/* A variable for steps. It waits for memory. */
WeftVar *weft_step_new_var (WeftManager *manager);

/* store.c */

/* Gives zeros but for the manager, or NULL when memory is out. */
WeftData *weft_store_take (WeftManager *manager);
void weft_store_give_back (WeftData *data);
void weft_store_clear (WeftManager *manager);

/* data.c */

WeftData *weft_data_alloc (WeftManager *manager, gsize size, GError **error);
void weft_data_hold (WeftData *data);
const WeftVar *weft_data_get_var (const WeftData *data);

/* Under the lock, for data with no hold left. */
void weft_data_dispose (WeftData *data);

/* Under the lock. A source is a valid copy. Each gives NULL if there is none. */
WeftCopy *weft_data_find_copy (const WeftData *data, const WeftSpace *space);
WeftCopy *weft_data_find_source (const WeftData *data, const WeftCopy *other_than);

/* Words for a message, such as `The data "x"`, for g_free(). */
char *weft_data_describe (WeftData *data);

/* For operations that name the data's variable. The first takes @error. The second gives the
 * recorded loss of @version, or else STALE. The third gives FALSE only for a recorded loss. */
void weft_data_record_loss (WeftData *data, guint64 version, GError *error);
GError *weft_data_explain_loss (WeftData *data, guint64 version);
gboolean weft_data_check_loss (WeftData *data, guint64 version, GError **error);

/* space.c, all under the lock */

/* Adds a copy of @data that holds no version, and evicts others to make room. If it @may_wait, its
 * users wait for earlier releases, as far as the budget and the serial peak ask for that. */
WeftCopy *weft_space_add_copy (WeftSpace *space, WeftData *data, gboolean may_wait, GError **error);

/* For a @copy that its data no longer lists: frees it after the operations that read its variable.
 */
void weft_space_release (WeftCopy *copy);

/* Forgets the releases that are pending, and frees the pinned buffers. */
void weft_space_clear (WeftSpace *space);

/* Words for a message, such as "the host", for g_free(). */
char *weft_space_describe (const WeftSpace *space);

gboolean weft_space_fail_too_large (const WeftSpace *space, guint64 size, GError **error);

/* Makes it at the first call. */
WeftVar *weft_copy_get_var (WeftCopy *copy);

/* memory.c, for running operations */

/* Gives @copy its memory, unless it has some. @stream is that of a GPU operation. */
gboolean weft_copy_allocate (WeftCopy *copy, gpointer stream, GError **error);

/* Without a @stream, all work on the memory must have ended. */
void weft_copy_deallocate (WeftCopy *copy, gpointer stream);

/* Between the packed bytes at @buffer and a copy on the host or on disk. */
gboolean weft_copy_read (const WeftCopy *copy, gsize offset, gsize size, gpointer buffer,
                         GError **error);
gboolean weft_copy_write (WeftCopy *copy, gsize offset, gsize size, gconstpointer buffer,
                          GError **error);

void weft_space_count_transfer (WeftSpace *to, WeftSpace *from, gsize size);
void weft_manager_empty_cache (WeftManager *manager);

/* spill.c */

typedef struct WeftExtent WeftExtent;

/* Opens the file that new extents come from, unless there is one. */
gboolean weft_spill_open (WeftManager *manager, GError **error);

/* Under the state lock: the file gets no more extents, and is closed after its last. */
void weft_spill_retire (WeftManager *manager);

WeftExtent *weft_extent_new (WeftManager *manager, gsize size, GError **error);
void weft_extent_free (WeftExtent *extent);
gboolean weft_extent_read (const WeftExtent *extent, gsize offset, gsize size, gpointer buffer,
                           GError **error);
gboolean weft_extent_write (const WeftExtent *extent, gsize offset, gsize size,
                            gconstpointer buffer, GError **error);

/* transfer.c, under the lock */

/* Plans that @to gets the version of @from, which is valid. */
void weft_transfer_push (WeftCopy *to, WeftCopy *from);

/* reduction.c, under the lock */

gboolean weft_reduction_is_pending (const WeftData *data);

/* Gives the partial for the next contribution, which weft_reduction_advance() counts. */
WeftData *weft_reduction_get_partial (WeftData *data, gboolean may_wait, GError **error);
void weft_reduction_advance (WeftData *data, guint64 plan_id);

/* Does nothing unless contributions are pending. */
gboolean weft_reduction_fold (WeftData *data, gboolean may_wait, GError **error);

/* Discards the partials. */
void weft_reduction_free (WeftReduction *reduction);

/* wait.c */

/* Replaces *@data, if it is a proxy, with the real data that has its value. */
gboolean weft_data_resolve (WeftData **data, GError **error);

/* Checks @data for a call that pushes a use of it, and waits for that. */
gboolean weft_data_check_usable (WeftData *data, gboolean writes, gint64 timeout, GError **error);

/* Under the lock: plans the fold of a reduction, and the way back into wrapped memory. */
gboolean weft_data_settle (WeftData *data, gboolean may_wait, GError **error);
