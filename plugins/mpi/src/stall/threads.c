/* SPDX-License-Identifier: Apache-2.0 */

/* Whether any thread of the process could still push a transfer. That includes threads that have
 * never called Weft, so it asks the kernel. Every doubt counts as a thread that can go on.
 *
 * weft_other_threads_are_blocked() will not do: MPI has threads of its own, which wait for sockets,
 * and the pollers never block. */

#include "stall-private.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TASKS "/proc/self/task"
#define SWITCHES "\nvoluntary_ctxt_switches:"

/* glibc's descriptor of a thread has its start function within this many words after its list of
 * robust mutexes. */
#define DESCRIPTOR_WORDS 128

/* It has the thread's id within this many bytes before that list. */
#define ID_DISTANCE 32

/* The C library's frames for a sleep take less than this, so the caller's address is within it. */
#define SLEEP_FRAME_WORDS 48

/* They have timers, and call no code of the program's. */
static const char *const service_names[] = { "weft-trace-0\n", "weft-watchdog-0\n" };

static const char *const mpi_libraries[] = { "libmpi.",      "libmpich.", "libopen-pal.",
                                             "libopen-rte.", "libpmix.",  "libucs.",
                                             "mca_" };

static gboolean
read_at (const char *path, off_t offset, gpointer bytes, gsize size)
{
  int file = open (path, O_RDONLY | O_CLOEXEC);

  if (file < 0)
    return FALSE;

  gboolean has_read = pread (file, bytes, size, offset) > 0;
  close (file);
  return has_read;
}

/* @text must be zeros. It stays empty if the file cannot be read. */
static void
read_text (long thread, const char *name, char *text, gsize size)
{
  char path[64];

  g_snprintf (path, sizeof path, TASKS "/%ld/%s", thread, name);
  read_at (path, 0, text, size - 1);
}

typedef struct {
  long number; /* -1 if the thread is not asleep in one */
  guint64 arguments[6];
  guint64 stack;
} SystemCall;

static SystemCall
read_system_call (long thread)
{
  char text[256] = "";
  char *next = text;
  SystemCall call = { .number = -1 };

  read_text (thread, "syscall", text, sizeof text);
  if (g_ascii_isdigit (text[0]))
    call.number = strtol (next, &next, 10);
  for (gsize i = 0; i < G_N_ELEMENTS (call.arguments); i++)
    call.arguments[i] = strtoull (next, &next, 16);
  call.stack = strtoull (next, &next, 16);
  return call;
}

static gboolean
is_mpi_library (const char *path)
{
  const char *slash = strrchr (path, '/');

  for (gsize i = 0; slash != NULL && i < G_N_ELEMENTS (mpi_libraries); i++) {
    if (g_str_has_prefix (slash + 1, mpi_libraries[i]))
      return TRUE;
  }
  return FALSE;
}

