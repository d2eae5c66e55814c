/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/weft-context.h>

G_BEGIN_DECLS

/* All that knows a device. Any thread may call a slot, and several at once. The table grows only
 * at its end. */
typedef struct {
  gsize size;                 /* sizeof (WeftBackendVTable) */
  WeftDeviceType device_type; /* WEFT_DEVICE_CPU or WEFT_DEVICE_GPU */

  /* Required of a CPU backend. */

  /* The cores that the process may keep busy, and how many of them are physical. Both above 0. */
  void (*count_cores) (guint *n_usable, guint *n_physical);
  /* Sets the size of the calling thread's OpenMP teams, and returns the old one. */
  guint (*swap_team_size) (guint size);

  /* Required of a GPU backend. */

  /* Called before the others. Fails with WEFT_ERROR_NO_DRIVER where there is none. */
  gboolean (*count_devices) (guint *n_devices, GError **error);
  /* The calling thread's current device. */
  gboolean (*get_device) (gint32 *id, GError **error);
  gboolean (*set_device) (gint32 id, GError **error);
  /* These three are called with the stream's device current. Gives NULL on failure. */
  gpointer (*new_stream) (gboolean urgent, GError **error);
  void (*free_stream) (gpointer stream);
  /* Waits for the work enqueued so far. An error becomes that of the operation that enqueued it. */
  gboolean (*synchronize_stream) (gpointer stream, GError **error);
} WeftBackendVTable;

G_END_DECLS
