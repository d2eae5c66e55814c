/* SPDX-License-Identifier: Apache-2.0 */

#include "stand-in-backend.h"

#include <weft/weft-plugin.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
  StandInWork work;
  gpointer data;
} Job;

/* It has no lock, so that ThreadSanitizer sees two operations share it. */
typedef struct {
  gint32 device;
  gboolean urgent;
  GArray *jobs;
} Stream;

static _Atomic (StandInFault) current_fault;
static _Thread_local gint32 current_device;

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *streams;

void
stand_in_set_fault (StandInFault fault)
{
  atomic_store_explicit (&current_fault, fault, memory_order_relaxed);
}

static gboolean
has_fault (StandInFault fault)
{
  return atomic_load_explicit (&current_fault, memory_order_relaxed) == fault;
}

static gboolean
survives (StandInFault fault, GError **error)
{
  if (!has_fault (fault))
    return TRUE;
  g_set_error_literal (error, STAND_IN_ERROR, (int) fault, "The stand-in was told to fail");
  return FALSE;
}

gint32
stand_in_get_device (void)
{
  return current_device;
}

void
stand_in_set_device (gint32 id)
{
  g_assert_true (id >= 0 && id < STAND_IN_DEVICES);
  current_device = id;
}

void
stand_in_check_stream (gpointer stream)
{
  pthread_mutex_lock (&streams_lock);
  g_assert_nonnull (g_slist_find (streams, stream));
  pthread_mutex_unlock (&streams_lock);
  g_assert_cmpint (((Stream *) stream)->device, ==, current_device);
}

guint
stand_in_count_streams (void)
{
  pthread_mutex_lock (&streams_lock);
  guint n_streams = g_slist_length (streams);
  pthread_mutex_unlock (&streams_lock);
  return n_streams;
}

void
stand_in_enqueue (gpointer stream, StandInWork work, gpointer data)
{
  stand_in_check_stream (stream);
  g_array_append_vals (((Stream *) stream)->jobs, &(Job){ work, data }, 1);
}

gboolean
stand_in_is_urgent (gpointer stream)
{
  return ((Stream *) stream)->urgent;
}

static gboolean
count_devices (guint *n_devices, GError **error)
{
  if (has_fault (STAND_IN_NO_DRIVER)) {
    g_set_error_literal (error, WEFT_ERROR, WEFT_ERROR_NO_DRIVER, "The stand-in has no driver");
    return FALSE;
  }
  *n_devices = has_fault (STAND_IN_NO_DEVICES) ? 0 : STAND_IN_DEVICES;
  return TRUE;
}

static gboolean
get_device (gint32 *id, GError **error)
{
  if (!survives (STAND_IN_GET_DEVICE_FAILS, error))
    return FALSE;
  *id = current_device;
  return TRUE;
}

static gboolean
set_device (gint32 id, GError **error)
{
  if (!survives (STAND_IN_SET_DEVICE_FAILS, error))
    return FALSE;
  stand_in_set_device (id);
  return TRUE;
}

static gpointer
new_stream (gboolean urgent, GError **error)
{
  if (!survives (STAND_IN_NEW_STREAM_FAILS, error))
    return NULL;

  Stream *stream = g_new (Stream, 1);

  *stream = (Stream){ current_device, urgent, g_array_new (FALSE, FALSE, sizeof (Job)) };
  pthread_mutex_lock (&streams_lock);
  streams = g_slist_prepend (streams, stream);
  pthread_mutex_unlock (&streams_lock);
  return stream;
}

static void
free_stream (gpointer data)
{
  g_autofree Stream *stream = data;

  stand_in_check_stream (stream);
  g_assert_cmpuint (stream->jobs->len, ==, 0);
  pthread_mutex_lock (&streams_lock);
  streams = g_slist_remove (streams, stream);
  pthread_mutex_unlock (&streams_lock);
  g_array_unref (stream->jobs);
}

static gboolean
synchronize_stream (gpointer data, GError **error)
{
  Stream *stream = data;

  stand_in_check_stream (stream);
  for (guint i = 0; i < stream->jobs->len; i++) {
    const Job *job = &g_array_index (stream->jobs, Job, i);

    job->work (job->data);
  }
  g_array_set_size (stream->jobs, 0);
  return survives (STAND_IN_SYNCHRONIZE_FAILS, error);
}

static const WeftBackendVTable backend = {
  .size = sizeof (WeftBackendVTable),
  .device_type = WEFT_DEVICE_GPU,
  .count_devices = count_devices,
  .get_device = get_device,
  .set_device = set_device,
  .new_stream = new_stream,
  .free_stream = free_stream,
  .synchronize_stream = synchronize_stream,
};

WEFT_DEFINE_MODULE (.name = "fake", .description = "A stand-in for a GPU backend",
                    .backend = &backend)
