/* SPDX-License-Identifier: Apache-2.0 */

/* From a caller's descriptor to the one that an engine's slot is promised. */

#pragma once

#include "engine-private.h"
#include "var-private.h"

#define WEFT_OP_KNOWN_FLAGS (WEFT_OP_NO_SKIP | WEFT_OP_PROFILE)

gboolean weft_op_desc_import_resized (WeftOpDesc *desc, const WeftOpDesc *op, gsize op_size,
                                      GError **error);

/* Copies a descriptor of any release. Also on failure @desc is fit for weft_op_desc_refuse(). */
static inline gboolean
weft_op_desc_import (WeftOpDesc *desc, const WeftOpDesc *op, gsize op_size, GError **error)
{
  if (G_UNLIKELY (op == NULL || op_size != sizeof *desc))
    return weft_op_desc_import_resized (desc, op, op_size, error);

  /* Field by field, as the caller has just written it. A wider load could not be served from the
   * store buffer, and would wait for the cache misses of the push before. */
  const volatile WeftOpDesc *given = op;
  *desc = (WeftOpDesc){ given->func,     given->async_func,
                        given->data,     given->data_size,
                        given->destroy,  given->reads,
                        given->n_reads,  given->writes,
                        given->n_writes, { given->context.type, given->context.id },
                        given->property, given->flags,
                        given->priority, given->name };
  return TRUE;
}

/* Checks all of @desc, resolves its context and completes its flags. @engine may be NULL, which is
 * an error. */
gboolean weft_op_desc_prepare (WeftOpDesc *desc, WeftEngine *engine, GError **error);

/* Gives the data that destroy must get when @desc is refused: a copy, also put in @to_free, if the
 * push would have made one and memory allows. */
gpointer weft_op_desc_copy_data (const WeftOpDesc *desc, gpointer *to_free);

/* Adds the operation's name to @error, and calls destroy. */
void weft_op_desc_refuse (const WeftOpDesc *desc, GError **error);

/* A WeftFunc for an operation that is there only for its destroy. */
gboolean weft_do_nothing (WeftRunContext *run, gpointer data, GError **error);
