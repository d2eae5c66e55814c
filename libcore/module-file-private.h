/* SPDX-License-Identifier: Apache-2.0 */

/* One module's file: opening it, and checking what it offers. */

#pragma once

#include "loader-private.h"

#include <gmodule.h>

/* The names in @module and @aliases point into the open file. */
typedef struct {
  WeftModule module;
  const char *const *aliases;
  GModule *library;
  char *path;
} WeftModuleFile;

/* @path is absolute. The error's message is the reason for rejecting the file. */
WeftModuleFile *weft_module_file_open (const char *path, GError **error);
void weft_module_file_close (WeftModuleFile *file);

/* By its name or an alias, in any letter case. */
gboolean weft_module_file_is_named (const WeftModuleFile *file, const char *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (WeftModuleFile, weft_module_file_close)
