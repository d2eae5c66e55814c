/* SPDX-License-Identifier: Apache-2.0 */

/* The manual's blocks of C, each with what it needs around it. check-pages.py compares the two. */

#include <weft/weft-plugin.h>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  int value;
  WeftVar *var;
} Array;

typedef void (*Example) (WeftEngine *engine, GError *error);

static gboolean
increment (WeftRunContext *run, gpointer number, GError **error)
{
  ++*(int *) number;
  return TRUE;
}

static gboolean
must_not_run (WeftRunContext *run, gpointer data, GError **error)
{
  g_assert_not_reached ();
}

static gboolean
load (WeftRunContext *run, gpointer data, GError **error)
{
  g_set_error_literal (error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "No such file");
  return FALSE;
}

/* doc/api.md */

static gboolean
array_add (const Array *a, const Array *b, Array *sum, GError **error)
{
  sum->value = a->value + b->value;
  return TRUE;
}

typedef struct {
  const Array *a, *b;
  Array *sum;
} Addition;

static gboolean
add (WeftRunContext *run, gpointer data, GError **error)
{
  const Addition *addition = data;

  return array_add (addition->a, addition->b, addition->sum, error);
}

static void
test_pushing (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) x = weft_var_new (engine), y = weft_var_new (engine);
  Array *a = &(Array){ 2, x }, *b = &(Array){ 3, x }, *sum = &(Array){ 0, y };

  weft_engine_push (engine,
                    &(WeftOpDesc){ .func = add,
                                   .name = "add",
                                   .data = &(Addition){ a, b, sum },
                                   .data_size = sizeof (Addition),
                                   WEFT_READS (a->var, b->var),
                                   WEFT_WRITES (sum->var) },
                    &error);
  g_assert_true (weft_var_wait (sum->var, &error));
  g_assert_cmpint (sum->value, ==, 5);
}

static void on_downloaded (gpointer done, GError *error);

static void
download_async (gpointer request, void (*callback) (gpointer, GError *), gpointer data)
{
  callback (data, g_error_new_literal (G_FILE_ERROR, G_FILE_ERROR_IO, request));
}

static void
start_download (WeftRunContext *run, WeftCompletion *done, gpointer request)
{
  download_async (request, on_downloaded, done);
}

static void
on_downloaded (gpointer done, GError *error)
{
  weft_completion_finish (done, error);
}

static void
test_asynchronous (WeftEngine *engine, GError *error)
{
  weft_engine_push (engine, &(WeftOpDesc){ .async_func = start_download, .data = "a" }, &error);
  weft_engine_wait_all (engine, &error);
  g_assert_error (error, G_FILE_ERROR, G_FILE_ERROR_IO);
  g_error_free (error);
}

static void
test_commuting (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) var = weft_var_new (engine), total = weft_var_new (engine);
  Array *part = &(Array){ 0, var };
  WeftFunc accumulate = increment;

  weft_engine_push (
      engine,
      &(WeftOpDesc){
          .func = accumulate, .data = part, WEFT_READS (part->var), WEFT_COMMUTES (total) },
      &error);
  g_assert_true (weft_var_wait (total, &error));
  g_assert_cmpint (part->value, ==, 1);
}

static void
test_cancelling (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) image = weft_var_new (engine);
  WeftFunc decode = must_not_run;

  weft_engine_stop (engine, &error);
  guint32 request = weft_group_new ();

  weft_engine_push (engine, &(WeftOpDesc){ .func = decode, .group = request, WEFT_WRITES (image) },
                    &error);
  weft_engine_cancel_group (engine, request, &error);
  weft_engine_start (engine, &error);
  weft_var_wait (image, &error);
  g_assert_error (error, WEFT_ERROR, WEFT_ERROR_CANCELLED);
  g_error_free (error);
}

