/* SPDX-License-Identifier: Apache-2.0 */

/* One push of a graph as plain operations, each of which wraps a recorded one. */

#include "base/sanitizer-private.h"
#include "base/timestamp-private.h"
#include "engine/call-private.h"
#include "graph/capture-private.h"
#include "graph/graph-private.h"

void
weft_graph_run_unref (WeftGraphRun *run, gsize n_refs)
{
  weft_sanitizer_release (run);
  if (atomic_fetch_sub_explicit (&run->n_refs, n_refs, memory_order_acq_rel) == n_refs) {
    weft_sanitizer_acquire (run);
    run->finish (run);
  }
}

typedef struct {
  /* If another graph has captured this push, its lane sets its args once for all its steps. */
  gconstpointer outer_args;
  gint64 time;
} Start;

static Start
begin_function (WeftRunContext *run, const WeftGraphCall *call)
{
  Start start = { run->args, call->sample != NULL ? weft_timestamp () : 0 };

  run->args = call->run->args;
  return start;
}

static void
end_function (WeftRunContext *run, const WeftGraphCall *call, Start start)
{
  run->args = start.outer_args;
  if (call->sample != NULL)
    weft_sample_set (call->sample, weft_timestamp () - start.time);
}

/* weft_call_func() returns here also after a pthread_exit(). */
static gboolean
call_func (WeftRunContext *run, gpointer data, GError **error)
{
  const WeftGraphCall *call = data;
  Start start = begin_function (run, call);
  gboolean succeeded = weft_call_func (run, call->op->data, error, call->op->func);

  end_function (run, call, start);
  return succeeded;
}

static void
call_async_func (WeftRunContext *run, WeftCompletion *done, gpointer data)
{
  const WeftGraphCall *call = data;
  Start start = begin_function (run, call);

  weft_call_async_func (run, done, call->op->data, call->op->async_func);
  end_function (run, call, start);
}

static void
end_call (gpointer call)
{
  weft_graph_run_unref (((WeftGraphCall *) call)->run, 1);
}

WeftOpDesc
weft_graph_call_describe (WeftGraphCall *call)
{
  WeftOpDesc desc = *call->op;

  desc.func = desc.func != NULL ? call_func : NULL;
  desc.async_func = desc.async_func != NULL ? call_async_func : NULL;
  desc.data = call;
  desc.data_size = sizeof *call;
  desc.destroy = end_call;
  return desc;
}

typedef struct {
  WeftGraphRun head;
  max_align_t args[]; /* a WeftArgsCopy */
} LoopRun;

static void
finish_loop (WeftGraphRun *run)
{
  WeftGraph *graph = run->graph;

  g_free (run);
  weft_graph_unref (graph);
}

gboolean
weft_graph_push_in_loop (WeftGraph *graph, gconstpointer args, gsize args_size, GError **error)
{
  LoopRun *loop = g_try_malloc (sizeof *loop + sizeof (WeftArgsCopy) + args_size);
  guint32 n_pushed = 0;

  if (loop == NULL)
    return weft_fail_memory (error, "a graph's push");

  weft_graph_ref (graph);
  loop->head =
      (WeftGraphRun){ .n_refs = graph->n_ops + 1,
                      .graph = graph,
                      .args = weft_args_copy_fill ((WeftArgsCopy *) loop->args, args, args_size),
                      .finish = finish_loop };
  for (; n_pushed < graph->n_ops; n_pushed++) {
    WeftGraphCall call = { .op = graph->ops[n_pushed], .run = &loop->head };
    WeftOpDesc desc = weft_graph_call_describe (&call);

    /* Once the first is in, the others must follow. */
    if (n_pushed == 0)
      desc.flags |= graph->any_flags & WEFT_OP_NO_WAIT;
    if (!weft_capture_or_push (graph->engine, &desc, error)) {
      if (desc.name != NULL)
        g_prefix_error (error, "%s: ", desc.name);
      break;
    }
  }

  guint32 n_left = graph->n_ops - n_pushed;

  weft_graph_run_unref (&loop->head, n_left + 1);
  return n_left == 0;
}
