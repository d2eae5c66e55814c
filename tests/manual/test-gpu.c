/* SPDX-License-Identifier: Apache-2.0 */

/* The manual's blocks of C that need a GPU, on the stand-in for CUDA. That aborts at two accesses
 * which nothing orders. check-pages.py compares the blocks with this file. */

#include "stand-in-cuda.h"
#include "stand-in-runtime.h"

#include <weft/weft.h>

#include <cuda.h>

/* NOLINTBEGIN(readability-identifier-naming): as in the Toolkit's header, which may be missing. */
typedef CUstream cudaStream_t;
#define cudaStreamLegacy CU_STREAM_LEGACY
/* NOLINTEND(readability-identifier-naming) */

#define N_FLOATS 4

typedef void (*Example) (WeftEngine *engine, GError *error);

static const gsize size = N_FLOATS * sizeof (float);
static const WeftContext pinned = { WEFT_DEVICE_CPU_PINNED, 0 };

typedef struct {
  float a;
  const float *x;
  float *y;
} Axpy;

static void
axpy_kernel (gconstpointer arguments)
{
  const Axpy *axpy = arguments;

  for (int i = 0; i < N_FLOATS; i++)
    axpy->y[i] += axpy->a * axpy->x[i];
}

static void
launch_axpy (gpointer stream, float a, const float *x, float *y)
{
  StandInKernel kernel = { .body = axpy_kernel,
                           .arguments = &(Axpy){ a, x, y },
                           .arguments_size = sizeof (Axpy),
                           .reads = { x },
                           .writes = { y } };

  g_assert_cmpint (stand_in_launch (stream, &kernel), ==, CUDA_SUCCESS);
}

/* Triples them. */
static void
launch_scale (cudaStream_t stream, float *numbers)
{
  launch_axpy (stream, 2, numbers, numbers);
}

static float *
fill_with (float *numbers, float value)
{
  for (int i = 0; i < N_FLOATS; i++)
    numbers[i] = value;
  return numbers;
}

/* doc/gpu.md */

static gboolean
scale (WeftRunContext *run, gpointer buffer, GError **error)
{
  cudaStream_t stream = weft_run_context_get_stream (run);

  launch_scale (stream, weft_buffer_get_data (buffer));
  return TRUE;
}

static void
test_buffers (WeftEngine *engine, GError *error)
{
  WeftBuffer *host =
      weft_buffer_new (engine, (WeftContext){ WEFT_DEVICE_CPU_PINNED, 0 }, size, &error);
  WeftBuffer *device = weft_buffer_new (engine, (WeftContext){ WEFT_DEVICE_GPU, 0 }, size, &error);
  const float *numbers = fill_with (weft_buffer_get_data (host), 5);

  weft_buffer_copy (device, host, &error);
  weft_engine_push (engine,
                    &(WeftOpDesc){ .func = scale,
                                   .data = device,
                                   .context = { WEFT_DEVICE_GPU, 0 },
                                   WEFT_WRITES (weft_buffer_get_var (device)) },
                    &error);
  weft_buffer_copy (host, device, &error);
  weft_buffer_free (device);
  weft_var_wait (weft_buffer_get_var (host), &error);

  g_assert_no_error (error);
  g_assert_cmpfloat (numbers[N_FLOATS - 1], ==, 15);
  weft_buffer_free (host);
}

static void
await_stream (WeftRunContext *run, WeftCompletion *done, gpointer stream)
{
  weft_completion_finish_on_stream (done, stream, NULL);
}

static void
test_default_stream (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftBuffer) tensor = weft_buffer_new (engine, pinned, size, &error);
  WeftVar *tensor_var = weft_buffer_get_var (tensor);
  float *numbers = fill_with (weft_buffer_get_data (tensor), 1);

  g_assert_cmpint (cudaSetDevice (0), ==, CUDA_SUCCESS);
  launch_scale (cudaStreamLegacy, numbers);

  weft_engine_push (engine,
                    &(WeftOpDesc){ .async_func = await_stream,
                                   .data = cudaStreamLegacy,
                                   .context = { WEFT_DEVICE_GPU, 0 },
                                   WEFT_WRITES (tensor_var) },
                    &error);

  weft_engine_push (engine,
                    &(WeftOpDesc){ .func = scale,
                                   .data = tensor,
                                   .context = { WEFT_DEVICE_GPU, 0 },
                                   WEFT_WRITES (tensor_var) },
                    &error);
  weft_var_wait (tensor_var, &error);
  g_assert_no_error (error);
  g_assert_cmpfloat (numbers[0], ==, 9);
}

