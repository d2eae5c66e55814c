/* SPDX-License-Identifier: Apache-2.0 */

#include "history-private.h"

#include "../support-private.h"

#include <string.h>

#define MAX_SAMPLES (1 << WEFT_MPI_MAX_SAMPLES_LOG2)
#define LETTER_FACTOR 1000003

static void
double_stride (WeftMpiHistory *history)
{
  history->stride *= 2;
  history->n_samples /= 2;
  for (gsize i = 0; i < history->n_samples; i++)
    history->samples[i] = history->samples[2 * i + 1];
}

static void
add_sample (WeftMpiHistory *history, WeftMpiCallKind kind, const char *name)
{
  if (history->samples == NULL)
    history->samples = weft_mpi_alloc (MAX_SAMPLES * sizeof (WeftMpiSample));
  if (history->n_samples == MAX_SAMPLES) {
    double_stride (history);
    return;
  }

  WeftMpiSample *sample = &history->samples[history->n_samples++];
  *sample = (WeftMpiSample){ .hash = history->hash, .kind = kind };

  /* A name tells nothing unless the sample is of the very call that differs. */
  for (gsize i = 0;
       history->stride == 1 && name != NULL && name[i] != '\0' && i < sizeof sample->name - 1; i++)
    sample->name[i] = name[i];
}

void
weft_mpi_history_add (WeftMpiHistory *history, pthread_mutex_t *samples_lock, WeftMpiCallKind kind,
                      const char *name, guint64 arguments)
{
  guint64 letters = kind + 1;

  for (const char *letter = name; letter != NULL && *letter != '\0'; letter++)
    letters = letters * LETTER_FACTOR + (guint8) *letter;
  history->hash = weft_mpi_hash_add (weft_mpi_hash_add (history->hash, arguments), letters);
  history->n_calls++;
  history->is_complete = kind == WEFT_MPI_CALL_CLOSE;
  if (((history->n_calls - history->base) & (history->stride - 1)) == 0) {
    pthread_mutex_lock (samples_lock);
    add_sample (history, kind, name);
    pthread_mutex_unlock (samples_lock);
  }
}

void
weft_mpi_history_restart (WeftMpiHistory *history)
{
  history->base = history->n_calls;
  history->stride = 1;
  history->n_samples = 0;
}

WeftMpiPosition
weft_mpi_history_get_position (const WeftMpiHistory *history)
{
  WeftMpiPosition position = { history->base, history->stride, history->n_samples, { 0 } };

  for (guint i = 0; history->n_samples >> i != 0; i++)
    position.hashes[i] = history->samples[(history->n_samples >> i << i) - 1].hash;
  return position;
}

guint64
weft_mpi_history_check_position (const WeftMpiHistory *history, const WeftMpiPosition *position)
{
  for (guint i = 0; position->base == history->base && position->n_samples >> i != 0; i++) {
    guint64 offset = (position->n_samples >> i << i) * position->stride;

    if (offset % history->stride == 0 && offset / history->stride <= history->n_samples &&
        history->samples[offset / history->stride - 1].hash != position->hashes[i])
      return history->base + offset;
  }
  return 0;
}

gsize
weft_mpi_history_get_packed_size (const WeftMpiHistory *history)
{
  return sizeof *history + history->n_samples * sizeof (WeftMpiSample);
}

void
weft_mpi_history_pack (const WeftMpiHistory *history, gpointer packed)
{
  WeftMpiHistory *head = packed;

  *head = *history;
  head->samples = NULL;
  if (history->n_samples > 0)
    memcpy (head + 1, history->samples, history->n_samples * sizeof (WeftMpiSample));
}

/* Gives NULL past the end. @offset is a multiple of the stride. */
static const WeftMpiSample *
get_sample (const WeftMpiHistory *packed, guint64 offset)
{
  guint64 index = offset / packed->stride - 1;

  return index < packed->n_samples ? (const WeftMpiSample *) (packed + 1) + index : NULL;
}

