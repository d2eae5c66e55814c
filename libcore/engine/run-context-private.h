/* SPDX-License-Identifier: Apache-2.0 */

/* What an operation's function gets: its device, its stream, its local storage. */

#pragma once

#include "device/resource-cache-private.h"
#include "engine/frame-private.h"

#include <weft/weft-graph.h>

/* Every frame on a thread's stack is the head of one of these. */
struct WeftRunContext {
  WeftFrame frame;
  WeftContext context;
  const GError *inherited;
  GError *error;                        /* where the function puts its own; NULL between calls */
  gconstpointer args;                   /* NULL unless an operation of a graph is being called */
  const struct WeftDataCall *data_call; /* while a function with uses runs, and otherwise NULL */

  /* A CPU operation gets its resources only when it asks for local storage, so most need none. */
  WeftResources *resources;
  WeftResourceCache *cache; /* where they come from and go back to, or NULL */
  guint owner;              /* the key in that cache */

  /* Set by weft_run_context_get_args(). Whoever wants to know clears it first. */
  gboolean has_given_args;

  /* While a GPU is current for the function. */
  gboolean is_launching;
  gint32 previous_gpu;
  GError *launch_error; /* this operation's, but found by a nested one */
};

/* What a run context's args point into. */
typedef struct {
  gsize size;
  max_align_t bytes[];
} WeftArgsCopy;

/* @copy has room for @size bytes. Gives the value for a run context's args. */
static inline gconstpointer
weft_args_copy_fill (WeftArgsCopy *copy, gconstpointer args, gsize size)
{
  if (size == 0)
    return NULL;
  copy->size = size;
  return memcpy (copy->bytes, args, size);
}

/* Field by field, since most are set anyway before they are read. */
static inline void
weft_run_context_init (WeftRunContext *run, const WeftFrameFuncs *funcs, WeftResourceCache *cache,
                       guint owner)
{
  run->frame.funcs = funcs;
  run->inherited = NULL;
  run->error = NULL;
  run->args = NULL;
  run->data_call = NULL;
  run->resources = NULL;
  run->cache = cache;
  run->owner = owner;
  run->is_launching = FALSE;
  run->launch_error = NULL;
}

/* Call these around a function. Binding makes the GPU of the resources current. Unbinding waits for
 * the stream, and restores the thread's device. */
gboolean weft_run_context_bind (WeftRunContext *run, WeftContext context, const GError *inherited,
                                GError **error);
gboolean weft_run_context_unbind (WeftRunContext *run, GError **error);

/* For a thread that runs one GPU operation after another. It makes the GPU of @device current, and
 * keeps it so until the run context leaves. @device, whose is_device_only is set, meanwhile takes
 * the place of the resources. No code of the program's but those operations may run until then. */
gboolean weft_run_context_hold_device (WeftRunContext *run, WeftResources *device);

/* In place of binding, while the GPU of @resources is held. */
void weft_run_context_begin_launches (WeftRunContext *run, WeftResources *resources,
                                      WeftContext context, const GError *inherited);

/* The first step of unbinding from a GPU. Fails if the driver refused a launch of the function. */
gboolean weft_run_context_end_launches (WeftRunContext *run, GError **error);

/* Gives @run resources on @gpu. With WEFT_NO_GPU it only gives back those of a GPU. */
gboolean weft_run_context_move (WeftRunContext *run, WeftEngine *engine, gint32 gpu,
                                gboolean urgent, GError **error);

/* Gives the resources back to the cache, or restores the thread's device if one is held. */
void weft_run_context_leave (WeftRunContext *run);

static inline gboolean
weft_run_context_holds_device (const WeftRunContext *run)
{
  return run->resources != NULL && run->resources->is_device_only;
}

static inline void
weft_run_context_release_device (WeftRunContext *run)
{
  if (weft_run_context_holds_device (run))
    weft_run_context_leave (run);
}
