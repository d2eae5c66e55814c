/* SPDX-License-Identifier: Apache-2.0 */

/* Factors one matrix in three ways, checks each result, and compares their speeds. */

#include "factor.h"

#include <cblas.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

/* In units of n × DBL_EPSILON, as in the High Performance Linpack benchmark. */
#define MAX_RESIDUAL 16
#define MAX_ROUNDS 1000

typedef enum {
  METHOD_WEFT,
  METHOD_SERIAL,
  METHOD_DPOTRF,
  N_METHODS,
} Method;

typedef struct {
  int n;
  int tile_size;
  int n_rounds;
  double diagonal;
} Options;

typedef struct {
  WeftEngine *engine;
  int n_blas_threads;
  const Matrix *a;
  Matrix *l;
  TiledMatrix *tiled;
} Problem;

typedef struct {
  const char *name;
  int n_threads;
  double seconds[MAX_ROUNDS];
  double worst_residual;
} Result;

static double
read_clock (clockid_t id)
{
  struct timespec now;

  (void) clock_gettime (id, &now);
  return (double) now.tv_sec + (double) now.tv_nsec * 1e-9;
}

/* OpenBLAS's threads spin for a while after their work, and would take a core from the next run.
 * Gives up after a second, since they can be told to spin for ever. */
static void
wait_for_idle_threads (void)
{
  const double interval = 0.02;

  for (int i = 0; i < 1 / interval; i++) {
    double before = read_clock (CLOCK_PROCESS_CPUTIME_ID);

    g_usleep ((gulong) (interval * G_USEC_PER_SEC));
    if (read_clock (CLOCK_PROCESS_CPUTIME_ID) - before < interval / 10)
      return;
  }
}

/* Times the factorisation alone, with each method's input already in the form that it takes. */
static gboolean
run_once (Problem *problem, Method method, double *seconds, GError **error)
{
  gboolean dense = method == METHOD_DPOTRF;

  wait_for_idle_threads ();
  if (dense)
    matrix_copy (problem->l, problem->a);
  else
    tiled_matrix_load (problem->tiled, problem->a);

  openblas_set_num_threads (dense ? problem->n_blas_threads : 1);
  WeftEngine *engine = method == METHOD_WEFT ? problem->engine : NULL;
  double start = read_clock (CLOCK_MONOTONIC);
  gboolean ok =
      dense ? factor_dense (problem->l, error) : factor_tiled (problem->tiled, engine, error);
  *seconds = read_clock (CLOCK_MONOTONIC) - start;

  if (!dense)
    tiled_matrix_store (problem->tiled, problem->l);
  return ok;
}

static gboolean
check_factor (const Problem *problem, Result *result, GError **error)
{
  double residual = matrix_residual (problem->a, problem->l);
  double limit = MAX_RESIDUAL * DBL_EPSILON * problem->a->n;

  if (isnan (residual) || residual > limit) {
    g_set_error (error, MATRIX_ERROR, MATRIX_ERROR_WRONG_RESULT,
                 "The residual is %.1e, and may be at most %.1e", residual, limit);
    return FALSE;
  }
  result->worst_residual = MAX (result->worst_residual, residual);
  return TRUE;
}

/* The methods take turns, so that a busy spell of the machine slows them alike. Round -1 is not
 * counted: it starts the threads and takes the page faults. */
static gboolean
run_rounds (Problem *problem, int n_rounds, Result *results, GError **error)
{
  for (int round = -1; round < n_rounds; round++) {
    for (Method method = 0; method < N_METHODS; method++) {
      Result *result = &results[method];

      if (!run_once (problem, method, &result->seconds[MAX (round, 0)], error) ||
          !check_factor (problem, result, error)) {
        g_prefix_error (error, "%s: ", result->name);
        return FALSE;
      }
    }
  }
  return TRUE;
}

static int
compare_doubles (const void *a, const void *b)
{
  double x = *(const double *) a, y = *(const double *) b;

  return (x > y) - (x < y);
}

static double
median (double *values, int n)
{
  qsort (values, n, sizeof *values, compare_doubles);
  return (values[(n - 1) / 2] + values[n / 2]) / 2;
}

