/* SPDX-License-Identifier: Apache-2.0 */

#include "loader-private.h"

#include "module-file-private.h"

#include <weft/weft-error.h>

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MODULE_SUFFIX ".so"
#define BACKEND_PREFIX "weft-backend-"
#define CPU_BACKEND_FILE BACKEND_PREFIX "cpu" MODULE_SUFFIX

typedef enum {
  ROLE_ENGINE,
  ROLE_CPU_BACKEND,
  ROLE_GPU_BACKEND,
} Role;

static const char *const role_names[] = {
  [ROLE_ENGINE] = "an engine",
  [ROLE_CPU_BACKEND] = "a CPU backend",
  [ROLE_GPU_BACKEND] = "a GPU backend",
};

typedef struct {
  Role role;
  const char *engine_name; /* empty for a backend */

  /* Arrays of strings. The last two are for the error. */
  GPtrArray *folders;
  GPtrArray *other_engines;
  GPtrArray *rejections;
} Search;

/* Holds each accepted file under its path, and under the key of every search that it has answered.
 * Nothing is ever removed. The lock is not held while a file is opened, since that runs foreign
 * code. */
static GHashTable *accepted_files;
static pthread_mutex_t accepted_lock = PTHREAD_MUTEX_INITIALIZER;

/* Empty if unknown. */
static char library_path[PATH_MAX];

/* At load, because the library may have been opened by a relative path, and the host may change
 * its folder before the first search. */
__attribute__ ((constructor)) static void
locate_library (void)
{
  Dl_info info;

  if (dladdr (library_path, &info) == 0 || realpath (info.dli_fname, library_path) == NULL)
    library_path[0] = '\0';
}

static WeftModuleFile *
recall (const char *key)
{
  WeftModuleFile *file = NULL;

  pthread_mutex_lock (&accepted_lock);
  if (accepted_files != NULL)
    file = g_hash_table_lookup (accepted_files, key);
  pthread_mutex_unlock (&accepted_lock);
  return file;
}

/* Gives what @key stands for from now on: @file, unless another thread was first. */
static WeftModuleFile *
remember (const char *key, WeftModuleFile *file)
{
  WeftModuleFile *earlier;

  pthread_mutex_lock (&accepted_lock);
  if (accepted_files == NULL)
    accepted_files = g_hash_table_new (g_str_hash, g_str_equal);
  earlier = g_hash_table_lookup (accepted_files, key);
  if (earlier == NULL)
    g_hash_table_insert (accepted_files, g_strdup (key), file);
  pthread_mutex_unlock (&accepted_lock);
  return earlier != NULL ? earlier : file;
}

/* Takes @text. */
static void
add_once (GPtrArray *strings, char *text)
{
  if (g_ptr_array_find_with_equal_func (strings, text, g_str_equal, NULL))
    g_free (text);
  else
    g_ptr_array_add (strings, text);
}

/* Only the system knows where ".." leads after a link, so the text alone is the second choice. */
static char *
make_absolute (const char *folder)
{
  char resolved[PATH_MAX];

  if (g_path_is_absolute (folder))
    return g_strdup (folder);
  if (realpath (folder, resolved) != NULL)
    return g_strdup (resolved);
  return g_canonicalize_filename (folder, NULL);
}

static GPtrArray *
list_folders (const WeftSettings *settings)
{
  const char *plugin_path = weft_settings_get_string (settings, "WEFT_PLUGIN_PATH");
  g_auto (GStrv) entries = g_strsplit (plugin_path != NULL ? plugin_path : "", ":", -1);
  GPtrArray *folders = g_ptr_array_new_with_free_func (g_free);

  for (gsize i = 0; entries[i] != NULL; i++)
    if (entries[i][0] != '\0')
      add_once (folders, make_absolute (entries[i]));

  if (library_path[0] != '\0') {
    g_autofree char *library_folder = g_path_get_dirname (library_path);

    add_once (folders, g_build_filename (library_folder, WEFT_MODULE_FOLDER, NULL));
  }
  return folders;
}

/* The name alone decides which search opens a file, so that a program that uses only the CPU never
 * loads a GPU's libraries. */
static Role
role_of_file_name (const char *name)
{
  if (!g_str_has_prefix (name, BACKEND_PREFIX))
    return ROLE_ENGINE;
  return strcmp (name, CPU_BACKEND_FILE) == 0 ? ROLE_CPU_BACKEND : ROLE_GPU_BACKEND;
}

static Role
role_of_module (const WeftModule *module)
{
  if (module->kind != WEFT_MODULE_BACKEND)
    return ROLE_ENGINE;
  return module->backend.device_type == WEFT_DEVICE_CPU ? ROLE_CPU_BACKEND : ROLE_GPU_BACKEND;
}

static int
compare_strings (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

/* Sorted, so that the choice between two files does not depend on the file system. */
static GPtrArray *
list_candidates (Search *search, const char *folder)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GError) error = NULL;
  g_autoptr (GDir) dir = g_dir_open (folder, 0, &error);
  const char *name;

  if (dir == NULL) {
    if (!g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
      g_ptr_array_add (search->rejections, g_strdup (error->message));
    return paths;
  }

  while ((name = g_dir_read_name (dir)) != NULL)
    if (g_str_has_suffix (name, MODULE_SUFFIX) && role_of_file_name (name) == search->role)
      g_ptr_array_add (paths, g_build_filename (folder, name, NULL));
  g_ptr_array_sort (paths, compare_strings);
  return paths;
}