static int
points_into_mpi (struct dl_phdr_info *library, size_t size, void *data)
{
  const guintptr *words = data;

  if (!is_mpi_library (library->dlpi_name))
    return FALSE;

  for (guint i = 0; i < library->dlpi_phnum; i++) {
    const ElfW (Phdr) *segment = &library->dlpi_phdr[i];

    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
      continue;
    for (guint j = 0; j < DESCRIPTOR_WORDS; j++) {
      if (words[j] - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
        return TRUE;
    }
  }
  return FALSE;
}

/* MPI's threads have no names, and the host may have initialised it, so only their start functions
 * tell them from the program's. The memory is read as a file, since the thread may end. */
static gboolean
was_started_by_mpi (long thread)
{
  guintptr words[DESCRIPTOR_WORDS] = { 0 };
  gpointer robust_list;
  size_t size;

  return syscall (SYS_get_robust_list, thread, &robust_list, &size) == 0 &&
         read_at ("/proc/self/mem", (off_t) (guintptr) robust_list, words, sizeof words) &&
         dl_iterate_phdr (points_into_mpi, words);
}

static gboolean
is_left_out (long thread, const GArray *pollers)
{
  char name[32] = "";

  for (guint i = 0; i < pollers->len; i++) {
    if (g_array_index (pollers, pid_t, i) == thread)
      return TRUE;
  }

  read_text (thread, "comm", name, sizeof name);
  for (gsize i = 0; i < G_N_ELEMENTS (service_names); i++) {
    if (g_str_equal (name, service_names[i]))
      return TRUE;
  }
  return was_started_by_mpi (thread);
}

/* A join waits on a word of the thread's descriptor, just before its list of robust mutexes. A
 * thread that is left out may end by itself. */
static gboolean
is_join (const SystemCall *call, const GArray *pollers)
{
  pid_t awaited = (pid_t) call->arguments[2];
  gpointer robust_list;
  size_t size;

  return syscall (SYS_tgkill, getpid (), awaited, 0) == 0 &&
         syscall (SYS_get_robust_list, awaited, &robust_list, &size) == 0 &&
         (guintptr) robust_list - call->arguments[0] <= ID_DISTANCE &&
         !is_left_out (awaited, pollers);
}

/* A call of MPI may sleep on a condition that one of MPI's threads raises. An address that is left
 * over from an earlier call hides a deadlock, and Weft's workers have many. So it looks only at the
 * kind of futex that glibc's conditions use, and Weft's own sleeps do not. */
static gboolean
was_called_by_mpi (const SystemCall *call)
{
  guintptr words[DESCRIPTOR_WORDS] = { 0 };

  return (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
         (!read_at ("/proc/self/mem", (off_t) call->stack, words,
                    SLEEP_FRAME_WORDS * sizeof words[0]) ||
          dl_iterate_phdr (points_into_mpi, words));
}

/* The arguments of futex() are an address, an operation, a value and a time limit. Another process
 * could raise a shared futex, except that of a join. */
static gboolean
needs_another_thread (long thread, const SystemCall *call, const GArray *pollers)
{
  if (call->number != SYS_futex)
    return FALSE;
  if (call->arguments[3] != 0)
    return weft_mpi_stall_holds_up_thread ((pid_t) thread);
  return (call->arguments[1] & FUTEX_PRIVATE_FLAG) != 0 ? !was_called_by_mpi (call)
                                                        : is_join (call, pollers);
}

/* Adds to @sum how often @thread has gone to sleep. */
static gboolean
count_sleeps (long thread, guint64 *sum)
{
  char status[8192] = "";

  read_text (thread, "status", status, sizeof status);

  const char *line = strstr (status, SWITCHES);
  if (line != NULL)
    *sum += strtoull (line + strlen (SWITCHES), NULL, 10) + ((guint64) thread << 32);
  return line != NULL;
}

/* A thread that is left out must be asleep too, or it may hold a lock that another waits for. */
static gboolean
check_thread (long thread, const GArray *pollers, guint64 *sum)
{
  SystemCall call = read_system_call (thread);

  return call.number >= 0 &&
         (is_left_out (thread, pollers) ||
          (needs_another_thread (thread, &call, pollers) && count_sleeps (thread, sum)));
}

static gboolean
survey (const GArray *pollers, guint64 *sum)
{
  DIR *threads = opendir (TASKS);
  gboolean are_blocked = TRUE;

  if (threads == NULL)
    return FALSE;

  /* NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own */
  for (struct dirent *entry; are_blocked && (entry = readdir (threads)) != NULL;) {
    long thread = strtol (entry->d_name, NULL, 10);

    are_blocked = thread == 0 || check_thread (thread, pollers, sum);
  }
  closedir (threads);
  return are_blocked;
}

/* A handler may post a semaphore. Those for the signals that end a process are taken to end it, and
 * MPI's own wake no thread of the program's. */
static gboolean
may_be_woken_by_signal (void)
{
  static const int ending[] = { SIGABRT, SIGBUS,  SIGFPE, SIGHUP,  SIGILL,  SIGINT,
                                SIGPIPE, SIGQUIT, SIGSYS, SIGSEGV, SIGTERM, SIGTRAP };
  struct sigaction action;
  sigset_t is_ending;

  sigemptyset (&is_ending);
  for (gsize i = 0; i < G_N_ELEMENTS (ending); i++)
    sigaddset (&is_ending, ending[i]);
  for (int number = 1; number < NSIG; number++) {
    if (sigismember (&is_ending, number) || sigaction (number, NULL, &action) != 0 ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
      continue;

    guintptr words[DESCRIPTOR_WORDS] = { (guintptr) action.sa_handler };

    if (!dl_iterate_phdr (points_into_mpi, words))
      return TRUE;
  }
  return FALSE;
}

/* A thread may wake one that has been looked at, and then sleep itself. Equal sums show that none
 * has run between two surveys. */
gboolean
weft_mpi_threads_are_blocked (const GArray *pollers)
{
  guint64 before = 0, after = 0;

  return !may_be_woken_by_signal () && survey (pollers, &before) && survey (pollers, &after) &&
         before == after;
}
