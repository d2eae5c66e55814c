/* SPDX-License-Identifier: Apache-2.0 */

/* The memory of a tracker's variables. */

#include "base/fail-private.h"
#include "tracker/tracked-var-private.h"

#include <stdlib.h>

/* So that a program whose variables come and go by the thousand does not allocate. */
#define RESERVED_SLABS 32

#define MAX_QUARANTINED 65536

typedef struct WeftSlab {
  /* Each is NULL, or an array with an element for each variable. */
  _Atomic (gpointer) device_states;
  _Atomic (gpointer) labels;
  _Atomic (gpointer) commute_states;
  _Atomic (gpointer) views;

  _Atomic (gpointer) lease_states;

  /* Under the lock of the store. */
  WEFT_OWN_LINE GList link;
  /* A bit for each variable that is in use. Unlike a list, it can be searched with no miss on lines
   * that other threads wrote last. */
  guint64 used[WEFT_VARS_PER_SLAB / 64];
  guint n_touched; /* the others have never been used */
  guint n_used;
  gboolean must_stay;
  WeftVarHandle handles[WEFT_VARS_PER_SLAB];
  char gap[WEFT_CACHE_LINE];
  WeftTrackedVar vars[WEFT_VARS_PER_SLAB];
} WeftSlab;

G_STATIC_ASSERT (offsetof (WeftSlab, vars) - offsetof (WeftSlab, handles) == WEFT_VAR_DISTANCE);

static WeftSlab *
find_slab (WeftTrackedVar *var, gsize *index)
{
  *index = var->index;
  return (WeftSlab *) ((char *) (var - *index) - offsetof (WeftSlab, vars));
}

static void
free_labels (WeftLabel *labels)
{
  for (guint i = 0; labels != NULL && i < WEFT_VARS_PER_SLAB; i++)
    g_free (weft_counter_get (&labels[i].name));
  g_free (labels);
}

static void
free_slabs (GQueue *slabs)
{
  GList *link;

  while ((link = g_queue_pop_head_link (slabs)) != NULL) {
    WeftSlab *slab = link->data;

    g_free (weft_counter_get (&slab->device_states));
    free_labels (weft_counter_get (&slab->labels));
    g_free (weft_counter_get (&slab->commute_states));
    g_free (weft_counter_get (&slab->views));

    g_free (weft_counter_get (&slab->lease_states));
    free (slab);
  }
}

void
weft_var_store_clear (WeftVarStore *store)
{
  free_slabs (&store->full);
  free_slabs (&store->partial);
  free_slabs (&store->empty);
}

static void
move_slab (WeftSlab *slab, GQueue *from, GQueue *to)
{
  g_queue_unlink (from, &slab->link);
  g_queue_push_head_link (to, &slab->link);
}

/* Gives NULL when memory is out. */
static WeftSlab *
find_partial_slab (WeftVarStore *store)
{
  if (G_LIKELY (store->partial.head != NULL))
    return store->partial.head->data;

  WeftSlab *slab = g_queue_peek_head (&store->empty);
  if (slab != NULL) {
    move_slab (slab, &store->empty, &store->partial);
  } else if ((slab = weft_try_alloc_lines (sizeof *slab)) != NULL) {
    slab->link.data = slab;
    g_queue_push_head_link (&store->partial, &slab->link);
  }
  return slab;
}

/* Takes the first that is free, so that variables which are made in a row lie in a row. */
static WeftVarHandle *
take_from_slab (WeftSlab *slab)
{
  guint word = 0;

  while (slab->used[word] == G_MAXUINT64)
    word++;

  guint bit = (guint) __builtin_ctzll (~slab->used[word]), index = 64 * word + bit;
  WeftVarHandle *handle = &slab->handles[index];
  WeftTrackedVar *var = &slab->vars[index];

  slab->used[word] |= G_GUINT64_CONSTANT (1) << bit;
  __builtin_prefetch (var, TRUE);
  if (index == slab->n_touched) {
    slab->n_touched++;
    var->index = (guint16) index;
    atomic_init (&var->wake_at, WEFT_NEVER);
    atomic_init (&var->ready_queue, WEFT_NO_QUEUE);
  }
  return handle;
}

