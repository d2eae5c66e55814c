/* SPDX-License-Identifier: Apache-2.0 */

#include "affinity.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* Ends the search for the kernel's mask size where a sandbox refuses every size. */
#define MAX_MASK_SIZE (1 << 20)

/* Gives NULL if the system does not tell. The kernel refuses a mask that is smaller than its own,
 * and has no call that gives the size. */
static cpu_set_t *
read_own_mask (gsize *size)
{
  for (*size = sizeof (cpu_set_t); *size <= MAX_MASK_SIZE; *size *= 2) {
    g_autofree cpu_set_t *mask = g_malloc0 (*size);

    if (sched_getaffinity (0, *size, mask) == 0)
      return g_steal_pointer (&mask);
    if (errno != EINVAL)
      break;
  }
  return NULL;
}

/* The caller may be a thread that the host has pinned for a job of its own. */
static void
add_main_thread (cpu_set_t *mask, gsize size)
{
  g_autofree cpu_set_t *main_mask = g_malloc0 (size);

  if (sched_getaffinity (getpid (), size, main_mask) == 0)
    CPU_OR_S (size, mask, mask, main_mask);
}

#ifdef _OPENMP
static void
add_place (cpu_set_t *mask, gsize size, int place)
{
  int n_cpus = omp_get_place_num_procs (place);
  g_autofree int *cpus = g_new0 (int, n_cpus);

  omp_get_place_proc_ids (place, cpus);
  for (int i = 0; i < n_cpus; i++)
    CPU_SET_S (cpus[i], size, mask);
}
#endif

/* Once OMP_PROC_BIND has pinned the main thread, only OpenMP knows the mask that the process began
 * with. Gives the number of CPUs in that, or 0 if OpenMP pins nothing.
 *
 * Once inlined, clang would move the OpenMP calls ahead of the caller's reading of its mask. */
G_NO_INLINE static guint
add_openmp_places (cpu_set_t *mask, gsize size)
{
#ifdef _OPENMP
  if (omp_get_proc_bind () != omp_proc_bind_false) {
    for (int place = 0; place < omp_get_num_places (); place++)
      add_place (mask, size, place);
    return (guint) omp_get_num_procs ();
  }
#endif
  return 0;
}

/* LLVM's OpenMP pins a thread when it first asks about places. */
static void
restore_own_mask (const cpu_set_t *mask, gsize size)
{
  g_autofree cpu_set_t *current = g_malloc0 (size);

  if (sched_getaffinity (0, size, current) == 0 && !CPU_EQUAL_S (size, current, mask))
    sched_setaffinity (0, size, mask);
}

static void
append_online_cpus (GArray *cpus)
{
  long n_online = sysconf (_SC_NPROCESSORS_ONLN);

  for (guint cpu = 0; cpu < MAX (n_online, 1); cpu++)
    g_array_append_val (cpus, cpu);
}

GArray *
weft_affinity_list_cpus (guint *n_allowed)
{
  GArray *cpus = g_array_new (FALSE, FALSE, sizeof (guint));
  gsize size;
  g_autofree cpu_set_t *own_mask = read_own_mask (&size);
  guint n_at_start = 0;

  if (own_mask != NULL) {
    g_autofree cpu_set_t *mask = g_memdup2 (own_mask, size);

    add_main_thread (mask, size);
    n_at_start = add_openmp_places (mask, size);
    if (n_at_start > 0)
      restore_own_mask (own_mask, size);

    for (guint cpu = 0; cpu < size * CHAR_BIT; cpu++)
      if (CPU_ISSET_S (cpu, size, mask))
        g_array_append_val (cpus, cpu);
  }
  if (cpus->len == 0)
    append_online_cpus (cpus);

  *n_allowed = MAX (cpus->len, n_at_start);
  return cpus;
}
