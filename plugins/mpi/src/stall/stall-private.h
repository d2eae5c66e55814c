/* SPDX-License-Identifier: Apache-2.0 */

/* What a process does when none of its communicators has made progress for a while. It says what it
 * waits for, and finds out whether the ranks are in a deadlock.
 *
 * The state is the process's, since a cycle of waits may pass through several communicators. An
 * epoch is a time without progress on any of them. A process is blocked if only a message can make
 * it go on, and then it stays blocked for the rest of the epoch. */

#pragma once

#include "../comm-private.h"

/* One poller at a time looks into a stall, and owns this meanwhile. */
typedef struct {
  guint64 epoch;
  GPtrArray *comms;    /* the open ones, oldest first */
  GArray *waits;       /* of WeftMpiWait */
  gboolean is_moving;  /* something is under way that needs no further call on any rank */
  gboolean is_blocked; /* it has been found to be */
} WeftMpiStall;

/* stall.c */

/* Whether its epoch still lasts. */
gboolean weft_mpi_stall_lasts (const WeftMpiStall *stall);

/* Gives FALSE unless the process is certain to be blocked. */
gboolean weft_mpi_stall_check_blocked (WeftMpiStall *stall);

/* Gives text for g_free(), such as "rank 1 waits for a buffer from rank 0". */
char *weft_mpi_stall_describe (const WeftMpiStall *stall, const WeftMpiWait *wait);

/* Whether the engine of an open communicator holds @thread up. */
gboolean weft_mpi_stall_holds_up_thread (pid_t thread);

/* deadlock.c */

/* Sends a token along the waits of this process. */
void weft_mpi_deadlock_search (WeftMpiStall *stall);

/* Passes on the tokens that have come, or drops them. */
void weft_mpi_deadlock_take_tokens (WeftMpiStall *stall);

/* threads.c */

/* Whether no thread of the process can go on by itself, apart from the pid_t in @pollers and the
 * threads that only serve MPI or Weft. Gives FALSE if it cannot tell. */
gboolean weft_mpi_threads_are_blocked (const GArray *pollers);
