/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/weft-op.h>

/* The head of a larger struct, which belongs to whoever made the completion. */
struct WeftCompletion {
  void (*finish) (WeftCompletion *done, GError *error);
};
