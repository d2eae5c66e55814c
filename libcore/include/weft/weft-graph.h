/* SPDX-License-Identifier: Apache-2.0 */

/* Capture and replay: record a sequence of pushes once, and push it many times. */

#pragma once

#include <weft/weft-engine.h>

G_BEGIN_DECLS

/* A recorded sequence of operations. Any threads may push it, also at the same time. */
typedef struct WeftGraph WeftGraph;

/* From now on the calling thread's pushes on @engine are recorded, and do not run. That includes
 * the pushes of operators and of other graphs. One that is refused leaves the capture as it was.
 *
 * A wait, a lease or a second capture on @engine by this thread fails with WEFT_ERROR_CAPTURE, and
 * spoils the capture. A capture is dropped if its thread, or the operation that began it, ends
 * first. The destroy of each recorded operation is called once in any case.
 *
 * Errors: CAPTURE, NO_RESOURCES. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_engine_begin_capture (WeftEngine *engine, GError **error);

/* Ends the calling thread's capture, and gives its graph. The graph keeps the engine's memory, as a
 * variable does. On failure the capture is over too, and the destroys have been called.
 *
 * Errors: CAPTURE if there is none, or it was spoiled; NO_RESOURCES. */
WEFT_AVAILABLE_IN_1_1 WeftGraph *weft_engine_end_capture (WeftEngine *engine, GError **error);

/* Whether the calling thread's pushes on @engine are being recorded. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_engine_is_capturing (WeftEngine *engine);

/* The same as pushing the graph's operations in order, with no barrier before or after them. Their
 * functions run at every push, on the data that was recorded. They find a copy of the @args_size
 * bytes at @args with weft_run_context_get_args().
 *
 * The threaded engines take all the operations in one step, or none. Any other engine gets a loop
 * of plain pushes, which stops at the first that it refuses. So does a graph that uses managed
 * data, and any graph in a program that is built with ThreadSanitizer while Weft is not.
 *
 * Where a graph is taken in one step, neighbouring operations with WEFT_OP_CAPTURABLE on one GPU
 * may become one graph of that device. Their functions are then called once, inside the first push.
 * They start and end together. If one lacks an input for long, that push runs them separately.
 *
 * Errors: those of weft_engine_push(). WOULD_BLOCK if any operation has WEFT_OP_NO_WAIT. */
WEFT_AVAILABLE_IN_1_1 gboolean weft_graph_push (WeftGraph *graph, gconstpointer args,
                                                gsize args_size, GError **error);

/* Frees @graph, which may be NULL, and returns at once. Pending runs still happen, and the destroy
 * of each operation is called after the last of them. A deletion of one of the graph's variables
 * takes effect only now. */
WEFT_AVAILABLE_IN_1_1 void weft_graph_free (WeftGraph *graph);

/* The operations and their dependencies in Graphviz's DOT language, for g_free().
 *
 * Errors: NO_RESOURCES. */
WEFT_AVAILABLE_IN_1_1 char *weft_graph_to_dot (WeftGraph *graph, GError **error);

/* The copy of the args of the graph's push that this run belongs to, or NULL if there are none. It
 * is aligned for any type, and lasts until the operation ends. */
WEFT_AVAILABLE_IN_1_1 gconstpointer weft_run_context_get_args (WeftRunContext *run);

/* The size of those args in bytes, or 0. Asking for it counts as asking for the args. */
WEFT_AVAILABLE_IN_1_1 gsize weft_run_context_get_args_size (WeftRunContext *run);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (WeftGraph, weft_graph_free)

G_END_DECLS