/* doc/data.md */

static gboolean
fill (WeftRunContext *run, gpointer data, GError **error)
{
  fill_with (weft_run_context_get_data (run, 0), 10);
  return TRUE;
}

static gboolean
axpy (WeftRunContext *run, gpointer data, GError **error)
{
  const float *x = weft_run_context_get_data (run, 0);
  float *y = weft_run_context_get_data (run, 1);

  launch_axpy (weft_run_context_get_stream (run), 2, x, y);
  return TRUE;
}

static void
test_managed_data (WeftEngine *engine, GError *error)
{
  float array[N_FLOATS] = { 1, 2, 3, 4 };
  WeftData *x = weft_data_new (engine, size, &error);
  WeftData *y = weft_data_wrap (engine, array, size, &error);

  weft_engine_push (engine, &(WeftOpDesc){ .func = fill, WEFT_USES ({ x, WEFT_USE_OVERWRITE }) },
                    &error);
  weft_engine_push (engine,
                    &(WeftOpDesc){ .func = axpy,
                                   .context = { WEFT_DEVICE_GPU, 0 },
                                   WEFT_USES ({ x, WEFT_USE_READ }, { y, WEFT_USE_UPDATE }) },
                    &error);
  weft_data_free (x);
  weft_data_unwrap (y, &error);

  g_assert_no_error (error);
  g_assert_cmpmem (array, size, ((float[]){ 21, 22, 23, 24 }), size);
}

/* doc/graphs.md */

typedef struct {
  WeftBuffer *old, *new;
} Block;

static gboolean
launch_relax (WeftRunContext *run, gpointer data, GError **error)
{
  const Block *block = data;

  launch_axpy (weft_run_context_get_stream (run), 1, weft_buffer_get_data (block->old),
               weft_buffer_get_data (block->new));
  return TRUE;
}

static void
test_cuda_graph (WeftEngine *engine, GError *error)
{
  Block blocks[2];
  WeftVar *old[2], *new[2];
  const int n_blocks = G_N_ELEMENTS (blocks), n_steps = 3;
  guint n_launches = stand_in_count_calls ("cuGraphLaunch");

  for (int i = 0; i < n_blocks; i++) {
    blocks[i].old = weft_buffer_new (engine, pinned, size, &error);
    blocks[i].new = weft_buffer_new (engine, pinned, size, &error);
    old[i] = weft_buffer_get_var (blocks[i].old);
    new[i] = weft_buffer_get_var (blocks[i].new);
    fill_with (weft_buffer_get_data (blocks[i].old), 1);
    fill_with (weft_buffer_get_data (blocks[i].new), 0);
  }

  weft_engine_begin_capture (engine, &error);
  for (int i = 0; i < n_blocks; i++)
    weft_engine_push (engine,
                      &(WeftOpDesc){ .func = launch_relax,
                                     .data = &blocks[i],
                                     .context = { WEFT_DEVICE_GPU, 0 },
                                     .flags = WEFT_OP_CAPTURABLE,
                                     WEFT_READS (old[i]),
                                     WEFT_WRITES (new[i]) },
                      &error);
  g_autoptr (WeftGraph) step = weft_engine_end_capture (engine, &error);

  /* With a wait after each push, no input is late, so none falls back to streams. */
  for (int i = 0; i < n_steps; i++) {
    weft_graph_push (step, NULL, 0, &error);
    weft_engine_wait_all (engine, &error);
  }
  g_assert_no_error (error);
  g_assert_cmpuint (stand_in_count_calls ("cuGraphLaunch") - n_launches, ==, n_steps);
  for (int i = 0; i < n_blocks; i++) {
    g_assert_cmpfloat (*(float *) weft_buffer_get_data (blocks[i].new), ==, n_steps);
    weft_buffer_free (blocks[i].old);
    weft_buffer_free (blocks[i].new);
  }
}

/* The blocks take an engine and an unset error as given. */
static void
run_example (gconstpointer example)
{
  g_autoptr (WeftEngine) engine = weft_engine_new ("ThreadedEnginePerDevice", NULL);

  ((Example) example) (engine, NULL);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/gpu/buffers", test_buffers, run_example);
  g_test_add_data_func ("/gpu/default-stream", test_default_stream, run_example);
  g_test_add_data_func ("/data/on-a-gpu", test_managed_data, run_example);
  g_test_add_data_func ("/graphs/cuda-graph", test_cuda_graph, run_example);
  return g_test_run ();
}
