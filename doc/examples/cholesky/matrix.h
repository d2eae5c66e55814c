/* SPDX-License-Identifier: Apache-2.0 */

/* A symmetric matrix in two forms: dense, as LAPACK takes it, and in tiles, as Weft gets it. Both
 * are in column order, and only their lower triangles mean anything. */

#pragma once

#include <weft/weft.h>

#define MATRIX_ERROR (matrix_error_quark ())

typedef enum {
  MATRIX_ERROR_NO_MEMORY,
  MATRIX_ERROR_NOT_POSITIVE_DEFINITE,
  MATRIX_ERROR_WRONG_RESULT,
} MatrixError;

GQuark matrix_error_quark (void);

typedef struct {
  int n;
  double *values;
} Matrix;

Matrix *matrix_new (int n, GError **error);
void matrix_free (Matrix *matrix);
void matrix_copy (Matrix *to, const Matrix *from);

/* The same numbers in every run, between -0.5 and 0.5 off the diagonal. A @diagonal of n makes the
 * matrix positive definite. */
void matrix_fill (Matrix *matrix, double diagonal);

/* How far L Lᵀ is from A, relative to the size of A: a few times DBL_EPSILON for a right factor. */
double matrix_residual (const Matrix *a, const Matrix *l);

typedef struct {
  WeftVar *var; /* stands for the values */
  double *values;
  int first_row, n_rows;
  int first_column, n_columns;
} Tile;

/* The tiles on and below the diagonal, row by row. The last row and column may be narrower. */
typedef struct {
  int side;
  gsize n_tiles;
  Tile *tiles;
} TiledMatrix;

TiledMatrix *tiled_matrix_new (WeftEngine *engine, int n, int tile_size, GError **error);
Tile *tiled_matrix_get (const TiledMatrix *tiled, int row, int column);

/* No operation may be pending on the tiles during these three. */
void tiled_matrix_load (TiledMatrix *tiled, const Matrix *from);
void tiled_matrix_store (const TiledMatrix *tiled, Matrix *to);
void tiled_matrix_free (TiledMatrix *tiled);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Matrix, matrix_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (TiledMatrix, tiled_matrix_free)