static void
note_rejection (Search *search, const char *path, const char *reason)
{
  /* The dynamic linker's messages begin with the path already. */
  g_autofree char *line = g_str_has_prefix (reason, path)
                              ? g_strdup (reason)
                              : g_strdup_printf ("%s: %s", path, reason);
  char *printable = g_utf8_make_valid (line, -1);

  g_debug ("Rejected %s", printable);
  g_ptr_array_add (search->rejections, printable);
}

static gboolean
is_wanted (Search *search, const WeftModuleFile *file)
{
  Role role = role_of_module (&file->module);

  if (role != search->role) {
    g_autofree char *reason = g_strdup_printf ("it offers %s, but its file name is that of %s",
                                               role_names[role], role_names[search->role]);

    note_rejection (search, file->path, reason);
    return FALSE;
  }
  if (role == ROLE_ENGINE && !weft_module_file_is_named (file, search->engine_name)) {
    add_once (search->other_engines, g_strdup (file->module.name));
    return FALSE;
  }
  return TRUE;
}

static WeftModuleFile *
try_file (Search *search, const char *path)
{
  WeftModuleFile *accepted = recall (path);
  g_autoptr (WeftModuleFile) file = NULL;
  g_autoptr (GError) error = NULL;

  if (accepted != NULL)
    return is_wanted (search, accepted) ? accepted : NULL;

  file = weft_module_file_open (path, &error);
  if (file == NULL) {
    note_rejection (search, path, error->message);
    return NULL;
  }
  if (!is_wanted (search, file))
    return NULL;

  /* Code that has used GLib or OpenMP cannot be unloaded safely. */
  g_module_make_resident (file->library);
  accepted = remember (path, file);
  return accepted == file ? g_steal_pointer (&file) : accepted;
}

static WeftModuleFile *
scan_folders (Search *search)
{
  for (guint i = 0; i < search->folders->len; i++) {
    g_autoptr (GPtrArray) paths = list_candidates (search, search->folders->pdata[i]);

    for (guint j = 0; j < paths->len; j++) {
      WeftModuleFile *file = try_file (search, paths->pdata[j]);

      if (file != NULL)
        return file;
    }
  }
  return NULL;
}

static void
append_list (GString *text, const char *heading, const GPtrArray *items, const char *separator)
{
  g_string_append_printf (text, " %s: %s", heading, items->len == 0 ? "none" : "");
  for (guint i = 0; i < items->len; i++)
    g_string_append_printf (text, "%s%s", i > 0 ? separator : "", (char *) items->pdata[i]);
  g_string_append_c (text, '.');
}

static void
explain_failure (const Search *search, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);
  g_autofree char *message = NULL;

  switch (search->role) {
  case ROLE_ENGINE:
    g_string_printf (text, "There is no engine named \"%s\".", search->engine_name);
    append_list (text, "Engines found", search->other_engines, ", ");
    break;
  case ROLE_CPU_BACKEND:
    g_string_assign (text, "The CPU backend module " CPU_BACKEND_FILE " is missing.");
    break;
  case ROLE_GPU_BACKEND:
    g_string_assign (text, "The GPU backend module (" BACKEND_PREFIX "NAME" MODULE_SUFFIX
                           ") is missing.");
    break;
  }
  if (search->rejections->len > 0)
    append_list (text, "Rejected", search->rejections, "; ");
  append_list (text, "Folders searched", search->folders, ", ");

  message = g_utf8_make_valid (text->str, -1);
  g_set_error_literal (error, WEFT_ERROR,
                       search->role == ROLE_ENGINE ? WEFT_ERROR_NO_ENGINE : WEFT_ERROR_NO_BACKEND,
                       message);
}

/* It begins with a digit, so it is no absolute path, and the name's length keeps it unambiguous. */
static char *
make_search_key (const Search *search)
{
  GString *key = g_string_new (NULL);

  g_string_printf (key, "%d %zu %s", (int) search->role, strlen (search->engine_name),
                   search->engine_name);
  g_string_ascii_down (key);
  for (guint i = 0; i < search->folders->len; i++)
    g_string_append_printf (key, ":%s", (char *) search->folders->pdata[i]);
  return g_string_free (key, FALSE);
}

/* A failure is not remembered, so a module that is installed later is found. */
static const WeftModule *
find_module (Role role, const char *engine_name, const WeftSettings *settings, GError **error)
{
  g_autoptr (GPtrArray) folders = list_folders (settings);
  g_autoptr (GPtrArray) other_engines = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GPtrArray) rejections = g_ptr_array_new_with_free_func (g_free);
  Search search = { role, engine_name, folders, other_engines, rejections };
  g_autofree char *key = make_search_key (&search);
  WeftModuleFile *file = recall (key);

  if (file != NULL)
    return &file->module;

  file = scan_folders (&search);
  if (file == NULL) {
    explain_failure (&search, error);
    return NULL;
  }
  return &remember (key, file)->module;
}

const WeftModule *
weft_loader_find_engine (const char *name, const WeftSettings *settings, GError **error)
{
  return find_module (ROLE_ENGINE, name, settings, error);
}

const WeftModule *
weft_loader_find_backend (WeftDeviceType type, const WeftSettings *settings, GError **error)
{
  return find_module (type == WEFT_DEVICE_GPU ? ROLE_GPU_BACKEND : ROLE_CPU_BACKEND, "", settings,
                      error);
}
