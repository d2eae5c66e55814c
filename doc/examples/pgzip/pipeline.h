/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include "stream.h"

#include <weft/weft.h>

/* How far back deflate looks for a match. */
#define PIPELINE_MIN_BLOCK_SIZE ((gsize) 32 * 1024)
/* Well within the 32 bits in which zlib counts bytes. */
#define PIPELINE_MAX_BLOCK_SIZE ((gsize) 1024 * 1024 * 1024)

/* Writes all of @input to @output as one gzip member, at zlib's @level from 0 to 9. After a
 * failure the output has no trailer, so no gunzip takes it for whole. */
gboolean pipeline_compress (WeftEngine *engine, const Stream *input, const Stream *output,
                            int level, gsize block_size, GError **error);
