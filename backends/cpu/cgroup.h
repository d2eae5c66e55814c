/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <glib.h>

#define WEFT_NO_QUOTA G_MAXUINT

/* How many cores' worth of time the process's cgroups (v1 or v2) and their parents allow, rounded
 * up, or WEFT_NO_QUOTA. What cannot be read sets no limit. @root stands for "/". */
guint weft_cgroup_read_quota (const char *root);
