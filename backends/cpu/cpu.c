/* SPDX-License-Identifier: Apache-2.0 */

#include <weft/weft-plugin.h>

#include "affinity.h"
#include "cgroup.h"
#include "topology.h"

#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* Read once. The mask and the quota can change while the process runs, so they are not kept. */
static WeftTopology *topology;

static void
discover_topology (void)
{
  topology = weft_topology_new ("/");
}

static void
count_cores (guint *n_usable, guint *n_physical)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  guint n_allowed;
  g_autoptr (GArray) cpus = weft_affinity_list_cpus (&n_allowed);
  guint quota = weft_cgroup_read_quota ("/");
  guint n_cores;

  pthread_once (&once, discover_topology);
  n_cores = weft_topology_count_cores (topology, (const guint *) cpus->data, cpus->len);

  *n_usable = MIN (n_allowed, quota);
  *n_physical = MIN (n_cores, *n_usable);
}

static guint
swap_team_size (guint size)
{
#ifdef _OPENMP
  guint old_size = (guint) omp_get_max_threads ();

  if (size != old_size)
    omp_set_num_threads ((int) CLAMP (size, 1, G_MAXINT));
  return old_size;
#else
  return 1;
#endif
}

static const WeftBackendVTable backend = {
  .size = sizeof (WeftBackendVTable),
  .device_type = WEFT_DEVICE_CPU,
  .count_cores = count_cores,
  .swap_team_size = swap_team_size,
};

WEFT_DEFINE_MODULE (.name = "cpu", .description = "Counts cores and sizes OpenMP teams",
                    .backend = &backend)
