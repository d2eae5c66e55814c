/* SPDX-License-Identifier: Apache-2.0 */

/* From a caller's descriptor to the one that an engine's slot is promised. */

#pragma once

#include "engine-private.h"
#include "fail-private.h"
#include "var-private.h"

#define WEFT_OP_KNOWN_FLAGS (WEFT_OP_NO_SKIP | WEFT_OP_PROFILE)

WEFT_COLD gboolean weft_op_desc_import_resized (WeftOpDesc *desc, const WeftOpDesc *op,
                                                gsize op_size, GError **error);

/* Copies a descriptor of any release. Also on failure @desc is fit for weft_op_desc_refuse(). */
static inline gboolean
weft_op_desc_import (WeftOpDesc *desc, const WeftOpDesc *op, gsize op_size, GError **error)
{
  if (G_UNLIKELY (op == NULL || op_size != sizeof *desc))
    return weft_op_desc_import_resized (desc, op, op_size, error);

  *desc = *op;
  return TRUE;
}

G_ALWAYS_INLINE static inline gboolean
weft_check_vars (const WeftEngine *engine, WeftVar *const *vars, gsize n_vars, const char *list,
                 GError **error)
{
  if (n_vars == 0)
    return TRUE;
  if (G_UNLIKELY (vars == NULL))
    return weft_fail_argument (error, "%s is NULL, but n_%s is %zu", list, list, n_vars);

  for (gsize i = 0; i < n_vars; i++) {
    if (G_UNLIKELY (vars[i] == NULL))
      return weft_fail_argument (error, "%s[%zu] is NULL", list, i);
    if (G_UNLIKELY (vars[i]->engine != engine))
      return weft_fail_argument (error, "%s[%zu] belongs to another engine", list, i);
    if (G_UNLIKELY (atomic_load_explicit (&vars[i]->deleted, memory_order_relaxed)))
      return weft_fail_argument (error, "%s[%zu] has been deleted", list, i);
  }
  return TRUE;
}

G_ALWAYS_INLINE static inline gboolean
weft_op_desc_check_fields (const WeftOpDesc *desc, GError **error)
{
  if (G_UNLIKELY (desc->func == NULL ? desc->async_func == NULL : desc->async_func != NULL))
    return weft_fail_argument (error, "An operation needs exactly one of func and async_func");
  if (G_UNLIKELY (desc->data_size > WEFT_MAX_DATA_SIZE))
    return weft_fail_argument (error, "data_size is %zu, and the limit is %d", desc->data_size,
                               WEFT_MAX_DATA_SIZE);
  if (G_UNLIKELY (desc->data_size > 0 && desc->data == NULL))
    return weft_fail_argument (error, "data is NULL, but data_size is %zu", desc->data_size);
  if (G_UNLIKELY ((guint) desc->property > WEFT_PROPERTY_NO_SKIP))
    return weft_fail_argument (error, "Unknown property %d", (int) desc->property);
  if (G_UNLIKELY (desc->flags & ~WEFT_OP_KNOWN_FLAGS))
    return weft_fail_argument (error, "Unknown flags 0x%x", desc->flags & ~WEFT_OP_KNOWN_FLAGS);
  if (G_UNLIKELY (desc->n_reads > WEFT_MAX_OP_VARS ||
                  desc->n_writes > WEFT_MAX_OP_VARS - desc->n_reads))
    return weft_fail_argument (error, "%zu reads and %zu writes exceed the limit of %d variables",
                               desc->n_reads, desc->n_writes, WEFT_MAX_OP_VARS);
  return TRUE;
}

/* Checks all but the context. @engine may be NULL, which is an error. */
G_ALWAYS_INLINE static inline gboolean
weft_op_desc_check (const WeftOpDesc *desc, const WeftEngine *engine, GError **error)
{
  if (G_UNLIKELY (engine == NULL))
    return weft_fail_argument (error, "The engine is NULL");
  return weft_op_desc_check_fields (desc, error) &&
         weft_check_vars (engine, desc->reads, desc->n_reads, "reads", error) &&
         weft_check_vars (engine, desc->writes, desc->n_writes, "writes", error);
}

/* Whether weft_op_desc_prepare() would change nothing. It may err towards FALSE. */
static inline gboolean
weft_op_desc_is_complete (const WeftOpDesc *desc)
{
  return desc->context.type == WEFT_DEVICE_CPU &&
         (guint32) desc->context.id <= WEFT_MAX_DEVICE_ID &&
         (guint) desc->property < WEFT_PROPERTY_NO_SKIP;
}

/* Checks all of @desc, resolves its context and completes its flags. */
gboolean weft_op_desc_prepare (WeftOpDesc *desc, WeftEngine *engine, GError **error);

/* Gives the data that destroy must get when @desc is refused: a copy, also put in @to_free, if the
 * push would have made one and memory allows. */
gpointer weft_op_desc_copy_data (const WeftOpDesc *desc, gpointer *to_free);

/* Adds the operation's name to @error, and calls destroy. */
WEFT_COLD void weft_op_desc_refuse (const WeftOpDesc *desc, GError **error);

/* A WeftFunc for an operation that is there only for its destroy. */
gboolean weft_do_nothing (WeftRunContext *run, gpointer data, GError **error);