static void
test_strict (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) image = weft_var_new (engine), blurred = weft_var_new (engine);
  WeftFunc blur = must_not_run;

  weft_engine_push (engine, &(WeftOpDesc){ .func = load, .name = "load", WEFT_WRITES (image) },
                    NULL);
  weft_var_wait (image, NULL);

  weft_engine_push (engine,
                    &(WeftOpDesc){ .func = blur,
                                   .name = "blur",
                                   .flags = WEFT_OP_STRICT,
                                   WEFT_READS (image),
                                   WEFT_WRITES (blurred) },
                    NULL);
  weft_var_wait (blurred, &error);
  g_assert_cmpstr (
      error->message, ==,
      "blur: Skipped, since an input's last write failed or was skipped: load: No such file");
  g_error_free (error);
}

static void
draw (Array *array)
{
  array->value = 1;
}

static void
array_free (gpointer array)
{
  ((Array *) array)->value = 2;
}

static void
test_lease_and_deletion (WeftEngine *engine, GError *error)
{
  Array *array = &(Array){ 0, weft_var_new (engine) };
  g_autoptr (WeftLease) lease =
      weft_var_acquire (array->var, WEFT_ACQUIRE_READ, G_USEC_PER_SEC, &error);

  if (lease != NULL)
    draw (array);
  weft_var_delete (array->var, &(WeftOpDesc){ .data = array, .destroy = array_free });
  g_assert_cmpint (array->value, ==, 1);
  g_clear_pointer (&lease, weft_lease_release);
  g_assert_true (weft_engine_wait_all (engine, &error));
  g_assert_cmpint (array->value, ==, 2);
}

static void
test_operator (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) state = weft_var_new (engine);
  int n_steps = 10, model[1] = { 0 };
  WeftFunc advance = increment;
  g_autoptr (WeftOperator) step = weft_operator_new (
      engine, &(WeftOpDesc){ .func = advance, .data = model, WEFT_WRITES (state) }, &error);

  for (int i = 0; i < n_steps && error == NULL; i++)
    weft_operator_push (step, (WeftContext){ 0 }, 0, WEFT_OP_NONE, &error);
  g_assert_true (weft_var_wait (state, &error));
  g_assert_cmpint (*model, ==, n_steps);
}

static gboolean
use_scratch (WeftRunContext *run, gpointer data, GError **error)
{
  static const char key;
  double *scratch = weft_run_context_get_local (run, &key);

  if (scratch == NULL)
    weft_run_context_set_local (run, &key, scratch = g_new (double, 4096), g_free);
  return weft_run_context_get_local (run, &key) == scratch;
}

static void
test_local_storage (WeftEngine *engine, GError *error)
{
  weft_engine_push (engine, &(WeftOpDesc){ .func = use_scratch }, &error);
  g_assert_true (weft_engine_wait_all (engine, &error));
}

/* doc/process.md */

static void
test_library (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) var = weft_var_new (engine);
  int image[1] = { 8 };

  {
    g_autoptr (WeftLibrary) library = weft_library_load ("./libops.so", &error);
    WeftFunc blur = library != NULL ? weft_library_get_symbol (library, "blur", &error) : NULL;

    if (blur != NULL)
      weft_engine_push (engine, &(WeftOpDesc){ .func = blur, .data = image, WEFT_WRITES (var) },
                        &error);
  }
  g_assert_true (weft_var_wait (var, &error));
  g_assert_cmpint (*image, ==, 4);
}

static pthread_mutex_t interpreter = PTHREAD_MUTEX_INITIALIZER;

static void
lock_interpreter (void)
{
  pthread_mutex_lock (&interpreter);
}

static void
unlock_interpreter (void)
{
  pthread_mutex_unlock (&interpreter);
}

static gboolean
interpret (WeftRunContext *run, gpointer number, GError **error)
{
  lock_interpreter ();
  *(int *) number = 7;
  unlock_interpreter ();
  return TRUE;
}

