/* SPDX-License-Identifier: Apache-2.0 */

/* Each of these replaces the lower triangle of A by the L for which A = L Lᵀ, or fails with
 * MATRIX_ERROR_NOT_POSITIVE_DEFINITE. */

#pragma once

#include "matrix.h"

/* Pushes one operation for each tile kernel, and waits for them. With a NULL @engine, calls the
 * same kernels in the same order itself. Limit the BLAS to one thread first: its own would compete
 * with the engine's workers. */
gboolean factor_tiled (TiledMatrix *a, WeftEngine *engine, GError **error);

/* One call of LAPACK's dpotrf. */
gboolean factor_dense (Matrix *a, GError **error);
