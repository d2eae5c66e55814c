/* SPDX-License-Identifier: Apache-2.0 */

/* The life of a communicator's program, and what all of its calls have in common. */

#include "program-private.h"

/* The share of a host's budget that copies may take, unless the program says otherwise. */
#define COPY_BUDGET_DIVISOR 4

WeftMpiProgram *
weft_mpi_program_new (WeftMpiComm *comm)
{
  WeftMpiProgram *program = weft_mpi_alloc (sizeof *program);

  program->funcs = weft_mpi_proxy_funcs;
  program->comm = comm;
  program->engine = comm->engine;
  program->rank = comm->rank;
  program->size = comm->size;
  program->protocol = comm->protocol;
  program->protocol->history = &program->history;
  program->copy_sizes = weft_mpi_alloc (comm->size * sizeof (guint64));
  weft_mpi_history_restart (&program->history);
  program->copies = g_ptr_array_new ();
  pthread_mutex_init (&program->copies_lock, NULL);
  weft_mpi_failures_open (program);
  return program;
}

void
weft_mpi_program_open (WeftMpiProgram *program)
{
  guint64 host_budget;

  if (!weft_engine_get_memory (program->engine, (WeftContext){ WEFT_DEVICE_CPU, 0 }, &host_budget,
                               WEFT_MEMORY_BUDGET + 1, NULL))
    host_budget = G_MAXINT64;

  gint64 budget = (gint64) (host_budget / COPY_BUDGET_DIVISOR);
  MPI_Allreduce (MPI_IN_PLACE, &budget, 1, MPI_INT64_T, MPI_MIN, program->comm->managed);
  program->copy_budget = budget;

  if (!program->comm->has_workers) {
    while ((program->protocol->endpoints_var = weft_var_new (program->engine)) == NULL)
      g_thread_yield ();
  }
}

void
weft_mpi_program_begin_to_close (WeftMpiProgram *program, gboolean at_once)
{
  if (!at_once)
    weft_mpi_endpoints_flush (program->protocol);
  atomic_store_explicit (&program->protocol->is_used, TRUE, memory_order_relaxed);
  pthread_mutex_lock (&program->comm->mpi_lock);
  weft_mpi_program_count_call (program, WEFT_MPI_CALL_CLOSE, NULL, 0);
  atomic_store_explicit (&program->protocol->n_calls_ended, G_MAXUINT64, memory_order_release);
  weft_mpi_mismatch_begin_to_close (program->protocol, at_once);
  pthread_mutex_unlock (&program->comm->mpi_lock);
}

void
weft_mpi_program_close (WeftMpiProgram *program)
{
  WeftMpiProtocol *protocol = program->protocol;

  if (program->rank == 0 && !protocol->is_reported && protocol->verdict[0] != '\0')
    g_log ("Weft", G_LOG_LEVEL_WARNING, "When the communicator was freed: %s", protocol->verdict);
  g_clear_pointer (&protocol->endpoints_var, weft_var_drop);
}

void
weft_mpi_program_free (WeftMpiProgram *program)
{
  weft_mpi_failures_close (program);
  pthread_mutex_destroy (&program->copies_lock);
  g_ptr_array_unref (program->copies);
  g_free (program->copy_sizes);
  g_free (program->history.samples);
  g_free (program);
}

static gboolean
is_broken (const WeftMpiProgram *program)
{
  return atomic_load_explicit (&program->protocol->is_broken, memory_order_seq_cst);
}

static GError *
find_obstacle (const WeftMpiComm *comm, gboolean waits)
{
  if (atomic_load_explicit (&comm->is_closing, memory_order_relaxed))
    return weft_mpi_new_closed_error ();
  if (comm->is_funneled && !weft_mpi_comm_may_call_mpi (comm))
    return g_error_new_literal (WEFT_MPI_ERROR, WEFT_MPI_ERROR_THREAD_LEVEL,
                                "MPI has less than MPI_THREAD_SERIALIZED, so only the thread that "
                                "initialised it may use data with a home");
  if (weft_engine_is_capturing (comm->engine))
    return g_error_new_literal (WEFT_ERROR, WEFT_ERROR_CAPTURE,
                                "A capture cannot record calls on data with a home");
  return !waits && is_broken (comm->program) ? weft_mpi_protocol_new_error (comm->protocol) : NULL;
}

