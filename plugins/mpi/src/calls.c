/* SPDX-License-Identifier: Apache-2.0 */

/* The five transfers: what each reads and writes, and which arguments it refuses. */

#include "comm-private.h"

/* A call that fails here is not numbered, since there is no way to tell the other ranks. */
static gboolean
check_comm (WeftMpiComm *comm, GError **error)
{
  if (comm == NULL)
    return weft_mpi_fail_argument (error, "The communicator is NULL");
  if (!weft_mpi_runtime_check_process (error))
    return FALSE;

  GError *obstacle = weft_mpi_comm_check_open (comm);
  if (obstacle != NULL)
    g_propagate_error (error, obstacle);
  return obstacle == NULL;
}

static gboolean
check_thread (const WeftMpiComm *comm, GError **error)
{
  if (weft_mpi_comm_may_call_mpi (comm))
    return TRUE;

  g_set_error_literal (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_THREAD_LEVEL,
                       "MPI has less than MPI_THREAD_SERIALIZED, so only the thread that "
                       "initialised it may push transfers");
  return FALSE;
}

static gboolean
is_rank (const WeftMpiComm *comm, int rank)
{
  return rank >= 0 && rank < comm->size;
}

static gboolean
check_rank (const WeftMpiComm *comm, int rank, const char *role, GError **error)
{
  return is_rank (comm, rank) ||
         weft_mpi_fail_argument (error, "The %s is %d, and the ranks are 0 to %d", role, rank,
                                 comm->size - 1);
}

static gboolean
check_buffer (const WeftBuffer *buffer, GError **error)
{
  return buffer != NULL || weft_mpi_fail_argument (error, "A buffer is NULL");
}

/* Takes @refusal, which is NULL if the arguments are good. */
static gboolean
submit (WeftMpiComm *comm, WeftMpiCall *call, GError *refusal, GError **error)
{
  WEFT_MPI_DEFER_CANCELLATION;

  if (refusal == NULL) {
    call->awaited = call->written;
    return weft_mpi_staging_push (comm, call, error);
  }

  weft_mpi_transfer_refuse (comm, call, refusal);
  g_propagate_error (error, refusal);
  return FALSE;
}

static gboolean
check_side (const WeftMpiComm *comm, const WeftBuffer *buffer, int peer, const char *role,
            GError **error)
{
  return peer == MPI_PROC_NULL ||
         (check_rank (comm, peer, role, error) && check_buffer (buffer, error));
}

static gboolean
exchange (WeftMpiComm *comm, const char *name, WeftBuffer *outgoing, int destination,
          WeftBuffer *incoming, int source, GError **error)
{
  GError *refusal = NULL;

  if (!check_comm (comm, error))
    return FALSE;

  WeftMpiCall call = { .kind = WEFT_MPI_EXCHANGE,
                       .name = name,
                       .read = destination != MPI_PROC_NULL ? outgoing : NULL,
                       .written = source != MPI_PROC_NULL ? incoming : NULL,
                       .destination = is_rank (comm, destination) ? destination : MPI_PROC_NULL,
                       .source = is_rank (comm, source) ? source : MPI_PROC_NULL };

  if (check_thread (comm, &refusal) &&
      check_side (comm, outgoing, destination, "destination", &refusal) &&
      check_side (comm, incoming, source, "source", &refusal) && call.read != NULL &&
      call.read == call.written)
    weft_mpi_fail_argument (&refusal, "A send-receive needs two different buffers");
  return submit (comm, &call, refusal, error);
}

gboolean
weft_mpi_send (WeftMpiComm *comm, WeftBuffer *buffer, int destination, GError **error)
{
  return exchange (comm, "send", buffer, destination, NULL, MPI_PROC_NULL, error);
}

gboolean
weft_mpi_receive (WeftMpiComm *comm, WeftBuffer *buffer, int source, GError **error)
{
  return exchange (comm, "receive", NULL, MPI_PROC_NULL, buffer, source, error);
}

gboolean
weft_mpi_send_receive (WeftMpiComm *comm, WeftBuffer *outgoing, int destination,
                       WeftBuffer *incoming, int source, GError **error)
{
  return exchange (comm, "send-receive", outgoing, destination, incoming, source, error);
}

gboolean
weft_mpi_broadcast (WeftMpiComm *comm, WeftBuffer *buffer, int root, GError **error)
{
  GError *refusal = NULL;

  if (!check_comm (comm, error))
    return FALSE;

  WeftMpiCall call = { .kind = WEFT_MPI_BROADCAST,
                       .name = "broadcast",
                       .read = root == comm->rank ? buffer : NULL,
                       .written = root == comm->rank ? NULL : buffer,
                       .root = root,
                       .signature = -1 - (gint64) root };

  if (check_thread (comm, &refusal) && check_rank (comm, root, "root", &refusal))
    check_buffer (buffer, &refusal);
  return submit (comm, &call, refusal, error);
}

static gboolean
count_elements (WeftMpiCall *call, GError **error)
{
  gsize size = weft_buffer_get_size (call->read);
  MPI_Aint start, extent, true_start, true_extent;

  if (size != weft_buffer_get_size (call->written))
    return weft_mpi_fail_argument (error, "The source has %zu bytes, and the target %zu", size,
                                   weft_buffer_get_size (call->written));
  if (call->type == MPI_DATATYPE_NULL || call->reduction == MPI_OP_NULL)
    return weft_mpi_fail_argument (error, "The type or the reduction is a null handle");

  MPI_Type_get_extent (call->type, &start, &extent);
  MPI_Type_get_true_extent (call->type, &true_start, &true_extent);
  if (extent <= 0 || true_start < 0 || true_start + true_extent > extent)
    return weft_mpi_fail_argument (error, "The type is empty, or reaches outside its extent");
  if (size % extent != 0)
    return weft_mpi_fail_argument (error, "%zu bytes are no whole number of elements of %zu", size,
                                   (gsize) extent);
  if (size / extent > G_MAXINT)
    return weft_mpi_fail_argument (error, "MPI can reduce %d elements, and these are %zu", G_MAXINT,
                                   size / extent);

  call->count = (int) (size / extent);
  call->signature = weft_mpi_hash_reduction (call->count, call->type, call->reduction);
  return TRUE;
}

gboolean
weft_mpi_all_reduce (WeftMpiComm *comm, WeftBuffer *to, WeftBuffer *from, MPI_Datatype type,
                     MPI_Op reduction, GError **error)
{
  WEFT_MPI_DEFER_CANCELLATION;

  GError *refusal = NULL;
  WeftMpiCall call = { .kind = WEFT_MPI_ALL_REDUCE,
                       .name = "all-reduce",
                       .read = from,
                       .written = to,
                       .type = type,
                       .reduction = reduction };

  if (!check_comm (comm, error))
    return FALSE;

  if (check_thread (comm, &refusal) && check_buffer (to, &refusal) && check_buffer (from, &refusal))
    count_elements (&call, &refusal);
  return submit (comm, &call, refusal, error);
}
