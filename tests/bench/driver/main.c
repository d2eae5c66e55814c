/* SPDX-License-Identifier: Apache-2.0 */

/* Runs each runtime's program on each workload, in rounds, and writes the reports. The locale stays
 * "C", whose decimal point the programs, JSON and SVG need. */

#include "figures.h"
#include "launch.h"
#include "report.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#define WORKERS_SETTING "MXNET_CPU_WORKER_NTHREADS"

typedef struct {
  char *workloads;
  char *runtime_ids;
  char *output;
  gboolean only_lists;
  Launcher launcher;
} Options;

static void
options_clear (Options *options)
{
  g_free (options->workloads);
  g_free (options->runtime_ids);
  g_free (options->output);
  g_free (options->launcher.folder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, options_clear)

static gboolean
parse_options (int argc, char **argv, Options *options, Plan *plan, GError **error)
{
  const GOptionEntry entries[] = {
    { "workloads", 'w', 0, G_OPTION_ARG_STRING, &options->workloads,
      "Only these, such as chain,cholesky/64,growth", "LIST" },
    { "runtimes", 'r', 0, G_OPTION_ARG_STRING, &options->runtime_ids,
      "Only these, such as weft/default,mxnet", "LIST" },
    { "list", 'l', 0, G_OPTION_ARG_NONE, &options->only_lists, "List both, and run nothing", NULL },
    { "rounds", 'n', 0, G_OPTION_ARG_INT, &plan->n_rounds, "Measurements of each figure (5)", "N" },
    { "seconds", 't', 0, G_OPTION_ARG_DOUBLE, &plan->seconds,
      "The length of one, which decides its number of operations (0.06)", "S" },
    { "tiny", 0, 0, G_OPTION_ARG_NONE, &plan->is_tiny, "Tiny sizes, to check results only", NULL },
    { "time-limit", 0, 0, G_OPTION_ARG_INT, &options->launcher.time_limit,
      "Give up on a process after this long (30 and one for each core)", "S" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
      "Where the reports go (results, beside the programs)", "FOLDER" },
    { "programs", 0, 0, G_OPTION_ARG_FILENAME, &options->launcher.folder,
      "Where the runtimes' programs are (beside this one)", "FOLDER" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (
      context, "Measures Weft beside its peers. Fails if a program gives a wrong result, crashes\n"
               "or hangs, but not for a missing peer or a missed target.");
  g_option_context_add_main_entries (context, entries, NULL);
  if (!g_option_context_parse (context, &argc, &argv, error))
    return FALSE;
  if (argc > 1)
    return bench_fail (error, BENCH_FAILED, "Only options are allowed: see --help");
  if ((int) plan->n_rounds <= 0 || !(plan->seconds > 0) || (int) options->launcher.time_limit <= 0)
    return bench_fail (error, BENCH_FAILED, "--rounds, --seconds and --time-limit must be above 0");

  if (options->launcher.folder == NULL) {
    g_autofree char *self = g_file_read_link ("/proc/self/exe", error);

    if (self == NULL)
      return FALSE;
    options->launcher.folder = g_path_get_dirname (self);
  }
  if (options->output == NULL)
    options->output = g_build_filename (options->launcher.folder, "results", NULL);
  return TRUE;
}

/* Weft's default number of workers heeds both the affinity mask and the cgroup's quota. */
static gboolean
count_cores (guint *n_cores, GError **error)
{
  g_autoptr (WeftSettings) settings = weft_settings_new ();

  if (!weft_settings_set (settings, WORKERS_SETTING, NULL, error))
    return FALSE;

  g_autoptr (WeftEngine) engine = weft_engine_new_full ("ThreadedEngine", settings, error);

  if (engine != NULL)
    *n_cores = weft_settings_get_int (weft_engine_get_settings (engine), WORKERS_SETTING);
  return engine != NULL;
}

static char *
describe_machine (guint n_cores)
{
  g_autoptr (GRegex) pattern = g_regex_new ("^model name\\s*: (.+)$", G_REGEX_MULTILINE, 0, NULL);
  g_autofree char *system = g_get_os_info (G_OS_INFO_KEY_PRETTY_NAME);
  g_autofree char *cpus = NULL;
  g_autoptr (GMatchInfo) match = NULL;
  g_autofree char *model = NULL;

  if (g_file_get_contents ("/proc/cpuinfo", &cpus, NULL, NULL) &&
      g_regex_match (pattern, cpus, 0, &match))
    model = g_match_info_fetch (match, 1);
  return g_strdup_printf ("%u core%s of %s, %s", n_cores, n_cores == 1 ? "" : "s",
                          model != NULL ? model : "an unknown processor",
                          system != NULL ? system : "Linux");
}

static void
list_names (const Plan *plan)
{
  g_print ("Workloads, and their arguments for a runtime's program:\n");
  for (guint i = 0; i < plan->rows->len; i++) {
    const Row *row = plan->rows->pdata[i];

    g_print ("  %-26s %s\n", row->id, row->arguments);
  }
  g_print ("Runtimes, and their programs:\n");
  for (const Runtime *runtime = runtimes; runtime < runtimes + N_RUNTIMES; runtime++)
    g_print ("  %-26s %s%s%s\n", runtime->id, runtime->program,
             runtime->variant != NULL ? " --variant=" : "",
             runtime->variant != NULL ? runtime->variant : "");
}

/* Takes @text. With NULL, removes what an earlier run may have left. */
static gboolean
save (const char *folder, const char *name, char *text, GError **error)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);
  g_autofree char *contents = text;

  if (contents != NULL)
    return g_file_set_contents (path, contents, -1, error);
  (void) remove (path);
  return TRUE;
}

static gboolean
write_reports (const Plan *plan, const char *folder, GError **error)
{
  g_autofree char *machine = describe_machine (plan->n_cores);
  g_autoptr (GArray) targets = targets_judge (plan);
  char *markdown = report_as_markdown (plan, machine, targets);

  /* g_print() would turn the UTF-8 into this locale's ASCII. */
  (void) fputs (markdown, stdout);
  (void) fflush (stdout);
  return save (folder, "report.md", markdown, error) &&
         save (folder, "results.json", report_as_json (plan, machine, targets), error) &&
         save (folder, "efficiency.svg", plot_efficiency (plan), error) &&
         save (folder, "scaling.svg", plot_scaling (plan), error);
}

static gboolean
check_cells (const Plan *plan, GError **error)
{
  for (guint i = 0; i < plan->rows->len; i++)
    for (RuntimeId id = 0; id < N_RUNTIMES; id++)
      if (cell_has_failed (&((const Row *) plan->rows->pdata[i])->cells[id]))
        return bench_fail (error, BENCH_FAILED, "A program went wrong: see the problems above");
  return TRUE;
}

static gboolean
run (int argc, char **argv, GError **error)
{
  g_auto (Options) options = { 0 };
  g_auto (Plan) plan = { .n_rounds = 5, .seconds = 0.06 };
  Dl_info library;

  if (!count_cores (&plan.n_cores, error))
    return FALSE;
  /* The plain loop that checks a result does the work of all cores. */
  options.launcher.time_limit = 30 + plan.n_cores;
  if (!parse_options (argc, argv, &options, &plan, error))
    return FALSE;

  plan_add_rows (&plan);
  if (options.only_lists) {
    list_names (&plan);
    return TRUE;
  }
  if (!plan_select (&plan, options.workloads, options.runtime_ids, error))
    return FALSE;
  if (g_mkdir_with_parents (options.output, 0777) != 0)
    return bench_fail (error, BENCH_FAILED, "Cannot make the folder for the reports");

  if (dladdr (dlsym (RTLD_DEFAULT, "weft_engine_new_full"), &library) != 0)
    g_printerr ("Measuring %s\n", library.dli_fname);
  launcher_run_plan (&options.launcher, &plan);
  if (!write_reports (&plan, options.output, error))
    return FALSE;
  g_printerr ("\nThe reports are in %s\n", options.output);
  return check_cells (&plan, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  if (run (argc, argv, &error))
    return EXIT_SUCCESS;
  g_printerr ("weft-bench: %s\n", error->message);
  return EXIT_FAILURE;
}
