/* SPDX-License-Identifier: Apache-2.0 */

/* Seeing what engines did and are doing: doc/watching.md. All this knows the engines that are a
 * policy or are built on the tracker, as the three built-in ones are. */

#pragma once

#include <weft/weft-var.h>

G_BEGIN_DECLS

/* Writes to @path, as Chrome trace JSON, the operations that are pushed from now on to any engine.
 * A process has one trace at a time, which its exit stops.
 *
 * Errors: one of G_FILE_ERROR that names the path; INVALID_ARGUMENT for no path, or if a trace is
 * being written; NO_RESOURCES. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_trace_start (const char *path, GError **error);

/* Completes the file, however the trace was started. It waits for no operation, and those that have
 * not ended are left out. Without a trace it does nothing.
 *
 * Errors: one of G_FILE_ERROR, if not all could be written. The trace is stopped all the same. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_trace_stop (GError **error);

/* Which end of a message a process has. */
typedef enum {
  WEFT_MESSAGE_SEND,
  WEFT_MESSAGE_RECEIVE,
} WeftMessageEnd;

/* For a library that passes messages between processes: notes one end of a message of @size bytes,
 * by which `weft report` joins the processes' traces. The two ends must agree on @channel, @source,
 * @destination and @number, and no other message may have the same four. In a collective the two
 * ranks are -1, and each process notes both ends.
 *
 * Inside an operation's function, the message leaves after the call's start, or has arrived by the
 * operation's end. Elsewhere it leaves after this call, or has arrived before it. Any thread may
 * call it. Without a trace it does nothing. */
WEFT_AVAILABLE_IN_1_1 void weft_trace_note_message (WeftMessageEnd end, guint32 channel, int source,
                                                    int destination, guint64 number, gsize size);

/* Copies @name, which may be any bytes or NULL, for traces, stall reports and diagnoses. Another
 * kind of engine ignores it. */
WEFT_AVAILABLE_IN_1_0 void weft_var_set_name (WeftVar *var, const char *name);

/* Gives lines of UTF-8 to print, for g_free(): what is running and for how long, which completions
 * are outstanding, who waits for whom on which variable, and any cycle. They are for people, and
 * their wording may change.
 *
 * Errors: NOT_SUPPORTED. */
WEFT_AVAILABLE_IN_1_0 char *weft_engine_describe_pending (WeftEngine *engine, GError **error);

/* For a library that looks for deadlocks between processes: whether the thread whose gettid() is
 * @thread is in a wait of @engine's that only another thread can end. Any thread may ask, and the
 * answer may be out of date at once. It gives FALSE whenever it cannot be sure, as for an engine
 * that is not made of a WeftPolicy. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_engine_holds_up_thread (WeftEngine *engine, int thread);

/* Operations since the engine was made. The cleanup of a variable or an operator is one too. */
typedef enum {
  WEFT_COUNTER_PUSHED,
  WEFT_COUNTER_ENDED,
  WEFT_COUNTER_FAILED,  /* among the ended */
  WEFT_COUNTER_SKIPPED, /* likewise */
  WEFT_COUNTER_PENDING, /* the pushed less the ended */
} WeftCounter;

/* Fills @counters, indexed by WeftCounter, as of one moment; only FAILED and SKIPPED may be a
 * little off while operations are ending. Those of the @n_counters that this release does not know
 * become 0. It holds up pushes for a time that grows with the pending work.
 *
 * Errors: NOT_SUPPORTED. */
WEFT_AVAILABLE_IN_1_0 gboolean weft_engine_get_counters (WeftEngine *engine, guint64 *counters,
                                                         gsize n_counters, GError **error);

G_END_DECLS
