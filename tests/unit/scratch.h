/* SPDX-License-Identifier: Apache-2.0 */

/* Files in a folder that belongs to the running test. It is removed at exit, so it stays after a
 * failure. Each @name is relative to the folder.
 *
 * G_TEST_OPTION_ISOLATE_DIRS would do, but in GLib 2.74 it leaks. */

#pragma once

#include <glib.h>

/* Absolute and free of links. The string lives as long as the process. */
const char *scratch_path (const char *name);

/* These make the folders on the way, and give the file's scratch_path(). */
const char *scratch_write (const char *name, const char *text);
const char *scratch_copy (const char *name, const char *source_path);
const char *scratch_link (const char *name, const char *target);