WeftMpiProgram *
weft_mpi_program_enter (WeftMpiComm *comm, gboolean waits, GError **error)
{
  if (comm == NULL) {
    weft_mpi_fail_argument (error, "The communicator is NULL");
    return NULL;
  }
  if (!weft_mpi_runtime_check_process (error))
    return NULL;

  GError *obstacle = find_obstacle (comm, waits);
  if (obstacle != NULL) {
    g_propagate_error (error, obstacle);
    return NULL;
  }
  if (atomic_exchange_explicit (&comm->protocol->is_in_call, TRUE, memory_order_seq_cst)) {
    weft_mpi_fail_argument (error, "Another call on the communicator's data has not returned: make "
                                   "them one at a time, and not from inside an operation");
    return NULL;
  }

  /* The progress thread needs a timer from now on. */
  if (G_UNLIKELY (comm->program->history.n_calls == 0)) {
    atomic_store_explicit (&comm->protocol->is_used, TRUE, memory_order_relaxed);
    weft_mpi_progress_wake (comm);
  }
  return comm->program;
}

void
weft_mpi_program_leave (WeftMpiProgram *program)
{
  atomic_store_explicit (&program->protocol->n_calls_ended, program->history.n_calls,
                         memory_order_release);
  atomic_store_explicit (&program->protocol->is_waiting, FALSE, memory_order_relaxed);
  atomic_store_explicit (&program->protocol->is_in_call, FALSE, memory_order_release);
}

/* What a rank does about a mismatch must not pass for its cause. */
void
weft_mpi_program_count_call (WeftMpiProgram *program, WeftMpiCallKind kind, const char *name,
                             guint64 arguments)
{
  if (!is_broken (program))
    weft_mpi_history_add (&program->history, &program->protocol->samples_lock, kind, name,
                          arguments);
}

void
weft_mpi_program_count_wait (WeftMpiProgram *program, WeftMpiCallKind kind, guint64 arguments)
{
  pthread_mutex_lock (&program->comm->queue_lock);
  WeftMpiEndpoint *oldest = g_queue_peek_head (&program->protocol->pending);
  guint64 n_collectives = program->comm->n_collectives;

  /* A claim says more from now on. */
  if (oldest != NULL)
    oldest->n_checks = 0;
  weft_mpi_program_count_call (program, kind, NULL,
                               weft_mpi_hash_add (arguments, 0) + n_collectives);
  atomic_store_explicit (&program->protocol->is_waiting, TRUE, memory_order_release);
  pthread_mutex_unlock (&program->comm->queue_lock);
}

guint64
weft_mpi_get_counter (const WeftMpiComm *comm, WeftMpiCounter counter)
{
  g_return_val_if_fail (comm != NULL, 0);

  return (guint) counter < WEFT_MPI_N_COUNTERS
             ? atomic_load_explicit (&comm->program->counters[counter], memory_order_relaxed)
             : 0;
}

int
weft_mpi_block_cyclic (const WeftMpiComm *comm, gsize row, gsize column, int grid_rows)
{
  g_return_val_if_fail (comm != NULL, -1);

  if (grid_rows == 0) {
    for (int rows = 1; rows <= comm->size / rows; rows++)
      grid_rows = comm->size % rows == 0 ? rows : grid_rows;
  }
  if (grid_rows <= 0 || comm->size % grid_rows != 0)
    return -1;

  int grid_columns = comm->size / grid_rows;
  return (int) (row % grid_rows) * grid_columns + (int) (column % grid_columns);
}
