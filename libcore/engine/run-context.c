/* SPDX-License-Identifier: Apache-2.0 */

#include "engine/run-context-private.h"

#include "base/fail-private.h"
#include "base/sanitizer-private.h"
#include "engine/engine-private.h"
#include "engine/op-desc-private.h"

/* What weft_run_context_new() makes, for an engine that calls functions by itself. */
typedef struct {
  WeftRunContext run;
  const WeftEngine *engine; /* only compared */
  const char *name;
  atomic_bool is_cancelled;
  guint64 number; /* of its operation, among those that this thread has begun */
} StandaloneRun;

static gboolean
get_standalone_op (const WeftFrame *frame, const char **name, WeftContext *context)
{
  const StandaloneRun *standalone = (const StandaloneRun *) frame;

  *name = standalone->name;
  *context = standalone->run.context;
  return TRUE;
}

static gboolean
is_standalone_cancelled (const WeftFrame *frame)
{
  return atomic_load_explicit (&((const StandaloneRun *) frame)->is_cancelled,
                               memory_order_acquire);
}

static guint64
identify_standalone_op (WeftFrame *frame)
{
  return ((const StandaloneRun *) frame)->number;
}

static const WeftFrameFuncs standalone_funcs = { .get_op = get_standalone_op,
                                                 .is_cancelled = is_standalone_cancelled,
                                                 .identify_op = identify_standalone_op };

void
weft_run_context_leave (WeftRunContext *run)
{
  WeftResources *resources = g_steal_pointer (&run->resources);

  if (resources != NULL && resources->is_device_only)
    weft_resources_unbind (resources, run->previous_gpu);
  else if (resources != NULL)
    weft_resource_cache_give_back (run->cache, resources, FALSE);
}

/* Gives FALSE when memory is out. */
static gboolean
take_resources (WeftRunContext *run, gint32 gpu)
{
  if (run->resources == NULL)
    run->resources = run->cache != NULL ? weft_resource_cache_take (run->cache, run->owner, gpu)
                                        : weft_resources_new (gpu);
  return run->resources != NULL;
}

gboolean
weft_run_context_move (WeftRunContext *run, WeftEngine *engine, gint32 gpu, gboolean urgent,
                       GError **error)
{
  if (run->resources != NULL && run->resources->gpu != gpu)
    weft_run_context_leave (run);
  if (gpu == WEFT_NO_GPU)
    return TRUE;

  weft_openmp_note_gpu (engine);
  return take_resources (run, gpu)
             ? weft_resources_ensure_stream (run->resources, &engine->devices, urgent, error)
             : weft_fail_memory (error, "a stream");
}

static gint32
get_gpu (WeftContext context)
{
  return context.type == WEFT_DEVICE_GPU ? context.id : WEFT_NO_GPU;
}

WeftRunContext *
weft_run_context_new (WeftEngine *engine, WeftContext context, gboolean urgent, GError **error)
{
  g_return_val_if_fail (engine != NULL, NULL);

  g_autoptr (WeftRunContext) run = g_try_malloc0 (sizeof (StandaloneRun));
  if (run == NULL) {
    weft_fail_memory (error, "a run context");
    return NULL;
  }

  if (!weft_devices_resolve (&engine->devices, &context, error) ||
      !weft_run_context_move (run, engine, get_gpu (context), urgent, error))
    return NULL;

  ((StandaloneRun *) run)->engine = engine;
  run->frame.funcs = &standalone_funcs;
  run->context = context;
  return g_steal_pointer (&run);
}

void
weft_run_context_free (WeftRunContext *run)
{
  if (run != NULL && run->resources != NULL)
    weft_resources_free (run->resources);
  g_free (run);
}

static gboolean
take_launch_error (const WeftResources *resources, GError **error)
{
  return resources->backend->take_launch_error == NULL ||
         resources->backend->take_launch_error (error);
}

/* A launch error that the thread already has is not this operation's, but it may be that of a GPU
 * operation further out. */
static void
take_earlier_launch_error (WeftRunContext *run)
{
  WeftRunContext *outer = (WeftRunContext *) weft_innermost_frame;

  while (outer != NULL && !outer->is_launching)
    outer = (WeftRunContext *) outer->frame.outer;
  take_launch_error (run->resources,
                     outer != NULL && outer->launch_error == NULL ? &outer->launch_error : NULL);
}

gboolean
weft_run_context_hold_device (WeftRunContext *run, WeftResources *device)
{
  if (G_LIKELY (run->resources == device))
    return TRUE;

  weft_run_context_leave (run);
  if (!weft_resources_bind (device, &run->previous_gpu, NULL))
    return FALSE;
  run->resources = device;
  take_earlier_launch_error (run);
  return TRUE;
}

void
weft_run_context_begin_launches (WeftRunContext *run, WeftResources *resources, WeftContext context,
                                 const GError *inherited)
{
  run->resources = resources;
  run->is_launching = TRUE;
  run->context = context;
  run->inherited = inherited;
}

