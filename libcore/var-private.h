/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/weft-var.h>

#include <stdatomic.h>

/* What the core knows of a variable. The engine's own bytes follow. */
struct WeftVar {
  _Alignas(max_align_t) WeftEngine *engine;
  /* Catches a use after the deletion for as long as the memory is not reused. */
  atomic_bool deleted;
};
