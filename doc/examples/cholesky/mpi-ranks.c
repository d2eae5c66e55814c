/* SPDX-License-Identifier: Apache-2.0 */

/* All that the example needs to run on several ranks: each tile gets a home. A step then runs at
 * the home of the tile that it updates, and Weft sends the others there. */

#include "ranks.h"

#include <weft/weft-mpi.h>

typedef struct {
  Ranks ranks;
  WeftMpiComm *comm;
  int grid_rows;
  gsize tile_size; /* of a whole one */
} Grid;

/* In a grid of one column, a rank needs the others' tiles one row at a time, and never again. With
 * a budget of the longest row, its copies use the same memory over and over. */
static gboolean
bound_copies (Grid *grid, int row, gsize tile_size, GError **error)
{
  if (row == 0)
    grid->tile_size = tile_size;
  return row == 0 || grid->grid_rows != grid->ranks.size ||
         weft_mpi_set_copy_budget (grid->comm, (guint64) (row + 1) * grid->tile_size, error);
}

static WeftData *
new_tile (const Ranks *ranks, int row, int column, gsize size, GError **error)
{
  Grid *grid = (Grid *) ranks;
  int home = weft_mpi_block_cyclic (grid->comm, row, column, grid->grid_rows);

  if (column == 0 && !bound_copies (grid, row, size, error))
    return NULL;
  return weft_mpi_data_new (grid->comm, size, home, error);
}

static gboolean
is_home (const Ranks *ranks, const WeftData *tile)
{
  return weft_mpi_data_get_home (tile) == ranks->rank;
}

static gboolean
push (const Ranks *ranks, const WeftOpDesc *op, GError **error)
{
  return weft_mpi_push (((const Grid *) ranks)->comm, op, error);
}

static gboolean
wait_all (const Ranks *ranks, GError **error)
{
  return weft_mpi_wait_all (((const Grid *) ranks)->comm, error);
}

static void
add_up (const Ranks *ranks, double *numbers, int n)
{
  MPI_Allreduce (MPI_IN_PLACE, numbers, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void
free_ranks (Ranks *ranks)
{
  weft_mpi_comm_free (((Grid *) ranks)->comm);
  g_free (ranks);
}

Ranks *
ranks_new_mpi (WeftEngine *engine, int grid_rows, GError **error)
{
  g_autoptr (WeftMpiComm) comm = weft_mpi_comm_new (engine, MPI_COMM_WORLD, error);
  if (comm == NULL)
    return NULL;

  int rank = weft_mpi_comm_get_rank (comm), size = weft_mpi_comm_get_size (comm);
  if (weft_mpi_block_cyclic (comm, 0, 0, grid_rows) < 0) {
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                 "A grid of %d ranks cannot have %d rows", size, grid_rows);
    return NULL;
  }

  Grid grid = { { engine, rank, size, new_tile, is_home, push, wait_all, add_up, free_ranks },
                g_steal_pointer (&comm),
                grid_rows,
                0 };
  return g_memdup2 (&grid, sizeof grid);
}
