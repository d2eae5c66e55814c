/* SPDX-License-Identifier: Apache-2.0 */

/* The errors that many places give. Each function returns FALSE. */

#pragma once

#include <weft/weft-error.h>

G_GNUC_PRINTF (2, 3) gboolean weft_fail_argument (GError **error, const char *format, ...);
gboolean weft_fail_memory (GError **error, const char *purpose);
gboolean weft_fail_shutdown (GError **error);