static void
print_results (const Options *options, Result *results)
{
  double gigaflop = pow (options->n, 3) / 3e9;
  double serial_seconds = median (results[METHOD_SERIAL].seconds, options->n_rounds);

  g_print ("Cholesky, n = %d, tiles of %d, median of %d (OpenBLAS kernels: %s)\n", options->n,
           options->tile_size, options->n_rounds, openblas_get_corename ());
  g_print ("%-24s %7s %8s %8s %8s %9s\n", "", "threads", "seconds", "GFLOP/s", "speed-up",
           "residual");
  for (Result *result = results; result < results + N_METHODS; result++) {
    double seconds = median (result->seconds, options->n_rounds);

    g_print ("%-24s %7d %8.3f %8.1f %8.2f %9.1e\n", result->name, result->n_threads, seconds,
             gigaflop / seconds, serial_seconds / seconds, result->worst_residual);
  }
}

static int
count_workers (WeftEngine *engine)
{
  if ((weft_engine_get_flags (engine) & WEFT_ENGINE_CONCURRENT) == 0)
    return 1;
  return (int) weft_settings_get_int (weft_engine_get_settings (engine),
                                      "MXNET_CPU_WORKER_NTHREADS");
}

static gboolean
compare_methods (const Options *options, GError **error)
{
  g_autoptr (WeftEngine) engine = weft_engine_new (NULL, error);
  if (engine == NULL)
    return FALSE;
  g_autoptr (Matrix) a = matrix_new (options->n, error);
  if (a == NULL)
    return FALSE;
  g_autoptr (Matrix) l = matrix_new (options->n, error);
  if (l == NULL)
    return FALSE;
  g_autoptr (TiledMatrix) tiled = tiled_matrix_new (engine, options->n, options->tile_size, error);
  if (tiled == NULL)
    return FALSE;

  Problem problem = {
    .engine = engine,
    .n_blas_threads = openblas_get_num_threads (),
    .a = a,
    .l = l,
    .tiled = tiled,
  };
  Result results[N_METHODS] = {
    [METHOD_WEFT] = { .name = weft_engine_get_name (engine), .n_threads = count_workers (engine) },
    [METHOD_SERIAL] = { .name = "serial", .n_threads = 1 },
    [METHOD_DPOTRF] = { .name = "dpotrf", .n_threads = problem.n_blas_threads },
  };

  matrix_fill (a, isnan (options->diagonal) ? options->n : options->diagonal);
  if (!run_rounds (&problem, options->n_rounds, results, error))
    return FALSE;
  print_results (options, results);
  return TRUE;
}

static gboolean
check_range (const char *option, int value, int max, GError **error)
{
  if (value >= 1 && value <= max)
    return TRUE;
  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s must be from 1 to %d, not %d",
               option, max, value);
  return FALSE;
}

static gboolean
parse_options (int argc, char **argv, Options *options, GError **error)
{
  const GOptionEntry entries[] = {
    { "size", 'n', 0, G_OPTION_ARG_INT, &options->n, "Order of the matrix (4096)", "N" },
    { "tile", 't', 0, G_OPTION_ARG_INT, &options->tile_size, "Order of a tile (256)", "N" },
    { "rounds", 'r', 0, G_OPTION_ARG_INT, &options->n_rounds, "Timed runs of each (5)", "N" },
    { "diagonal", 'd', 0, G_OPTION_ARG_DOUBLE, &options->diagonal,
      "Value on the diagonal (the order); a small one makes the matrix indefinite", "X" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  *options = (Options){ .n = 4096, .tile_size = 256, .n_rounds = 5, .diagonal = NAN };
  g_option_context_set_summary (
      context, "Times a tiled Cholesky factorisation on the engine that MXNET_ENGINE_TYPE names,\n"
               "beside the same kernels in a plain loop and beside OpenBLAS's threaded dpotrf.");
  g_option_context_add_main_entries (context, entries, NULL);
  if (!g_option_context_parse (context, &argc, &argv, error))
    return FALSE;
  if (argc > 1) {
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "Unexpected argument %s", argv[1]);
    return FALSE;
  }
  return check_range ("--size", options->n, G_MAXINT, error) &&
         check_range ("--tile", options->tile_size, G_MAXINT, error) &&
         check_range ("--rounds", options->n_rounds, MAX_ROUNDS, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  Options options;

  (void) setlocale (LC_CTYPE, ""); /* NOLINT(concurrency-mt-unsafe): no thread uses it yet */
  if (!parse_options (argc, argv, &options, &error) || !compare_methods (&options, &error)) {
    g_printerr ("cholesky: %s\n", error->message);
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