static void
test_fork (WeftEngine *engine, GError *error)
{
  int number = 0, status = 0;

  weft_engine_push (engine, &(WeftOpDesc){ .func = interpret, .data = &number }, &error);
  weft_fork_prepare ();
  lock_interpreter ();
  pid_t child = fork ();
  unlock_interpreter ();
  weft_fork_resume ();
  if (child == 0)
    _exit (number);
  waitpid (child, &status, 0);
  g_assert_cmpint (WEXITSTATUS (status), ==, 7);
}

/* doc/settings.md */

static WeftEngine *
new_small_engine (GError **error)
{
  g_autoptr (WeftSettings) settings = weft_settings_new ();

  if (!weft_settings_set (settings, "MXNET_CPU_WORKER_NTHREADS", "2", error))
    return NULL;
  return weft_engine_new_full ("ThreadedEngine", settings, error);
}

static void
test_settings (WeftEngine *unused, GError *error)
{
  g_autoptr (WeftEngine) engine = new_small_engine (&error);
  const WeftSettings *settings = weft_engine_get_settings (engine);

  g_assert_cmpstr (weft_engine_get_name (engine), ==, "ThreadedEngine");
  g_assert_cmpint (weft_settings_get_int (settings, "MXNET_CPU_WORKER_NTHREADS"), ==, 2);
}

static void
test_linked_module (WeftEngine *unused, GError *error)
{
  g_autoptr (WeftEngine) engine = NULL;

  if (weft_module_register (weft_module_describe (), &error))
    engine = weft_engine_new ("MyNumaEngine", &error);
  g_assert_no_error (error);
  test_pushing (engine, NULL);
}

/* doc/watching.md */

static void
test_counters (WeftEngine *engine, GError *error)
{
  guint64 counters[WEFT_COUNTER_PENDING + 1];

  weft_engine_push (engine, &(WeftOpDesc){ .func = load }, &error);
  weft_engine_wait_all (engine, NULL);
  g_print ("# "); /* makes the line a comment in TAP */
  if (weft_engine_get_counters (engine, counters, G_N_ELEMENTS (counters), &error))
    g_print ("%" G_GUINT64_FORMAT " failed\n", counters[WEFT_COUNTER_FAILED]);
  g_assert_no_error (error);
  g_assert_cmpuint (counters[WEFT_COUNTER_FAILED], ==, 1);
}

/* doc/data.md */

static gboolean
add_floats (WeftRunContext *run, gpointer into, gconstpointer from, gsize size, GError **error)
{
  *(float *) into += *(const float *) from;
  return TRUE;
}

static gboolean
add_part (WeftRunContext *run, gpointer data, GError **error)
{
  return add_floats (run, weft_run_context_get_data (run, 1), weft_run_context_get_data (run, 0),
                     sizeof (float), error);
}

static void
test_reduction (WeftEngine *engine, GError *error)
{
  float values[] = { 1, 2, 4 }, result = 0;
  const int n = G_N_ELEMENTS (values);
  WeftData *parts[G_N_ELEMENTS (values)];
  g_autoptr (WeftData) sum = weft_data_new (engine, sizeof result, &error);

  for (int i = 0; i < n; i++)
    parts[i] = weft_data_wrap (engine, &values[i], sizeof (float), &error);

  weft_data_set_reducer (sum, add_floats, NULL, &error);
  for (int i = 0; i < n; i++)
    weft_engine_push (
        engine,
        &(WeftOpDesc){ .func = add_part,
                       WEFT_USES ({ parts[i], WEFT_USE_READ }, { sum, WEFT_USE_REDUCE }) },
        &error);
  weft_data_read (sum, &result, &error);

  for (int i = 0; i < n; i++)
    weft_data_unwrap (parts[i], &error);
  g_assert_no_error (error);
  g_assert_cmpfloat (result, ==, 7);
}