gboolean
weft_run_context_end_launches (WeftRunContext *run, GError **error)
{
  run->is_launching = FALSE;
  if (run->launch_error == NULL)
    return take_launch_error (run->resources, error);

  take_launch_error (run->resources, NULL);
  g_propagate_error (error, g_steal_pointer (&run->launch_error));
  return FALSE;
}

gboolean
weft_run_context_bind (WeftRunContext *run, WeftContext context, const GError *inherited,
                       GError **error)
{
  gint32 gpu = run->resources != NULL ? run->resources->gpu : WEFT_NO_GPU;
  if (gpu != get_gpu (context))
    return weft_fail_argument (error, "The run context was made for another device");

  if (gpu != WEFT_NO_GPU) {
    if (!weft_resources_bind (run->resources, &run->previous_gpu, error))
      return FALSE;
    take_earlier_launch_error (run);
    run->is_launching = TRUE;
  }

  run->context = context;
  run->inherited = inherited;
  return TRUE;
}

gboolean
weft_run_context_unbind (WeftRunContext *run, GError **error)
{
  const WeftResources *resources = run->resources;

  run->inherited = NULL;
  if (resources == NULL || resources->gpu == WEFT_NO_GPU)
    return TRUE;

  gboolean succeeded = weft_run_context_end_launches (run, error);
  if (!resources->backend->synchronize_stream (resources->stream, succeeded ? error : NULL))
    succeeded = FALSE;
  weft_resources_unbind (resources, run->previous_gpu);
  return succeeded;
}

gboolean
weft_run_context_begin_sized (WeftRunContext *run, const WeftOpDesc *op, gsize op_size,
                              const GError *inherited, GError **error)
{
  static _Thread_local guint64 n_begun;
  StandaloneRun *standalone = (StandaloneRun *) run;
  WeftOpDesc desc;

  g_return_val_if_fail (run->frame.funcs == &standalone_funcs, FALSE);
  op = weft_op_desc_complete (&desc, op, op_size, error);
  if (op == NULL || !weft_run_context_bind (run, op->context, inherited, error))
    return FALSE;

  standalone->name = op->name;
  standalone->number = ++n_begun;
  atomic_store_explicit (&standalone->is_cancelled, FALSE, memory_order_relaxed);
  weft_frame_push (&run->frame, standalone->engine);
  return TRUE;
}

gboolean
weft_run_context_end (WeftRunContext *run, GError **error)
{
  weft_frame_pop (&run->frame);
  return weft_run_context_unbind (run, error);
}

WeftContext
weft_run_context_get_context (WeftRunContext *run)
{
  return run->context;
}

gpointer
weft_run_context_get_stream (WeftRunContext *run)
{
  return run->resources != NULL ? run->resources->stream : NULL;
}

const GError *
weft_run_context_get_error (WeftRunContext *run)
{
  return run->inherited;
}

gconstpointer
weft_run_context_get_args (WeftRunContext *run)
{
  run->has_given_args = TRUE;
  return run->args;
}

gsize
weft_run_context_get_args_size (WeftRunContext *run)
{
  const char *bytes = weft_run_context_get_args (run);

  return bytes != NULL ? ((const WeftArgsCopy *) (bytes - offsetof (WeftArgsCopy, bytes)))->size
                       : 0;
}

void
weft_run_context_cancel (WeftRunContext *run)
{
  g_return_if_fail (run->frame.funcs == &standalone_funcs);

  atomic_store_explicit (&((StandaloneRun *) run)->is_cancelled, TRUE, memory_order_release);
}

gboolean
weft_run_context_is_cancelled (WeftRunContext *run)
{
  return run->frame.funcs->is_cancelled (&run->frame);
}

/* Libraries size their scratch memory by the OpenMP team. A GPU's values are not kept by team: they
 * belong to the stream, whose work may still be using them. */
static guint64
get_team (const WeftRunContext *run)
{
  return run->resources->gpu == WEFT_NO_GPU ? weft_openmp_get_team_key () : 0;
}

/* As take_resources(). Local storage passes between threads, and api/annotated-op.c has the
 * matching release. */
static gboolean
take_local_storage (WeftRunContext *run)
{
  if (!weft_sanitizer_needs_annotations ())
    return take_resources (run, WEFT_NO_GPU);

  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ALL);

  if (!take_resources (run, WEFT_NO_GPU))
    return FALSE;
  weft_sanitizer_acquire (run->resources);
  return TRUE;
}

gpointer
weft_run_context_get_local (WeftRunContext *run, gconstpointer key)
{
  return take_local_storage (run) ? weft_resources_get_local (run->resources, get_team (run), key)
                                  : NULL;
}

void
weft_run_context_set_local (WeftRunContext *run, gconstpointer key, gpointer value,
                            GDestroyNotify destroy)
{
  while (!take_local_storage (run))
    weft_wait_for_memory ();
  weft_resources_set_local (run->resources, get_team (run), key, value, destroy);
}
