/* SPDX-License-Identifier: Apache-2.0 */

/* Transfers of buffers between MPI ranks, as operations, and managed data with a home rank. The
 * pkg-config name is weft-1-mpi. doc/mpi.md and doc/ranks.md have the rules. */

#pragma once

#include <mpi.h>
#include <weft/weft.h>

G_BEGIN_DECLS

/* The domain of the plugin's errors. */
#define WEFT_MPI_ERROR (weft_mpi_error_quark ())

/* The codes in the domain WEFT_MPI_ERROR. */
typedef enum {
  WEFT_MPI_ERROR_FAILED,       /* MPI refused a call */
  WEFT_MPI_ERROR_THREAD_LEVEL, /* MPI's thread level is too low for the engine or the thread */
  WEFT_MPI_ERROR_REMOTE,       /* another rank has no data to give; the message says why */
  WEFT_MPI_ERROR_MISMATCH,     /* the ranks disagree on a size or a call, or are in a deadlock */
  WEFT_MPI_ERROR_CLOSED,       /* a rank has freed the communicator, or MPI is finalised */
} WeftMpiError;

/* The value of WEFT_MPI_ERROR, for bindings. */
WEFT_AVAILABLE_IN_1_0 GQuark weft_mpi_error_quark (void);

/* The ranks of an MPI communicator, each with an engine. Its messages never meet the host's. */
typedef struct WeftMpiComm WeftMpiComm;

/* Every rank of @ranks calls it, and it blocks as MPI_Comm_dup() does. It keeps a reference to
 * @engine, and does not need @ranks afterwards. If nobody has initialised MPI it does so, and MPI
 * is then finalised by an exit with status 0.
 *
 * Errors: THREAD_LEVEL if pushes to @engine do not block and MPI has less than
 * MPI_THREAD_MULTIPLE; REMOTE if the call fails on another rank; CLOSED; FAILED; and in WEFT_ERROR,
 * INVALID_ARGUMENT, NO_RESOURCES and FORKED. */
WEFT_AVAILABLE_IN_1_0 WeftMpiComm *weft_mpi_comm_new (WeftEngine *engine, MPI_Comm ranks,
                                                      GError **error);

/* Waits until the transfers pushed on @comm, which may be NULL, have ended, and every rank has
 * freed it. Whatever other ranks expect beyond those transfers fails there with CLOSED, and what
 * they send is dropped. Not from inside an operation. */
WEFT_AVAILABLE_IN_1_0 void weft_mpi_comm_free (WeftMpiComm *comm);

/* The calling process's rank. */
WEFT_AVAILABLE_IN_1_0 int weft_mpi_comm_get_rank (const WeftMpiComm *comm);

/* The number of ranks. */
WEFT_AVAILABLE_IN_1_0 int weft_mpi_comm_get_size (const WeftMpiComm *comm);

/* Each of the next five pushes a transfer of whole buffers, which are the engine's and may be on
 * any context. The nth send to a rank meets that rank's nth receive from this one, and the nth
 * collective the nth of every rank. Any thread may call them, but calls that race have no order.
 *
 * A transfer fails, at a wait, with REMOTE, MISMATCH, CLOSED or FAILED. After a deadlock between
 * ranks, all that are pending on @comm and all later calls fail with MISMATCH.
 *
 * The call's own errors are that, CLOSED, THREAD_LEVEL, FORKED, and those of weft_engine_push() and
 * weft_buffer_new(). A refused call still counts in the order, and the ranks that expect its data
 * get REMOTE: do not repeat it on this rank alone. */

/* Reads @buffer. Here and below, MPI_PROC_NULL is a peer with which nothing happens. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_mpi_send (WeftMpiComm *comm, WeftBuffer *buffer,
                                              int destination, GError **error);

/* Writes @buffer, which must have the size of the one that is sent. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_mpi_receive (WeftMpiComm *comm, WeftBuffer *buffer, int source,
                                                 GError **error);

/* A send and a receive, of two different buffers, as one operation. Neither waits for the other,
 * even under NaiveEngine. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_mpi_send_receive (WeftMpiComm *comm, WeftBuffer *outgoing,
                                                      int destination, WeftBuffer *incoming,
                                                      int source, GError **error);

/* Reads @buffer on @root, and writes it on the other ranks. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_mpi_broadcast (WeftMpiComm *comm, WeftBuffer *buffer, int root,
                                                   GError **error);

/* Combines every rank's @from, element by element, into every rank's @to, which may be the same
 * buffer. They hold at most G_MAXINT elements of @type. A @type or @reduction of
 * your own must live until the transfer has ended. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_mpi_all_reduce (WeftMpiComm *comm, WeftBuffer *to,
                                                    WeftBuffer *from, MPI_Datatype type,
                                                    MPI_Op reduction, GError **error);

/* weft_var_wait() on the variable of @buffer, with less delay if a transfer on @comm writes it: the
 * calling thread first drives MPI itself, until that ends or nothing has moved for 5 ms. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_mpi_wait (WeftMpiComm *comm, WeftBuffer *buffer,
                                              GError **error);

/* Data across ranks. Every rank makes the same calls in the same order, from one thread at a time
 * and not from inside an operation. Between two of its waits it pushes as many collectives on
 * @comm as the others. Weft finds the messages.
 *
 * All of these calls have the errors INVALID_ARGUMENT and CAPTURE, in WEFT_ERROR, which leave
 * everything as it was; CLOSED, THREAD_LEVEL and FORKED; and MISMATCH, once the ranks' calls are
 * known to differ. A mismatch is final for the data of @comm. */