WeftVarHandle *
weft_var_store_take (WeftVarStore *store, guint n_vars)
{
  WeftVarHandle *first = NULL, **link = &first;

  weft_spin_lock (&store->lock);
  WeftSlab *slab = find_partial_slab (store);
  for (; slab != NULL && n_vars > 0 && slab->n_used < WEFT_VARS_PER_SLAB; n_vars--) {
    WeftVarHandle *handle = take_from_slab (slab);

    if (++slab->n_used == WEFT_VARS_PER_SLAB)
      move_slab (slab, &store->partial, &store->full);
    *link = handle;
    link = &handle->next_free;
  }
  *link = NULL;
  weft_spin_unlock (&store->lock);
  return first;
}

/* Under the lock, since a stall report may be looking at a variable that it saw a moment ago. */
static void
erase_label (WeftTrackedVar *var)
{
  gsize index;
  WeftLabel *labels = atomic_load_explicit (&find_slab (var, &index)->labels, memory_order_acquire);
  if (G_LIKELY (labels == NULL))
    return;

  weft_spin_lock (&var->lock);
  char *name = atomic_exchange_explicit (&labels[index].name, NULL, memory_order_relaxed);
  weft_counter_set (&labels[index].number, 0);
  weft_spin_unlock (&var->lock);
  g_free (name);
}

void
weft_tracked_var_erase (WeftTrackedVar *var)
{
  erase_label (var);
  weft_tracked_var_get_handle (var)->n_writes = 0;
  weft_counter_set (&var->version, 0);
}

gboolean
weft_var_store_put (WeftVarStore *store, WeftVarHandle *vars)
{
  gboolean must_trim = FALSE;

  weft_spin_lock (&store->lock);
  for (WeftVarHandle *handle = vars, *next; handle != NULL; handle = next) {
    gsize index;
    WeftSlab *slab = find_slab (weft_var_get_tracked (&handle->head), &index);

    next = handle->next_free;
    slab->used[index / 64] &= ~(G_GUINT64_CONSTANT (1) << index % 64);
    if (slab->n_used-- == WEFT_VARS_PER_SLAB)
      move_slab (slab, &store->full, &store->partial);
    if (slab->n_used == 0) {
      move_slab (slab, &store->partial, &store->empty);
      must_trim = store->empty.length > 2 * RESERVED_SLABS + store->n_empty_to_trim;
    }
  }
  weft_spin_unlock (&store->lock);
  return must_trim;
}

gboolean
weft_var_store_is_scattered (WeftVarStore *store)
{
  weft_spin_lock (&store->lock);
  gboolean is_scattered = store->partial.length > RESERVED_SLABS / 4;
  weft_spin_unlock (&store->lock);
  return is_scattered;
}

void
weft_tracked_var_keep_slab (WeftTrackedVar *var)
{
  gsize index;

  find_slab (var, &index)->must_stay = TRUE;
}

void
weft_var_store_unlock_and_trim (WeftVarStore *store, guint n_slabs)
{
  GQueue unneeded = G_QUEUE_INIT;

  /* An addition, so that a visitor either is seen here or sees all the deletions. */
  if (atomic_fetch_add_explicit (&store->n_visitors, 0, memory_order_acq_rel) == 0) {
    for (GList *link = g_queue_peek_nth_link (&store->empty, RESERVED_SLABS), *next; link != NULL;
         link = next) {
      WeftSlab *slab = link->data;

      next = link->next;
      if (slab->must_stay)
        slab->must_stay = FALSE;
      else
        move_slab (slab, &store->empty, &unneeded);
    }
  }
  store->n_empty_to_trim = n_slabs;
  weft_spin_unlock (&store->lock);
  free_slabs (&unneeded);
}

WeftVarDeviceState *
weft_tracked_var_peek_device_state (WeftTrackedVar *var)
{
  gsize index;
  WeftVarDeviceState *device_states =
      atomic_load_explicit (&find_slab (var, &index)->device_states, memory_order_acquire);

  return G_UNLIKELY (device_states != NULL) ? &device_states[index] : NULL;
}

