/* SPDX-License-Identifier: Apache-2.0 */

#include "scratch.h"
#include "topology.h"

#define COUNT_CORES(topology, ...)                                                                 \
  weft_topology_count_cores (topology, (const guint[]){ __VA_ARGS__ },                             \
                             sizeof ((const guint[]){ __VA_ARGS__ }) / sizeof (guint))

static void
add_sysfs_entry (const char *entry, const char *siblings)
{
  g_autofree char *file =
      g_build_filename ("sys/devices/system/cpu", entry, "topology/thread_siblings_list", NULL);

  scratch_write (file, siblings);
}

static void
test_sysfs_mixed_cores (void)
{
  g_autoptr (WeftTopology) topology = NULL;

  add_sysfs_entry ("cpu0", "0-1\n");
  add_sysfs_entry ("cpu1", "0-1\n");
  add_sysfs_entry ("cpu2", "2,2000\n");
  add_sysfs_entry ("cpu3", "3\n");
  add_sysfs_entry ("cpu2000", "2,2000\n");
  topology = weft_topology_new_from_sysfs (scratch_path (""));

  g_assert_cmpuint (COUNT_CORES (topology, 0, 1, 2, 3, 2000), ==, 3);
  g_assert_cmpuint (COUNT_CORES (topology, 0, 1), ==, 1);
  g_assert_cmpuint (COUNT_CORES (topology, 1, 2000), ==, 2);
  g_assert_cmpuint (COUNT_CORES (topology, 2, 2000), ==, 1);
  g_assert_cmpuint (COUNT_CORES (topology, 0, 7, 8, 3000), ==, 4);
}

static void
test_sysfs_missing_and_damaged (void)
{
  g_autoptr (WeftTopology) missing = weft_topology_new_from_sysfs (scratch_path (""));
  g_autoptr (WeftTopology) damaged = NULL;

  add_sysfs_entry ("cpu1", "\n");
  add_sysfs_entry ("cpu2", "900\n");
  add_sysfs_entry ("cpu3", "900\n");
  add_sysfs_entry ("cpu4000000000", "0\n");
  add_sysfs_entry ("cpufreq", "0\n");
  damaged = weft_topology_new_from_sysfs (scratch_path (""));

  g_assert_cmpuint (COUNT_CORES (missing, 0, 1, 2, 3), ==, 4);
  g_assert_cmpuint (COUNT_CORES (damaged, 0, 1, 2, 3), ==, 4);
}

#ifdef HAVE_HWLOC
static WeftTopology *
new_synthetic (const char *description)
{
  g_setenv ("HWLOC_SYNTHETIC", description, TRUE);
  return weft_topology_new_from_hwloc ();
}

static void
test_hwloc_only_on_request (void)
{
  g_autoptr (WeftTopology) plain = NULL;
  g_autoptr (WeftTopology) described = NULL;

  add_sysfs_entry ("cpu0", "0-2\n");
  add_sysfs_entry ("cpu1", "0-2\n");
  add_sysfs_entry ("cpu2", "0-2\n");
  g_unsetenv ("HWLOC_SYNTHETIC");
  plain = weft_topology_new (scratch_path (""));
  g_setenv ("HWLOC_SYNTHETIC", "package:1 core:3 pu:1", TRUE);
  described = weft_topology_new (scratch_path (""));

  g_assert_cmpuint (COUNT_CORES (plain, 0, 1, 2), ==, 1);
  g_assert_cmpuint (COUNT_CORES (described, 0, 1, 2), ==, 3);
}

static void
test_hwloc_synthetic (void)
{
  g_autoptr (WeftTopology) four_way = new_synthetic ("package:2 core:2 pu:4");
  g_autoptr (WeftTopology) interleaved = new_synthetic ("package:1 core:2 pu:2(indexes=0,2,1,3)");
  g_autoptr (WeftTopology) no_cores = new_synthetic ("package:1 pu:4");

  g_assert_cmpuint (COUNT_CORES (four_way, 0, 1, 2, 3), ==, 1);
  g_assert_cmpuint (COUNT_CORES (four_way, 3, 4, 8, 9, 15), ==, 4);
  g_assert_cmpuint (COUNT_CORES (interleaved, 0, 1), ==, 2);
  g_assert_cmpuint (COUNT_CORES (interleaved, 0, 2), ==, 1);
  g_assert_null (no_cores);
}
#endif

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/topology/sysfs-mixed-cores", test_sysfs_mixed_cores);
  g_test_add_func ("/topology/sysfs-missing-and-damaged", test_sysfs_missing_and_damaged);
#ifdef HAVE_HWLOC
  g_test_add_func ("/topology/hwloc-only-on-request", test_hwloc_only_on_request);
  g_test_add_func ("/topology/hwloc-synthetic", test_hwloc_synthetic);
#endif
  return g_test_run ();
}