/* Makes managed data of @size bytes whose value is kept on rank @home. It has no value and no
 * memory until its first write. Only the pushes below can use it. Of the calls in weft-data.h:
 *
 * - weft_data_free(), _get_size() and _set_name() concern one rank, and any thread may call them.
 *   The data may outlive @comm.
 * - weft_data_set_reducer() and _set_partials() are among the calls that every rank makes.
 * - Waits, weft_data_read() and leases for reading work on @home alone, and not while other ranks
 *   hold contributions to a reduction. */
WEFT_AVAILABLE_IN_1_1 WeftData *weft_mpi_data_new (WeftMpiComm *comm, gsize size, int home,
                                                   GError **error);

/* Gives -1 for data that weft_mpi_data_new() did not make. Any thread may call it. */
WEFT_AVAILABLE_IN_1_1 int weft_mpi_data_get_home (const WeftData *data);

/* The home of block (@row, @column) of a matrix that is dealt out cyclically over a grid of all
 * ranks, which are numbered row by row. The grid has @grid_rows rows, which must divide the number
 * of ranks, or the result is -1. With 0 it is as square as can be, and no taller than wide. Any
 * thread may call it. */
WEFT_AVAILABLE_IN_1_1 int weft_mpi_block_cyclic (const WeftMpiComm *comm, gsize row, gsize column,
                                                 int grid_rows);

/* In place of a rank: the one that weft_mpi_push() chooses. */
#define WEFT_MPI_AT_HOME G_MININT

/* The next two for bindings: @op_size is the size of WeftOpDesc as the caller knows it. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_mpi_push_sized (WeftMpiComm *comm, int rank,
                                                    const WeftOpDesc *op, gsize op_size,
                                                    GError **error);

/* Pushes @op on one rank: the home of the first data that it updates or overwrites, or else of the
 * first that it reads, or else of the first that it reduces. Its inputs are sent there, and what it
 * writes is sent home. Its variables, and data with no home, mean something on that rank only. The
 * other ranks call its destroy before they return.
 *
 * The ranks must agree on the name and the uses. The function, its data, the context and the rest
 * are not compared. What only the running rank can refuse, such as an operation that does not fit
 * its budget, becomes a failure of the operation, so that every rank's push has the same result.
 * WEFT_OP_NO_WAIT is ignored for the same reason. */
static inline gboolean
weft_mpi_push (WeftMpiComm *comm, const WeftOpDesc *op, GError **error)
{
  return weft_mpi_push_sized (comm, WEFT_MPI_AT_HOME, op, sizeof (WeftOpDesc), error);
}

/* As weft_mpi_push(), on @rank. */
static inline gboolean
weft_mpi_push_on (WeftMpiComm *comm, int rank, const WeftOpDesc *op, GError **error)
{
  return weft_mpi_push_sized (comm, rank, op, sizeof (WeftOpDesc), error);
}

/* Waits for the value of @data and for all ranks, and copies it to @to on every rank where that is
 * not NULL. It succeeds on all ranks or on none. If there is no value, it goes on as
 * weft_mpi_wait_all(), and gives that error. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_mpi_data_read (WeftMpiComm *comm, WeftData *data, gpointer to,
                                                   GError **error);

/* Does weft_engine_wait_all() on every rank, and gives the same result on all. A failure keeps its
 * domain and code, and its message begins with its rank and operation: "Rank 2: load: Disk full".
 * All other failures then count as reported too, so every rank can retry. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_mpi_wait_all (WeftMpiComm *comm, GError **error);

/* Frees the copies that ranks other than its home have of @data, or with NULL of all data, after
 * the operations that use them. It sends nothing and does not wait. No result depends on it. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_mpi_drop_copies (WeftMpiComm *comm, WeftData *data,
                                                     GError **error);

/* Sets the bytes of copies that one rank may keep. All copies are dropped before an operation that
 * would pass it. At first it is a quarter of the smallest WEFT_CPU_MEMORY among the ranks. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_mpi_set_copy_budget (WeftMpiComm *comm, guint64 size,
                                                         GError **error);

/* The values of data with a home that this rank has been asked to move, counted at the push. */
typedef enum {
  WEFT_MPI_SENDS,
  WEFT_MPI_RECEIVES,
  WEFT_MPI_BYTES_SENT,
  WEFT_MPI_BYTES_RECEIVED,
} WeftMpiCounter;

/* Gives 0 for a counter that this release does not know. Any thread may call it. */
WEFT_AVAILABLE_IN_1_1 guint64 weft_mpi_get_counter (const WeftMpiComm *comm,
                                                    WeftMpiCounter counter);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (WeftMpiComm, weft_mpi_comm_free)

G_END_DECLS
