/* SPDX-License-Identifier: Apache-2.0 */

/* How a communicator begins and ends. */

#include "comm-private.h"

WeftMpiComm *
weft_mpi_comm_ref (WeftMpiComm *comm)
{
  atomic_fetch_add_explicit (&comm->n_refs, 1, memory_order_relaxed);
  return comm;
}

void
weft_mpi_comm_unref (WeftMpiComm *comm)
{
  if (atomic_fetch_sub_explicit (&comm->n_refs, 1, memory_order_acq_rel) > 1)
    return;

  weft_mpi_program_free (comm->program);
  weft_mpi_protocol_free (comm->protocol);
  weft_mpi_collectives_free (comm->collectives);
  weft_mpi_notices_free (comm->notices);
  weft_mpi_messages_free (comm->messages);
  weft_mpi_requests_free (comm->requests);
  pthread_cond_destroy (&comm->wake_up);
  pthread_mutex_destroy (&comm->queue_lock);
  pthread_mutex_destroy (&comm->mpi_lock);
  g_free (atomic_load_explicit (&comm->deadlock, memory_order_relaxed));
  g_free (comm->counts);
  g_free (comm);
}

gboolean
weft_mpi_comm_may_call_mpi (const WeftMpiComm *comm)
{
  return !comm->is_funneled || pthread_equal (pthread_self (), comm->main_thread);
}

GError *
weft_mpi_comm_check_deadlock (WeftMpiComm *comm)
{
  const char *text = atomic_load_explicit (&comm->deadlock, memory_order_acquire);

  return text != NULL ? g_error_new_literal (WEFT_MPI_ERROR, WEFT_MPI_ERROR_MISMATCH, text) : NULL;
}

GError *
weft_mpi_comm_check_open (WeftMpiComm *comm)
{
  GError *error = weft_mpi_comm_check_deadlock (comm);

  return error == NULL && atomic_load_explicit (&comm->is_closing, memory_order_relaxed)
             ? weft_mpi_new_closed_error ()
             : error;
}

static const char *
get_level_name (int level)
{
  if (level == MPI_THREAD_SINGLE)
    return "MPI_THREAD_SINGLE";
  return level == MPI_THREAD_FUNNELED ? "MPI_THREAD_FUNNELED" : "MPI_THREAD_SERIALIZED";
}

/* These checks come first, since a rank that fails them cannot tell the others. */
static gboolean
check_caller (MPI_Comm ranks, int *level, GError **error)
{
  int is_main, is_inter;

  MPI_Query_thread (level);
  MPI_Is_thread_main (&is_main);
  if (*level < MPI_THREAD_SERIALIZED && !is_main) {
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_THREAD_LEVEL,
                 "MPI has %s, so only the thread that initialised it may use it",
                 get_level_name (*level));
    return FALSE;
  }

  MPI_Comm_test_inter (ranks, &is_inter);
  return !is_inter || weft_mpi_fail_argument (error, "An intercommunicator is not supported");
}

/* MPI_THREAD_SERIALIZED will not do: the host cannot know when the engine's threads call MPI. */
static gboolean
check_level (const WeftMpiComm *comm, int level, GError **error)
{
  if (comm->is_blocking || level == MPI_THREAD_MULTIPLE)
    return TRUE;

  g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_THREAD_LEVEL,
               "%s needs MPI_THREAD_MULTIPLE, and MPI has %s: ask MPI_Init_thread() for it, or "
               "use NaiveEngine",
               weft_engine_get_name (comm->engine), get_level_name (level));
  return FALSE;
}

