/* SPDX-License-Identifier: Apache-2.0 */

/* Managed data: bytes that Weft allocates, moves between devices and spills to disk, within a
 * budget for each device. doc/data.md has the rules.
 *
 * An operation names data among its `uses`, and is ordered by them as by variables. A push with
 * uses has these errors too: INVALID_ARGUMENT if it reads data that was never written;
 * NO_RESOURCES, with both sizes, if its data cannot fit the budget. */

#pragma once

#include <weft/weft-host.h>

G_BEGIN_DECLS

/* Makes data of @size bytes, which may be 0. It has no value and no memory until its first write.
 * Like a variable, it keeps the engine's memory alive, but not the engine running.
 *
 * Errors: INVALID_ARGUMENT; NO_RESOURCES; one of G_FILE_ERROR if WEFT_SPILL_DIR is unusable. */
WEFT_AVAILABLE_IN_1_1 WeftData *weft_data_new (WeftEngine *engine, gsize size, GError **error);

/* Makes data whose value is in @memory now. Operations on the CPU work on @memory itself, which
 * counts against no budget. The program must keep it until weft_data_unwrap(). Until then it may
 * read it after a wait for the data, and change it only under a lease.
 *
 * Errors: those of weft_data_new(). */
WEFT_AVAILABLE_IN_1_1 WeftData *weft_data_wrap (WeftEngine *engine, gpointer memory, gsize size,
                                                GError **error);

/* The same for a tile of a matrix: @n_rows runs of @row_size bytes, which begin @stride bytes
 * apart. On a GPU the rows are packed, so an operation must ask weft_run_context_get_stride(). */
WEFT_AVAILABLE_IN_1_1 WeftData *weft_data_wrap_strided (WeftEngine *engine, gpointer memory,
                                                        gsize row_size, gsize n_rows, gsize stride,
                                                        GError **error);

/* Frees @data, which may be NULL, once all that was pushed on it has ended. It never fails and
 * never waits. A lease or a graph keeps the data until it is gone itself. Wrapped data has its
 * value back in its memory after the next weft_engine_wait_all(), and needs that until then. */
WEFT_AVAILABLE_IN_1_1 void weft_data_free (WeftData *data);

/* Waits as weft_data_wait() does, and also for the readers, then frees @data, whatever the result.
 * Wrapped memory is the program's again, unless the error is SHUTDOWN, WOULD_DEADLOCK or CAPTURE.
 * So from then on, a graph's or an operator's push that would use it is refused. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_unwrap (WeftData *data, GError **error);

/* The bytes of its value: for a tile, without the gaps between the rows. */
WEFT_AVAILABLE_IN_1_1 gsize weft_data_get_size (const WeftData *data);

/* Copies @name, which may be NULL, for errors, traces and stall reports. */
WEFT_AVAILABLE_IN_1_1 void weft_data_set_name (WeftData *data, const char *name);

/* The memory of uses[@use] of the running operation, on its device. Unless it is wrapped, it is
 * aligned to 64 bytes. What an overwrite finds there is undefined. A GPU operation may touch it
 * only through its stream. It is good until the operation ends.
 *
 * Gives NULL only to a never-skipped operation, for an input that has no value. */
WEFT_AVAILABLE_IN_1_1 gpointer weft_run_context_get_data (WeftRunContext *run, gsize use);

/* The bytes from one row of that memory to the next. Data that is no tile has one row. */
WEFT_AVAILABLE_IN_1_1 gsize weft_run_context_get_stride (WeftRunContext *run, gsize use);

/* The next calls see the writes and contributions pushed before them. A time limit is as in
 * weft-host.h. During a capture, all that wait fail with CAPTURE. */

/* As weft_var_wait(). It brings the value of wrapped data back into its memory.
 *
 * Errors, beside those: that of a transfer that has lost the value, such as G_FILE_ERROR_NOSPC;
 * NO_RESOURCES if the budget cannot hold what the fold of a reduction needs. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_wait (WeftData *data, GError **error);

/* As weft_data_wait(), with a time limit as in weft_var_wait_timeout(). */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_wait_timeout (WeftData *data, gint64 timeout,
                                                       GError **error);

