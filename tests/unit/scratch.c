/* SPDX-License-Identifier: Apache-2.0 */

#include "scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_OPEN_FOLDERS 16

static char root[PATH_MAX];

static int
remove_entry (const char *path, const struct stat *status, int kind, struct FTW *position)
{
  return remove (path);
}

static void
remove_root (void)
{
  g_assert_no_errno (nftw (root, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS));
}

static void
make_root (void)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *made = g_dir_make_tmp ("weft-XXXXXX", &error);

  g_assert_no_error (error);
  g_assert_nonnull (realpath (made, root));
  g_assert_cmpint (atexit (remove_root), ==, 0);
}

const char *
scratch_path (const char *name)
{
  g_autofree char *path = NULL;

  if (root[0] == '\0')
    make_root ();
  path = g_build_filename (root, g_test_get_path (), name, NULL);
  return g_intern_string (path);
}

static const char *
make_way (const char *name)
{
  const char *path = scratch_path (name);
  g_autofree char *folder = g_path_get_dirname (path);

  g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
  return path;
}

static const char *
write_bytes (const char *name, const char *bytes, gssize length)
{
  const char *path = make_way (name);
  g_autoptr (GError) error = NULL;

  g_file_set_contents_full (path, bytes, length, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error);
  g_assert_no_error (error);
  return path;
}

const char *
scratch_write (const char *name, const char *text)
{
  return write_bytes (name, text, -1);
}

const char *
scratch_copy (const char *name, const char *source_path)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *bytes = NULL;
  gsize length;

  g_file_get_contents (source_path, &bytes, &length, &error);
  g_assert_no_error (error);
  return write_bytes (name, bytes, (gssize) length);
}

const char *
scratch_link (const char *name, const char *target)
{
  const char *path = make_way (name);

  g_assert_no_errno (symlink (target, path));
  return path;
}