static void
test_budget (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (WeftSettings) settings = weft_settings_new ();

  g_assert_true (weft_settings_set (settings, "WEFT_CPU_MEMORY", "4M", NULL));
  g_autoptr (WeftEngine) engine = weft_engine_new_full (NULL, settings, NULL);
  g_autoptr (WeftData) matrix = weft_data_new (engine, 6 << 20, NULL);
  WeftOpDesc gemm = { .func = must_not_run,
                      .name = "gemm",
                      WEFT_USES ({ matrix, WEFT_USE_OVERWRITE }) };

  g_assert_false (weft_engine_push (engine, &gemm, &error));
  g_assert_error (error, WEFT_ERROR, WEFT_ERROR_NO_RESOURCES);
  g_assert_cmpstr (error->message, ==,
                   "gemm: It needs 6291456 bytes at once on the host, whose budget "
                   "(WEFT_CPU_MEMORY) is 4194304 bytes");
}

/* doc/graphs.md */

static gboolean
relax (WeftRunContext *run, gpointer block, GError **error)
{
  *(double *) block += *(const double *) weft_run_context_get_args (run);
  return TRUE;
}

static void
test_replay (WeftEngine *engine, GError *error)
{
  g_autoptr (WeftVar) a = weft_var_new (engine), b = weft_var_new (engine);
  WeftVar *old[] = { a, b }, *new[] = { b, a };
  double blocks[2] = { 0 };
  const int n_blocks = G_N_ELEMENTS (blocks), n_steps = 4;
  const double dt = 0.5;

  weft_var_set_name (b, "right");

  weft_engine_begin_capture (engine, &error);
  for (int i = 0; i < n_blocks; i++)
    weft_engine_push (
        engine,
        &(WeftOpDesc){
            .func = relax, .data = &blocks[i], WEFT_READS (old[i]), WEFT_WRITES (new[i]) },
        &error);
  g_autoptr (WeftGraph) step = weft_engine_end_capture (engine, &error);

  for (int i = 0; i < n_steps && error == NULL; i++) {
    double time = i * dt;
    weft_graph_push (step, &time, sizeof time, &error);
  }

  weft_engine_wait_all (engine, &error);
  g_assert_no_error (error);
  g_assert_cmpfloat (blocks[1], ==, 0 + 0.5 + 1 + 1.5);

  g_autofree char *text = weft_graph_to_dot (step, &error);

  g_file_set_contents ("step.dot", text, -1, &error);

  g_assert_no_error (error);
  g_assert_true (g_regex_match_simple ("^digraph .*->.*right", text, G_REGEX_DOTALL, 0));
  g_assert_cmpint (unlink ("step.dot"), ==, 0);
}

/* The blocks take an engine and an unset error as given. */
static void
run_example (gconstpointer example)
{
  g_autoptr (WeftEngine) engine = weft_engine_new (NULL, NULL);

  ((Example) example) (engine, NULL);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/api/pushing", test_pushing, run_example);
  g_test_add_data_func ("/api/asynchronous", test_asynchronous, run_example);
  g_test_add_data_func ("/api/commuting", test_commuting, run_example);
  g_test_add_data_func ("/api/cancelling", test_cancelling, run_example);
  g_test_add_data_func ("/api/strict", test_strict, run_example);
  g_test_add_data_func ("/api/lease-and-deletion", test_lease_and_deletion, run_example);
  g_test_add_data_func ("/api/operator", test_operator, run_example);
  g_test_add_data_func ("/api/local-storage", test_local_storage, run_example);
  g_test_add_data_func ("/data/reduction", test_reduction, run_example);
  g_test_add_func ("/data/budget", test_budget);
  g_test_add_data_func ("/graphs/replay", test_replay, run_example);
  g_test_add_data_func ("/process/library", test_library, run_example);
  g_test_add_data_func ("/process/fork", test_fork, run_example);
  g_test_add_data_func ("/settings/one-engine", test_settings, run_example);
  g_test_add_data_func ("/settings/linked-module", test_linked_module, run_example);
  g_test_add_data_func ("/watching/counters", test_counters, run_example);
  return g_test_run ();
}