/* Gives the array of one element for each variable that @slot has, or gets now. */
static inline gpointer
get_array (_Atomic (gpointer) *slot, gsize element_size)
{
  gpointer array = atomic_load_explicit (slot, memory_order_acquire);
  if (G_LIKELY (array != NULL))
    return array;

  gpointer fresh = weft_alloc_nofail (WEFT_VARS_PER_SLAB * element_size);
  if (atomic_compare_exchange_strong_explicit (slot, &array, fresh, memory_order_acq_rel,
                                               memory_order_acquire))
    return fresh;
  g_free (fresh);
  return array;
}

WeftVarDeviceState *
weft_tracked_var_get_device_state (WeftTrackedVar *var)
{
  gsize index;
  WeftVarDeviceState *device_states =
      get_array (&find_slab (var, &index)->device_states, sizeof *device_states);

  return &device_states[index];
}

WeftLabel *
weft_tracked_var_get_label (WeftTrackedVar *var)
{
  gsize index;
  WeftLabel *labels = get_array (&find_slab (var, &index)->labels, sizeof *labels);

  return &labels[index];
}

WeftCommuteState *
weft_tracked_var_peek_commute_state (WeftTrackedVar *var)
{
  gsize index;
  WeftCommuteState *commute_states =
      atomic_load_explicit (&find_slab (var, &index)->commute_states, memory_order_acquire);

  return commute_states != NULL ? &commute_states[index] : NULL;
}

WeftCommuteState *
weft_tracked_var_get_commute_state (WeftTrackedVar *var)
{
  gsize index;
  WeftCommuteState *commute_states =
      get_array (&find_slab (var, &index)->commute_states, sizeof *commute_states);

  return &commute_states[index];
}

GQueue *
weft_tracked_var_peek_views (WeftTrackedVar *var)
{
  gsize index;
  GQueue *views = atomic_load_explicit (&find_slab (var, &index)->views, memory_order_acquire);

  return views != NULL ? &views[index] : NULL;
}

GQueue *
weft_tracked_var_get_views (WeftTrackedVar *var)
{
  gsize index;
  GQueue *views = get_array (&find_slab (var, &index)->views, sizeof *views);

  return &views[index];
}

WeftLeaseState *
weft_tracked_var_get_lease_state (WeftTrackedVar *var)
{
  gsize index;
  WeftLeaseState *states = get_array (&find_slab (var, &index)->lease_states, sizeof *states);

  return &states[index];
}

WeftTrackedVar *
weft_var_store_quarantine (WeftVarStore *store, WeftTrackedVar *var)
{
  WeftVarHandle *handle = weft_tracked_var_get_handle (var);
  WeftVarHandle *oldest = NULL;

  weft_spin_lock (&store->lock);
  *(store->n_quarantined > 0 ? &store->newest_quarantined->next_free : &store->oldest_quarantined) =
      handle;
  store->newest_quarantined = handle;
  if (store->n_quarantined < MAX_QUARANTINED) {
    store->n_quarantined++;
  } else {
    oldest = store->oldest_quarantined;
    store->oldest_quarantined = oldest->next_free;
  }
  weft_spin_unlock (&store->lock);
  return oldest != NULL ? weft_var_get_tracked (&oldest->head) : NULL;
}

static void
reset_slabs (const GQueue *slabs)
{
  for (const GList *link = slabs->head; link != NULL; link = link->next) {
    WeftSlab *slab = link->data;

    WeftLeaseState *leases = weft_counter_get (&slab->lease_states);

    for (guint i = 0; i < slab->n_touched; i++) {
      weft_tracked_var_reset (&slab->vars[i]);
      if (leases != NULL && leases[i].pending.head != NULL)
        g_queue_init (&leases[i].pending);
    }
  }
}

void
weft_var_store_reset (WeftVarStore *store)
{
  reset_slabs (&store->full);
  reset_slabs (&store->partial);
  reset_slabs (&store->empty);
  weft_counter_set (&store->n_visitors, 0);
}
