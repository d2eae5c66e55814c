/* SPDX-License-Identifier: Apache-2.0 */

/* The backends that one set of settings leads to. */

#pragma once

#include <weft/weft-backend.h>
#include <weft/weft-settings.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
  const WeftSettings *settings;
  pthread_mutex_t mutex;
  _Atomic (const WeftBackendVTable *) gpu; /* NULL until a GPU is first named */
  guint n_gpus;                            /* published by gpu */
} WeftDevices;

/* @settings must outlive @devices. */
void weft_devices_init (WeftDevices *devices, const WeftSettings *settings);
void weft_devices_clear (WeftDevices *devices);

/* Fails with NO_BACKEND or NO_DRIVER. */
const WeftBackendVTable *weft_devices_get_gpu (WeftDevices *devices, GError **error);

/* As weft_context_resolve(). */
gboolean weft_devices_resolve (WeftDevices *devices, WeftContext *context, GError **error);
