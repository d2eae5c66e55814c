/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include "station-private.h"

#include <weft/weft-op.h>

struct WeftRunContext {
  WeftContext context;
  const GError *inherited;
  gint32 previous_gpu;

  /* A CPU operation gets its station only when it asks for local storage, so most need none. */
  WeftStation *station;
  WeftRack *rack; /* where stations come from and go back to, or NULL */
  guint owner;
};

/* Makes sure that the station, if there is one, is for @gpu, which may be WEFT_NO_GPU. */
gboolean weft_run_context_move (WeftRunContext *run, WeftDevices *devices, gint32 gpu,
                                gboolean urgent, GError **error);

/* Puts the station back in the rack. */
void weft_run_context_leave (WeftRunContext *run);
