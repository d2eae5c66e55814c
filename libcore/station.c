/* SPDX-License-Identifier: Apache-2.0 */

#include "station-private.h"

typedef struct {
  gconstpointer key;
  gpointer value;
  GDestroyNotify destroy;
} Local;

WeftStation *
weft_station_new_cpu (void)
{
  WeftStation *station = g_new0 (WeftStation, 1);

  station->gpu = WEFT_NO_GPU;
  return station;
}

WeftStation *
weft_station_new_gpu (WeftDevices *devices, gint32 gpu, gboolean urgent, GError **error)
{
  WeftStation station = { .backend = weft_devices_get_gpu (devices, error), .gpu = gpu };
  gint32 previous_gpu;

  if (station.backend == NULL || !weft_station_bind (&station, &previous_gpu, error))
    return NULL;

  station.stream = station.backend->new_stream (urgent, error);
  weft_station_unbind (&station, previous_gpu);
  return station.stream != NULL ? g_memdup2 (&station, sizeof station) : NULL;
}

static void
destroy_local (Local local)
{
  if (local.destroy != NULL)
    local.destroy (local.value);
}

void
weft_station_free (WeftStation *station)
{
  gint32 previous_gpu = 0;
  gboolean is_bound = station->backend != NULL && weft_station_bind (station, &previous_gpu, NULL);

  if (station->locals != NULL) {
    /* Newest first: a later value may rest on an earlier one. */
    for (guint i = station->locals->len; i > 0; i--)
      destroy_local (g_array_index (station->locals, Local, i - 1));
    g_array_unref (station->locals);
  }

  if (station->backend != NULL)
    station->backend->free_stream (station->stream);
  if (is_bound)
    weft_station_unbind (station, previous_gpu);
  g_free (station);
}

gboolean
weft_station_bind (const WeftStation *station, gint32 *previous_gpu, GError **error)
{
  return station->backend->get_device (previous_gpu, error) &&
         (*previous_gpu == station->gpu || station->backend->set_device (station->gpu, error));
}

void
weft_station_unbind (const WeftStation *station, gint32 previous_gpu)
{
  if (previous_gpu != station->gpu)
    station->backend->set_device (previous_gpu, NULL);
}

static Local *
find_local (const WeftStation *station, gconstpointer key)
{
  for (guint i = 0; station->locals != NULL && i < station->locals->len; i++) {
    Local *local = &g_array_index (station->locals, Local, i);
    if (local->key == key)
      return local;
  }
  return NULL;
}

gpointer
weft_station_get_local (const WeftStation *station, gconstpointer key)
{
  const Local *local = find_local (station, key);

  return local != NULL ? local->value : NULL;
}

void
weft_station_set_local (WeftStation *station, gconstpointer key, gpointer value,
                        GDestroyNotify destroy)
{
  Local fresh = { .key = key, .value = value, .destroy = destroy };
  Local *local = find_local (station, key);

  if (local != NULL) {
    Local replaced = *local;
    *local = fresh;
    destroy_local (replaced);
    return;
  }

  if (station->locals == NULL)
    station->locals = g_array_new (FALSE, FALSE, sizeof (Local));
  g_array_append_val (station->locals, fresh);
}

void
weft_rack_init (WeftRack *rack)
{
  pthread_mutex_init (&rack->mutex, NULL);
  rack->idle = NULL;
}

void
weft_rack_clear (WeftRack *rack)
{
  weft_rack_empty (rack);
  pthread_mutex_destroy (&rack->mutex);
}

WeftStation *
weft_rack_take (WeftRack *rack, guint owner, gint32 gpu)
{
  pthread_mutex_lock (&rack->mutex);
  WeftStation **link = &rack->idle;
  while (*link != NULL && ((*link)->owner != owner || (*link)->gpu != gpu))
    link = &(*link)->next;

  WeftStation *station = *link;
  if (station != NULL)
    *link = station->next;
  pthread_mutex_unlock (&rack->mutex);
  return station;
}

void
weft_rack_put (WeftRack *rack, guint owner, WeftStation *station)
{
  station->owner = owner;
  pthread_mutex_lock (&rack->mutex);
  station->next = rack->idle;
  rack->idle = station;
  pthread_mutex_unlock (&rack->mutex);
}

void
weft_rack_empty (WeftRack *rack)
{
  pthread_mutex_lock (&rack->mutex);
  WeftStation *station = g_steal_pointer (&rack->idle);
  pthread_mutex_unlock (&rack->mutex);

  while (station != NULL) {
    WeftStation *next = station->next;
    weft_station_free (station);
    station = next;
  }
}
