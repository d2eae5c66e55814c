/* SPDX-License-Identifier: Apache-2.0 */

/* How a runtime's program answers the driver. It prints lines of NAME=NUMBER words. Those of a
 * curve's points have "efficiency", and that of the result has "value". */

#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define BENCH_ERROR (g_quark_from_static_string ("bench-error"))

/* Both the codes of BENCH_ERROR and the exit statuses. */
typedef enum {
  BENCH_OK,
  BENCH_FAILED,
  BENCH_WRONG_RESULT = 3,
  BENCH_INEXPRESSIBLE,
  BENCH_MISSING,
  BENCH_TIMED_OUT, /* found by the driver */
} BenchStatus;

G_END_DECLS
