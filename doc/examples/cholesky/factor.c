/* SPDX-License-Identifier: Apache-2.0 */

/* Tiled Cholesky. The loop is the serial algorithm; Weft finds what can run at once from the tiles
 * that each step reads and writes. */

#include "factor.h"

#include <cblas.h>
#include <lapacke.h>

/* A kernel updates the tile c from none, one or two others. */
typedef struct {
  const Tile *a, *b;
  Tile *c;
} Operands;

/* @first_row is where the block lies in the whole matrix. */
static gboolean
factor_block (double *values, int n, int first_row, GError **error)
{
  int minor = LAPACKE_dpotrf_work (LAPACK_COL_MAJOR, 'L', n, values, n);

  if (minor != 0)
    g_set_error (error, MATRIX_ERROR, MATRIX_ERROR_NOT_POSITIVE_DEFINITE,
                 "The leading minor of order %d is not positive definite", first_row + minor);
  return minor == 0;
}

/* C = chol (C). If it fails, Weft skips all that depends on C, and the wait gives the error. */
static gboolean
potrf (WeftRunContext *run, gpointer data, GError **error)
{
  Tile *c = ((Operands *) data)->c;

  return factor_block (c->values, c->n_rows, c->first_row, error);
}

/* C = C A⁻ᵀ */
static gboolean
trsm (WeftRunContext *run, gpointer data, GError **error)
{
  const Operands *t = data;

  cblas_dtrsm (CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, t->c->n_rows,
               t->c->n_columns, 1, t->a->values, t->a->n_rows, t->c->values, t->c->n_rows);
  return TRUE;
}

/* C = C - A Aᵀ */
static gboolean
syrk (WeftRunContext *run, gpointer data, GError **error)
{
  const Operands *t = data;

  cblas_dsyrk (CblasColMajor, CblasLower, CblasNoTrans, t->c->n_rows, t->a->n_columns, -1,
               t->a->values, t->a->n_rows, 1, t->c->values, t->c->n_rows);
  return TRUE;
}

/* C = C - A Bᵀ */
static gboolean
gemm (WeftRunContext *run, gpointer data, GError **error)
{
  const Operands *t = data;

  cblas_dgemm (CblasColMajor, CblasNoTrans, CblasTrans, t->c->n_rows, t->c->n_columns,
               t->a->n_columns, -1, t->a->values, t->a->n_rows, t->b->values, t->b->n_rows, 1,
               t->c->values, t->c->n_rows);
  return TRUE;
}

static gboolean
submit (WeftEngine *engine, const char *name, WeftFunc kernel, Operands operands, GError **error)
{
  if (engine == NULL)
    return kernel (NULL, &operands, error);

  WeftVar *reads[2];
  gsize n_reads = 0;

  if (operands.a != NULL)
    reads[n_reads++] = operands.a->var;
  if (operands.b != NULL)
    reads[n_reads++] = operands.b->var;

  /* The push copies the lists and, given a data_size, the data: all of it can be on the stack. */
  WeftOpDesc op = {
    .name = name,
    .func = kernel,
    .data = &operands,
    .data_size = sizeof operands,
    .reads = reads,
    .n_reads = n_reads,
    WEFT_WRITES (operands.c->var),
  };
  return weft_engine_push (engine, &op, error);
}

/* Finishes column @k of the tiles, and takes its share out of the columns to its right. */
static gboolean
submit_column (TiledMatrix *a, int k, WeftEngine *engine, GError **error)
{
  Tile *kk = tiled_matrix_get (a, k, k);

  if (!submit (engine, "potrf", potrf, (Operands){ .c = kk }, error))
    return FALSE;

  for (int i = k + 1; i < a->side; i++) {
    Tile *ik = tiled_matrix_get (a, i, k);

    if (!submit (engine, "trsm", trsm, (Operands){ .a = kk, .c = ik }, error))
      return FALSE;
  }

  for (int j = k + 1; j < a->side; j++) {
    Tile *jk = tiled_matrix_get (a, j, k);
    Tile *jj = tiled_matrix_get (a, j, j);

    if (!submit (engine, "syrk", syrk, (Operands){ .a = jk, .c = jj }, error))
      return FALSE;

    for (int i = j + 1; i < a->side; i++) {
      Tile *ik = tiled_matrix_get (a, i, k);
      Tile *ij = tiled_matrix_get (a, i, j);

      if (!submit (engine, "gemm", gemm, (Operands){ .a = ik, .b = jk, .c = ij }, error))
        return FALSE;
    }
  }
  return TRUE;
}

gboolean
factor_tiled (TiledMatrix *a, WeftEngine *engine, GError **error)
{
  gboolean ok = TRUE;

  for (int k = 0; ok && k < a->side; k++)
    ok = submit_column (a, k, engine, error);

  /* Also after a push that was refused: the earlier ones still use the tiles. */
  if (engine != NULL && !weft_engine_wait_all (engine, ok ? error : NULL))
    return FALSE;
  return ok;
}

gboolean
factor_dense (Matrix *a, GError **error)
{
  return factor_block (a->values, a->n, 0, error);
}