/* Whether weft_data_wait() would return at once, as weft_var_is_ready(). It starts the work that
 * the wait would need. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_is_ready (WeftData *data, GError **error);

/* Waits, then copies the value to @to, with the rows of a tile packed.
 *
 * Errors: those of weft_data_wait(), and of a push that reads @data on the CPU. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_read (WeftData *data, gpointer to, GError **error);

/* The program's access to managed data, from weft_data_acquire() until its release. */
typedef struct WeftDataLease WeftDataLease;

/* As weft_var_acquire(), with any @mode but WEFT_USE_REDUCE. The program gets the very memory that
 * operations on the CPU use, and that is not evicted meanwhile. An overwrite is granted also on
 * data that has no value. A lease that is refused leaves the value as it was.
 *
 * Errors: those of weft_data_read(); TIMED_OUT; NOT_SUPPORTED if the engine has no leases. */
WEFT_AVAILABLE_IN_1_1 WeftDataLease *weft_data_acquire (WeftData *data, WeftUseMode mode,
                                                        gint64 timeout, GError **error);

/* The memory of the data, on the host. It is good until the release. */
WEFT_AVAILABLE_IN_1_1 gpointer weft_data_lease_get_data (const WeftDataLease *lease);

/* The bytes from one row of that memory to the next. */
WEFT_AVAILABLE_IN_1_1 gsize weft_data_lease_get_stride (const WeftDataLease *lease);

/* Ends the lease, from any thread, also after weft_data_free(). @lease may be NULL. */
WEFT_AVAILABLE_IN_1_1 void weft_data_lease_release (WeftDataLease *lease);

/* Combines the @size bytes at @from into those at @into, and fails as a WeftFunc does. It runs on
 * the CPU, for a tile once for each row. It must not call the functions of this header. */
typedef gboolean (*WeftReduceFunc) (WeftRunContext *run, gpointer into, gconstpointer from,
                                    gsize size, GError **error);

/* Allows WEFT_USE_REDUCE on @data. Such an operation gets a partial result, and combines its own
 * contribution into that. Contribution i goes to partial i mod K. Any other use first folds the
 * partials into the data, in their order, so the result does not depend on timing.
 *
 * Partials start as @identity, and so does data that was never written. It has the size of the
 * data and is copied; NULL is all zeros. Earlier contributions keep the old reducer.
 *
 * Errors: INVALID_ARGUMENT; NO_RESOURCES. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_set_reducer (WeftData *data, WeftReduceFunc fold,
                                                      gconstpointer identity, GError **error);

/* The number of partial results in a reduction, unless weft_data_set_partials() changes it. */
#define WEFT_DEFAULT_PARTIALS 16

/* The most partial results in a reduction. */
#define WEFT_MAX_PARTIALS 1024

/* Sets K for data that has a reducer, from 1 to WEFT_MAX_PARTIALS. That many contributions can run
 * at once, each with memory of the data's size. Errors are those above. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_data_set_partials (WeftData *data, guint n_partials,
                                                       GError **error);

/* Bytes of managed data on one device, since the engine was made. */
typedef enum {
  WEFT_MEMORY_BUDGET,
  WEFT_MEMORY_USED,
  WEFT_MEMORY_PEAK,
  WEFT_MEMORY_RECEIVED, /* copied in, from another device or from disk */
  WEFT_MEMORY_SENT,     /* copied out */
  WEFT_MEMORY_SPILLED,  /* of the sent, those written to disk */
  WEFT_MEMORY_RESTORED, /* of the received, those read from disk */
} WeftMemoryCounter;

/* Fills @counters, indexed by WeftMemoryCounter, for a GPU or else for the host. Those of the
 * @n_counters that this release does not know become 0.
 *
 * Errors: those of weft_data_new() and of weft_context_resolve(); NOT_SUPPORTED if the GPU backend
 * has no memory. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_engine_get_memory (WeftEngine *engine, WeftContext context,
                                                       guint64 *counters, gsize n_counters,
                                                       GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (WeftData, weft_data_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (WeftDataLease, weft_data_lease_release)

G_END_DECLS
