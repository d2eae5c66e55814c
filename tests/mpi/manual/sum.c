/* SPDX-License-Identifier: Apache-2.0 */

/* The first program of doc/mpi.md, which test-shell.sh builds and runs. */

#include <weft/weft-mpi.h>

int
main (void)
{
  g_autoptr (GError) error = NULL;
  WeftEngine *engine = weft_engine_get_default (&error);
  g_autoptr (WeftMpiComm) comm = engine ? weft_mpi_comm_new (engine, MPI_COMM_WORLD, &error) : NULL;
  g_autoptr (WeftBuffer) sum =
      comm ? weft_buffer_new (engine, (WeftContext){ 0 }, sizeof (int), &error) : NULL;
  if (sum == NULL)
    g_error ("%s", error->message);

  int *number = weft_buffer_get_data (sum);
  *number = weft_mpi_comm_get_rank (comm);
  if (!weft_mpi_all_reduce (comm, sum, sum, MPI_INT, MPI_SUM, &error) ||
      !weft_mpi_wait (comm, sum, &error))
    g_error ("%s", error->message);
  g_print ("%d\n", *number);
}
