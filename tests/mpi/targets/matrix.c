/* SPDX-License-Identifier: Apache-2.0 */

/* One timed Cholesky factorisation, and the check of its result. */

#include "runtime.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

/* Diagonally dominant, and so positive definite. */
static double
get_element (int row, int column, int n)
{
  guint32 bits = (guint32) MAX (row, column) * 2654435761U ^ (guint32) MIN (row, column) * 40503U;

  return row == column ? n : (bits * 2246822519U >> 8) * 0x1p-24 - 0.5;
}

void
matrix_fill_block (const Block *block, int n)
{
  for (int j = 0; j < block->n_columns; j++)
    for (int i = 0; i < block->n_rows; i++)
      block->values[j * block->stride + i] =
          get_element (block->first_row + i, block->first_column + j, n);
}

/* Sets @y to L @x or to Lᵀ @x, on all ranks. */
static void
multiply (const GArray *blocks, gboolean transposes, const double *x, double *y, int n)
{
  for (guint b = 0; b < blocks->len; b++) {
    const Block *block = &g_array_index (blocks, Block, b);

    for (int j = 0; j < block->n_columns; j++) {
      int column = block->first_column + j;

      for (int i = MAX (column - block->first_row, 0); i < block->n_rows; i++) {
        int row = block->first_row + i;

        y[transposes ? column : row] +=
            block->values[j * block->stride + i] * x[transposes ? row : column];
      }
    }
  }
  MPI_Allreduce (MPI_IN_PLACE, y, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* The largest difference between L Lᵀ x and A x in this rank's share of the rows. */
static double
find_residual (const Job *job)
{
  g_autoptr (GArray) blocks = g_array_new (FALSE, FALSE, sizeof (Block));
  g_autofree double *x = g_new0 (double, 3 * (gsize) job->n);
  double *half = x + job->n, *whole = half + job->n, residual = 0;

  runtime.list_blocks (job, blocks);
  for (int i = 0; i < job->n; i++)
    x[i] = 1 + i % 7 / 7.0;
  multiply (blocks, TRUE, x, half, job->n);
  multiply (blocks, FALSE, half, whole, job->n);

  for (int i = job->rank; i < job->n; i += job->n_ranks) {
    for (int j = 0; j < job->n; j++)
      whole[i] -= get_element (i, j, job->n) * x[j];
    residual = isnan (whole[i]) ? INFINITY : fmax (residual, fabs (whole[i]) / job->n);
  }
  return residual;
}

/* The host of a virtual machine may take back huge pages that have been free for a few seconds, and
 * their next use then costs a hundred times as much. Without this, a runtime's time would depend on
 * how much memory the program before it has freed. */
static void
warm_free_memory (const Job *job)
{
  gsize size = sizeof (double) * job->n * job->n / 2 / job->n_ranks;
  void *memory = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (memory == MAP_FAILED)
    g_error ("Not enough memory for a second matrix");
  madvise (memory, size, MADV_HUGEPAGE);
  memset (memory, 1, size);
  munmap (memory, size);
}

void
measure_cholesky (const Job *job)
{
  openblas_set_num_threads (1);
  runtime.make_matrix (job);
  warm_free_memory (job);

  double start = start_clock ();
  runtime.factor (job);
  double seconds = stop_clock (start), residual = find_residual (job);

  if (residual > 16 * DBL_EPSILON * job->n)
    g_error ("The factor is wrong: its residual is %g", residual);
  if (job->rank == 0)
    g_print ("seconds=%.6g\n", seconds);
}