static char *
describe_sample (const WeftMpiSample *sample)
{
  static const char *const actions[] = {
    [WEFT_MPI_CALL_PUSH] = "pushed an operation",
    [WEFT_MPI_CALL_NEW] = "called weft_mpi_data_new()",
    [WEFT_MPI_CALL_READ] = "called weft_mpi_data_read()",
    [WEFT_MPI_CALL_WAIT_ALL] = "called weft_mpi_wait_all()",
    [WEFT_MPI_CALL_SET_REDUCER] = "called weft_data_set_reducer()",
    [WEFT_MPI_CALL_SET_PARTIALS] = "called weft_data_set_partials()",
    [WEFT_MPI_CALL_DROP_COPIES] = "called weft_mpi_drop_copies()",
    [WEFT_MPI_CALL_SET_COPY_BUDGET] = "called weft_mpi_set_copy_budget()",
    [WEFT_MPI_CALL_CLOSE] = "left the communicator",
  };

  if (sample->name[0] == '\0')
    return g_strdup (actions[sample->kind]);

  g_autofree char *name = g_utf8_make_valid (sample->name, -1);
  return g_strdup_printf ("pushed \"%s\"", name);
}

static char *
describe_pair (int rank, const WeftMpiSample *sample, int other_rank, const WeftMpiSample *other)
{
  if (rank > other_rank)
    return describe_pair (other_rank, other, rank, sample);

  g_autofree char *action = describe_sample (sample);
  g_autofree char *other_action = describe_sample (other);
  if (strcmp (action, other_action) == 0)
    return g_strdup_printf ("ranks %d and %d %s with different arguments", rank, other_rank,
                            action);
  return g_strdup_printf ("rank %d %s, and rank %d %s", rank, action, other_rank, other_action);
}

void
weft_mpi_comparison_note (WeftMpiComparison *comparison, guint64 call)
{
  if (call != 0 && (comparison->call == 0 || call < comparison->call)) {
    comparison->call = call;
    g_clear_pointer (&comparison->details, g_free);
  }
}

/* Gives whether @history and the longest are known to differ. */
static gboolean
compare (WeftMpiComparison *comparison, int rank, const WeftMpiHistory *history)
{
  const WeftMpiHistory *longest = comparison->longest;
  guint64 stride = MAX (history->stride, longest->stride);
  const WeftMpiSample *sample, *other;

  for (guint64 offset = stride;
       history->base == longest->base && (sample = get_sample (history, offset)) != NULL &&
       (other = get_sample (longest, offset)) != NULL;
       offset += stride) {
    if (sample->hash == other->hash)
      continue;

    weft_mpi_comparison_note (comparison, history->base + offset);
    if (stride == 1 && comparison->call == history->base + offset && comparison->details == NULL)
      comparison->details = describe_pair (rank, sample, comparison->longest_rank, other);
    return TRUE;
  }

  const WeftMpiHistory *shorter = history->n_calls < longest->n_calls ? history : longest;
  gboolean differs =
      history->n_calls == longest->n_calls ? history->hash != longest->hash : shorter->is_complete;
  if (differs)
    weft_mpi_comparison_note (comparison, shorter->n_calls);
  return differs;
}

/* A rank stops counting when it hears of a mismatch, so a short history may miss the difference. */
void
weft_mpi_comparison_add (WeftMpiComparison *comparison, int rank, gconstpointer packed)
{
  const WeftMpiHistory *history = packed;
  gsize size = weft_mpi_history_get_packed_size (history);

  comparison->max_stride = MAX (comparison->max_stride, history->stride);
  if (history->n_calls == 0 ||
      (comparison->longest != NULL &&
       (compare (comparison, rank, history) || history->n_calls <= comparison->longest->n_calls)))
    return;

  g_free (comparison->longest);
  comparison->longest = memcpy (weft_mpi_alloc (size), packed, size);
  comparison->longest_rank = rank;
}

char *
weft_mpi_comparison_describe (const WeftMpiComparison *comparison)
{
  guint64 last = comparison->call;

  if (last == 0)
    return NULL;
  if (comparison->details != NULL)
    return g_strdup_printf ("The ranks first differ in call %" G_GUINT64_FORMAT ": %s", last,
                            comparison->details);
  if (comparison->max_stride <= 1)
    return g_strdup_printf ("The ranks first differ in call %" G_GUINT64_FORMAT, last);
  return g_strdup_printf ("The ranks first differ in one of the calls %" G_GUINT64_FORMAT
                          " to %" G_GUINT64_FORMAT,
                          last - MIN (last, comparison->max_stride) + 1, last);
}

void
weft_mpi_comparison_clear (WeftMpiComparison *comparison)
{
  g_clear_pointer (&comparison->longest, g_free);
  g_clear_pointer (&comparison->details, g_free);
}
