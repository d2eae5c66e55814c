/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <glib.h>

/* The numbers, as guint, of the CPUs that the process may run on: at least one, and each once.
 *
 * @n_allowed is their count, or more where OpenMP has pinned the threads and its places cover only
 * a part of the mask that the process began with. */
GArray *weft_affinity_list_cpus (guint *n_allowed);
