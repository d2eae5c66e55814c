/* SPDX-License-Identifier: Apache-2.0 */

/* Linked into the Cholesky example, this takes the place of OpenBLAS's C += alpha A Bᵀ. It leaves
 * out the last term of one element, which the check of the residual has to notice. */

#include <cblas.h>

void
cblas_dgemm (enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE transa, enum CBLAS_TRANSPOSE transb,
             blasint m, blasint n, blasint k, double alpha, const double *a, blasint lda,
             const double *b, blasint ldb, double beta, double *c, blasint ldc)
{
  for (blasint column = 0; column < n; column++) {
    for (blasint row = 0; row < m; row++) {
      blasint n_terms = row == 0 && column == 0 ? k - 1 : k;

      for (blasint i = 0; i < n_terms; i++)
        c[column * ldc + row] += alpha * a[i * lda + row] * b[i * ldb + column];
    }
  }
}