static gboolean
duplicate (WeftMpiComm *comm, MPI_Comm ranks, GError **error)
{
  int code = MPI_Comm_dup (ranks, &comm->control);

  if (code != MPI_SUCCESS)
    return weft_mpi_fail_call (error, code);

  MPI_Comm_set_errhandler (comm->control, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_dup (comm->control, &comm->managed);
  MPI_Comm_dup (comm->control, &comm->data);
  MPI_Comm_set_errhandler (comm->data, MPI_ERRORS_RETURN);
  return TRUE;
}

static void
release_mpi (WeftMpiComm *comm)
{
  weft_mpi_stall_remove_comm (comm);
  pthread_mutex_lock (&comm->mpi_lock);
  comm->is_closed = TRUE;
  MPI_Comm_free (&comm->control);
  MPI_Comm_free (&comm->data);
  MPI_Comm_free (&comm->managed);
  pthread_mutex_unlock (&comm->mpi_lock);
}

/* Takes @own, this rank's failure or NULL. It succeeds on all ranks or on none. */
static gboolean
agree (const WeftMpiComm *comm, GError *own, GError **error)
{
  int failed_rank = own != NULL ? comm->rank : comm->size;

  MPI_Allreduce (MPI_IN_PLACE, &failed_rank, 1, MPI_INT, MPI_MIN, comm->control);
  if (failed_rank == comm->size)
    return TRUE;

  g_autofree char *failure_text = weft_mpi_failure_text_new (own != NULL ? own->message : "");
  MPI_Bcast (failure_text, WEFT_MPI_FAILURE_TEXT_SIZE, MPI_CHAR, failed_rank, comm->control);
  if (own != NULL)
    g_propagate_error (error, own);
  else
    g_set_error (error, WEFT_MPI_ERROR, WEFT_MPI_ERROR_REMOTE, "Rank %d cannot join: %s",
                 failed_rank, failure_text);
  return FALSE;
}

static gboolean
open_comm (WeftMpiComm *comm, MPI_Comm ranks, int level, GError **error)
{
  GError *own = NULL;

  if (!duplicate (comm, ranks, error))
    return FALSE;

  if (check_level (comm, level, &own))
    weft_mpi_progress_start (comm, &own);
  if (agree (comm, own, error))
    return TRUE;

  weft_mpi_progress_stop (comm);
  release_mpi (comm);
  return FALSE;
}

static WeftMpiComm *
allocate_comm (WeftEngine *engine, MPI_Comm ranks, int level)
{
  WeftMpiComm *comm = weft_mpi_alloc (sizeof *comm);

  atomic_init (&comm->n_refs, 1);
  comm->engine = engine;
  MPI_Comm_rank (ranks, &comm->rank);
  MPI_Comm_size (ranks, &comm->size);
  comm->is_blocking = (weft_engine_get_flags (engine) & WEFT_ENGINE_PUSH_BLOCKS) != 0;
  comm->has_workers = (weft_engine_get_flags (engine) & WEFT_ENGINE_CONCURRENT) != 0;
  comm->has_teams = comm->has_workers && weft_openmp_get_team_size (engine, TRUE) > 1;
  comm->is_funneled = level < MPI_THREAD_SERIALIZED;
  comm->main_thread = pthread_self ();
  comm->stall_seconds =
      weft_settings_get_int (weft_engine_get_settings (engine), "WEFT_STALL_SECONDS");
  pthread_mutex_init (&comm->queue_lock, NULL);
  pthread_mutex_init (&comm->mpi_lock, NULL);
  pthread_cond_init (&comm->wake_up, NULL);
  comm->counts = weft_mpi_alloc (comm->size * sizeof (WeftMpiPeerCounts));
  comm->requests = weft_mpi_requests_new ();
  comm->messages = weft_mpi_messages_new (comm);
  comm->notices = weft_mpi_notices_new (comm);
  comm->collectives = weft_mpi_collectives_new (comm);
  comm->protocol = weft_mpi_protocol_new (comm);
  comm->program = weft_mpi_program_new (comm);
  return comm;
}

WeftMpiComm *
weft_mpi_comm_new (WeftEngine *engine, MPI_Comm ranks, GError **error)
{
  WEFT_MPI_DEFER_CANCELLATION;

  int level;

  if (engine == NULL || ranks == MPI_COMM_NULL) {
    weft_mpi_fail_argument (error, "The %s",
                            engine == NULL ? "engine is NULL" : "communicator is MPI_COMM_NULL");
    return NULL;
  }
  if (!weft_mpi_runtime_start (error) || !check_caller (ranks, &level, error))
    return NULL;

  WeftMpiComm *comm = allocate_comm (engine, ranks, level);
  if (!open_comm (comm, ranks, level, error)) {
    weft_mpi_comm_unref (comm);
    return NULL;
  }

  weft_mpi_program_open (comm->program);
  weft_mpi_trace_join (comm);
  weft_engine_ref (engine);
  weft_mpi_stall_add_comm (comm);
  weft_mpi_runtime_add (comm);
  return comm;
}

/* It stays in flight for good, since it must answer the collectives of ranks that have yet to hear
 * of the deadlock. */
void
weft_mpi_comm_abandon (WeftMpiComm *comm, const char *text)
{
  if (atomic_load_explicit (&comm->deadlock, memory_order_relaxed) != NULL)
    return;

  pthread_mutex_lock (&comm->queue_lock);
  atomic_store_explicit (&comm->deadlock, g_strdup (text), memory_order_release);
  comm->n_in_flight++;
  weft_mpi_progress_wake_if_idle (comm);
  pthread_mutex_unlock (&comm->queue_lock);

  weft_mpi_transfer_withdraw_all (comm, text);
  weft_mpi_messages_abandon (comm->messages);
  weft_mpi_collectives_leave (comm->collectives);
  weft_mpi_protocol_break (comm->protocol);
}

static void
begin_to_close (WeftMpiComm *comm, const char *cause)
{
  pthread_mutex_lock (&comm->queue_lock);
  atomic_store_explicit (&comm->is_closing, TRUE, memory_order_relaxed);
  pthread_mutex_unlock (&comm->queue_lock);
  if (cause != NULL)
    weft_mpi_transfer_withdraw_all (comm, cause);

  pthread_mutex_lock (&comm->mpi_lock);
  weft_mpi_messages_leave (comm->messages);
  weft_mpi_collectives_leave (comm->collectives);
  pthread_mutex_unlock (&comm->mpi_lock);

  /* This may wait for data that needs both the leaves above and the progress thread. */
  weft_mpi_program_begin_to_close (comm->program, cause != NULL);
  weft_mpi_progress_stop (comm);
}

/* The vote to leave is an outstanding request until all ranks have cast it, so this covers it. */
static gboolean
is_over (WeftMpiComm *comm)
{
  pthread_mutex_lock (&comm->mpi_lock);
  pthread_mutex_lock (&comm->queue_lock);
  gboolean result = comm->pending.length == 0 && weft_mpi_requests_are_over (comm->requests) &&
                    weft_mpi_messages_has_left (comm->messages) &&
                    weft_mpi_notices_are_over (comm->notices) &&
                    weft_mpi_protocol_is_over (comm->protocol);
  pthread_mutex_unlock (&comm->queue_lock);
  pthread_mutex_unlock (&comm->mpi_lock);
  return result;
}

void
weft_mpi_comm_close_all (GList *comms, const char *cause)
{
  gboolean are_over = FALSE;
  g_auto (WeftMpiWaiter) waiter = { 0 };

  for (GList *link = comms; link != NULL; link = link->next)
    begin_to_close (link->data, cause);

  while (!are_over) {
    gboolean has_progressed = FALSE;

    are_over = TRUE;
    for (GList *link = comms; link != NULL; link = link->next) {
      has_progressed |= weft_mpi_progress_poll (link->data);
      are_over &= is_over (link->data);
    }
    if (!are_over)
      weft_mpi_progress_back_off (&waiter, has_progressed);
  }

  for (GList *link = comms; link != NULL; link = link->next)
    release_mpi (link->data);
}

void
weft_mpi_comm_free (WeftMpiComm *comm)
{
  WEFT_MPI_DEFER_CANCELLATION;

  /* In a child its locks may be held, and its messages are the parent's. */
  if (comm == NULL || weft_mpi_runtime_is_inherited ())
    return;

  if (weft_mpi_runtime_remove (comm))
    weft_mpi_comm_close_all (&(GList){ .data = comm }, NULL);
  weft_mpi_program_close (comm->program);
  weft_mpi_staging_clear (comm);
  weft_engine_unref (comm->engine);
  weft_mpi_comm_unref (comm);
}

int
weft_mpi_comm_get_rank (const WeftMpiComm *comm)
{
  g_return_val_if_fail (comm != NULL, -1);

  return comm->rank;
}

int
weft_mpi_comm_get_size (const WeftMpiComm *comm)
{
  g_return_val_if_fail (comm != NULL, 0);

  return comm->size;
}
