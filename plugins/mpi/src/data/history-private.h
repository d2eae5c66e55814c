/* SPDX-License-Identifier: Apache-2.0 */

/* A running hash of a rank's calls, and samples of it that show where two ranks parted. */

#pragma once

#include <glib.h>
#include <pthread.h>

#define WEFT_MPI_MAX_SAMPLES_LOG2 12

typedef enum {
  WEFT_MPI_CALL_PUSH,
  WEFT_MPI_CALL_NEW,
  WEFT_MPI_CALL_READ,
  WEFT_MPI_CALL_WAIT_ALL,
  WEFT_MPI_CALL_SET_REDUCER,
  WEFT_MPI_CALL_SET_PARTIALS,
  WEFT_MPI_CALL_DROP_COPIES,
  WEFT_MPI_CALL_SET_COPY_BUDGET,
  WEFT_MPI_CALL_CLOSE,
} WeftMpiCallKind;

typedef struct {
  guint64 hash;
  guint8 kind;
  char name[23];
} WeftMpiSample;

/* Sample i is of call `base` + (i + 1) * `stride`. The stride doubles when there is no room. */
typedef struct {
  guint64 n_calls;
  guint64 hash;
  guint64 base; /* the ranks are known to agree up to this call */
  guint64 stride;
  guint32 n_samples;
  gboolean is_complete; /* the last call has closed the communicator */
  WeftMpiSample *samples;
} WeftMpiHistory;

static inline guint64
weft_mpi_hash_add (guint64 hash, guint64 value)
{
  hash = (hash ^ value) * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);
  return (hash ^ hash >> 29) + 1;
}

/* A history starts as zeros, and with a restart. @name may be NULL. It holds @samples_lock while it
 * changes the samples. */
void weft_mpi_history_add (WeftMpiHistory *history, pthread_mutex_t *samples_lock,
                           WeftMpiCallKind kind, const char *name, guint64 arguments);

/* Forgets the samples, once all ranks have agreed on the calls so far. */
void weft_mpi_history_restart (WeftMpiHistory *history);

/* How far a history has got. The other's stride may be larger, so hash i is of the last sample that
 * i doublings of the stride would leave. */
typedef struct {
  guint64 base, stride, n_samples;
  guint64 hashes[WEFT_MPI_MAX_SAMPLES_LOG2 + 1];
} WeftMpiPosition;

WeftMpiPosition weft_mpi_history_get_position (const WeftMpiHistory *history);

/* Gives a call by which @history differs from that of @position, or 0 if none shows. */
guint64 weft_mpi_history_check_position (const WeftMpiHistory *history,
                                         const WeftMpiPosition *position);

/* The bytes to send to the rank that compares. */
gsize weft_mpi_history_get_packed_size (const WeftMpiHistory *history);
void weft_mpi_history_pack (const WeftMpiHistory *history, gpointer packed);

/* Compares the histories of all ranks, in any order. It starts as zeros. */
typedef struct {
  WeftMpiHistory *longest; /* packed */
  int longest_rank;
  guint64 max_stride;
  guint64 call;  /* the ranks differ by this call, or 0 */
  char *details; /* what two of them did in it, or NULL */
} WeftMpiComparison;

void weft_mpi_comparison_add (WeftMpiComparison *comparison, int rank, gconstpointer packed);

/* Takes in that the ranks differ by @call, unless that is 0. */
void weft_mpi_comparison_note (WeftMpiComparison *comparison, guint64 call);

/* Gives a message for g_free(), or NULL if there is no difference. */
char *weft_mpi_comparison_describe (const WeftMpiComparison *comparison);
void weft_mpi_comparison_clear (WeftMpiComparison *comparison);
