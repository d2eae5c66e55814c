/* SPDX-License-Identifier: Apache-2.0 */

#include "module-file-private.h"

#include <sched.h>
#include <string.h>

/* The most that Linux can be configured for. */
#define MAX_CPUS 8192

typedef const WeftModuleDesc *(*DescribeFunc) (void);

G_GNUC_PRINTF (2, 3)
static gboolean
reject (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (
      error, g_error_new_valist (G_MODULE_ERROR, G_MODULE_ERROR_CHECK_FAILED, format, arguments));
  va_end (arguments);
  return FALSE;
}

/* Fills @copy, which is zeroed, with as much of a module's table as both sides know. */
static gboolean
copy_table (gpointer copy, gsize full_size, gconstpointer table, gsize size, GError **error)
{
  if (size == 0 || size % sizeof (gpointer) != 0)
    return reject (error, "a table has the impossible size %" G_GSIZE_FORMAT, size);
  memcpy (copy, table, MIN (size, full_size));
  return TRUE;
}

static gboolean
require (gboolean filled, const char *slot, GError **error)
{
  return filled || reject (error, "the required slot %s is empty", slot);
}

#define REQUIRE(table, slot, error) require ((table)->slot != NULL, #slot, error)

static gboolean
read_policy (WeftPolicy *policy, const WeftPolicy *offered, GError **error)
{
  if (!copy_table (policy, sizeof *policy, offered, offered->size, error))
    return FALSE;
  policy->size = sizeof *policy;

  return REQUIRE (policy, place, error) && REQUIRE (policy, describe_pool, error);
}

static gboolean
read_engine (WeftEngineVTable *engine, const WeftEngineVTable *offered, GError **error)
{
  if (!copy_table (engine, sizeof *engine, offered, offered->size, error))
    return FALSE;
  engine->size = sizeof *engine;

  if (!(REQUIRE (engine, create, error) && REQUIRE (engine, shutdown, error) &&
        REQUIRE (engine, finalize, error) && REQUIRE (engine, new_var, error) &&
        REQUIRE (engine, delete_var, error) && REQUIRE (engine, get_version, error) &&
        REQUIRE (engine, check_var, error) && REQUIRE (engine, push, error) &&
        REQUIRE (engine, wait_var, error) && REQUIRE (engine, wait_all, error)))
    return FALSE;

  if (engine->new_operator == NULL && engine->push_operator == NULL &&
      engine->delete_operator == NULL)
    return TRUE;
  return REQUIRE (engine, new_operator, error) && REQUIRE (engine, push_operator, error) &&
         REQUIRE (engine, delete_operator, error);
}

static gboolean
read_backend (WeftBackendVTable *backend, const WeftBackendVTable *offered, GError **error)
{
  if (!copy_table (backend, sizeof *backend, offered, offered->size, error))
    return FALSE;
  backend->size = sizeof *backend;

  if (backend->device_type == WEFT_DEVICE_CPU)
    return REQUIRE (backend, count_cores, error) && REQUIRE (backend, swap_team_size, error);
  if (backend->device_type == WEFT_DEVICE_GPU)
    return REQUIRE (backend, count_devices, error) && REQUIRE (backend, get_device, error) &&
           REQUIRE (backend, set_device, error) && REQUIRE (backend, new_stream, error) &&
           REQUIRE (backend, free_stream, error) && REQUIRE (backend, synchronize_stream, error);
  return reject (error, "its device type %d is neither CPU nor GPU", (int) backend->device_type);
}

static gboolean
read_descriptor (WeftModuleFile *file, const WeftModuleDesc *offered, GError **error)
{
  WeftModule *module = &file->module;
  WeftModuleDesc desc = { 0 };

  if (offered == NULL)
    return reject (error, "it gives no descriptor");
  /* Under another ABI, nothing after this field has a known meaning. */
  if (offered->abi_version != WEFT_ABI_VERSION)
    return reject (error, "it is built for ABI version %u, and this library has version %d",
                   offered->abi_version, WEFT_ABI_VERSION);
  if (!copy_table (&desc, sizeof desc, offered, offered->size, error))
    return FALSE;
  if (desc.name == NULL || desc.name[0] == '\0')
    return reject (error, "it has no name");
  if ((desc.policy != NULL) + (desc.engine != NULL) + (desc.backend != NULL) != 1)
    return reject (error, "it must offer exactly one of a policy, an engine and a backend");

  module->name = desc.name;
  file->aliases = desc.aliases;

  if (desc.policy != NULL) {
    module->kind = WEFT_MODULE_POLICY;
    return read_policy (&module->policy, desc.policy, error);
  }
  if (desc.engine != NULL) {
    module->kind = WEFT_MODULE_ENGINE;
    return read_engine (&module->engine, desc.engine, error);
  }
  module->kind = WEFT_MODULE_BACKEND;
  return read_backend (&module->backend, desc.backend, error);
}

/* Under OMP_PROC_BIND, libgomp pins the thread that loads it to one core. The host did not ask for
 * that, and every worker started from the thread would inherit it. */
static GModule *
open_keeping_affinity (const char *path, GError **error)
{
  cpu_set_t before[MAX_CPUS / CPU_SETSIZE];
  cpu_set_t after[MAX_CPUS / CPU_SETSIZE];
  gboolean known = sched_getaffinity (0, sizeof before, before) == 0;
  GModule *library = g_module_open_full (path, G_MODULE_BIND_LOCAL, error);

  if (known && sched_getaffinity (0, sizeof after, after) == 0 &&
      !CPU_EQUAL_S (sizeof before, before, after))
    sched_setaffinity (0, sizeof before, before);
  return library;
}

static gboolean
load (WeftModuleFile *file, GError **error)
{
  gpointer describe;

  /* GModule would try other names in its place, and opening a pipe would block. */
  if (!g_file_test (file->path, G_FILE_TEST_IS_REGULAR))
    return reject (error, "it is not a regular file");

  file->library = open_keeping_affinity (file->path, error);
  if (file->library == NULL)
    return FALSE;

  if (!g_module_symbol (file->library, "weft_module_describe", &describe) || describe == NULL)
    return reject (error, "it does not export weft_module_describe");
  return read_descriptor (file, ((DescribeFunc) describe) (), error);
}

WeftModuleFile *
weft_module_file_open (const char *path, GError **error)
{
  WeftModuleFile *file = g_new0 (WeftModuleFile, 1);

  file->path = g_strdup (path);
  file->module.path = file->path;
  if (!load (file, error))
    g_clear_pointer (&file, weft_module_file_close);
  return file;
}

void
weft_module_file_close (WeftModuleFile *file)
{
  if (file->library != NULL)
    g_module_close (file->library);
  g_free (file->path);
  g_free (file);
}

gboolean
weft_module_file_is_named (const WeftModuleFile *file, const char *name)
{
  if (g_ascii_strcasecmp (file->module.name, name) == 0)
    return TRUE;
  for (const char *const *alias = file->aliases; alias != NULL && *alias != NULL; alias++)
    if (g_ascii_strcasecmp (*alias, name) == 0)
      return TRUE;
  return FALSE;
}
