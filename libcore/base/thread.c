/* SPDX-License-Identifier: Apache-2.0 */

#include "base/thread-private.h"

#include "base/callers-private.h"
#include "base/cancellation-private.h"
#include "base/exit-watch-private.h"
#include "base/fail-private.h"
#include "base/fork-locks-private.h"
#include "base/process-state-private.h"
#include "base/sanitizer-private.h"
#include "base/thread-retry-private.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux's limit, with the final NUL. */
#define THREAD_NAME_SIZE 16

/* Only the pages that a handler touches cost memory. */
#define SIGNAL_STACK_SIZE ((gsize) 256 * 1024)

typedef struct {
  void *(*func) (void *);
  void *data;
  char name[THREAD_NAME_SIZE];
  WeftThreadTraits traits;
  gboolean is_watched; /* see exit-watch-private.h */
} ThreadStart;

static _Thread_local guint32 own_id __attribute__ ((tls_model ("initial-exec")));

/* It is the name that gets cut short: the index tells the threads apart. */
static void
format_name (char buffer[THREAD_NAME_SIZE], const char *name, guint index)
{
  char suffix[THREAD_NAME_SIZE];
  int suffix_length = g_snprintf (suffix, sizeof suffix, "-%u", index);

  g_strlcpy (buffer, name, THREAD_NAME_SIZE - suffix_length);
  g_strlcat (buffer, suffix, THREAD_NAME_SIZE);
}

gpointer
weft_thread_add_signal_stack (void)
{
  stack_t stack;

  if (sigaltstack (NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
    return NULL;

  char *memory = mmap (NULL, WEFT_STACK_GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    return NULL;

  mprotect (memory, WEFT_STACK_GUARD_SIZE, PROT_NONE);
  sigaltstack (&(stack_t){ .ss_sp = memory + WEFT_STACK_GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE },
               NULL);
  return memory;
}

static void
remove_signal_stack (char *memory)
{
  stack_t stack;

  if (memory == NULL)
    return;

  /* An operation may have set another. */
  if (sigaltstack (NULL, &stack) == 0 && stack.ss_sp == memory + WEFT_STACK_GUARD_SIZE)
    sigaltstack (&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
  munmap (memory, WEFT_STACK_GUARD_SIZE + SIGNAL_STACK_SIZE);
}

/* In a forked child, the destructors of thread-specific data refer to threads that only the parent
 * has. That of LLVM's OpenMP runtime crashes. */
static void
forget_thread_specific_data (void)
{
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
    pthread_setspecific (key, NULL);
}

guint32
weft_get_thread_id (void)
{
  if (G_UNLIKELY (own_id == 0))
    own_id = (guint32) gettid ();
  return own_id;
}

void
weft_thread_adapt_to_child (void)
{
  own_id = 0;
  weft_thread_restore_host_mask ();
  weft_retry_reset_after_fork ();
}

static void *
run_thread (void *data)
{
  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ALL);
  ThreadStart start = *(ThreadStart *) data;

  g_free (data);
  pthread_setname_np (pthread_self (), start.name);

  gpointer signal_stack = weft_thread_add_signal_stack ();
  weft_exit_watch_own_thread (start.is_watched);
  weft_thread_traits_adopt (&start.traits);
  void *result = start.func (start.data);
  weft_thread_traits_adopt (NULL);
  remove_signal_stack (signal_stack);

  if (weft_thread_has_forked)
    forget_thread_specific_data ();
  return result;
}

/* The thread inherits the full mask, so no signal reaches it before it has set its own. */
static int
create_with_signals_blocked (pthread_t *thread, ThreadStart *start)
{
  pthread_attr_t attributes;
  sigset_t all, previous;
  gsize default_size;

  pthread_attr_init (&attributes);
  pthread_attr_setguardsize (&attributes, WEFT_STACK_GUARD_SIZE);
  if (thread == NULL)
    pthread_attr_setdetachstate (&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_getstacksize (&attributes, &default_size);
  pthread_attr_setstacksize (&attributes, start->traits.stack_size != 0
                                              ? start->traits.stack_size
                                              : MAX (default_size, WEFT_LEAST_DEFAULT_STACK_SIZE));

  sigfillset (&all);
  pthread_sigmask (SIG_BLOCK, &all, &previous);
  int status =
      pthread_create (thread != NULL ? thread : &(pthread_t){ 0 }, &attributes, run_thread, start);
  pthread_sigmask (SIG_SETMASK, &previous, NULL);
  pthread_attr_destroy (&attributes);
  return status;
}

gboolean
weft_thread_start (pthread_t *thread, const char *name, guint index, const WeftThreadTraits *traits,
                   void *(*func) (void *), void *data, GError **error)
{
  ThreadStart *start = g_try_new (ThreadStart, 1);
  int status = ENOMEM;

  weft_prepare_errors ();

  if (start != NULL) {
    *start = (ThreadStart){ .func = func, .data = data };
    format_name (start->name, name, index);
    if (traits != NULL)
      start->traits = *traits;
    else
      weft_thread_traits_init (&start->traits, NULL);
    start->is_watched = start->traits.signals != WEFT_SIGNALS_BLOCK_ALL &&
                        weft_thread_would_handle_signals (&start->traits) &&
                        !weft_callers_have_loader ();
    status = create_with_signals_blocked (thread, start);
  }
  if (status == 0)
    return TRUE;

  g_free (start);
  /* g_strerror() takes a lock, which a caller outside the fork guard should leave alone. */
  if (error != NULL)
    g_set_error (error, WEFT_ERROR, WEFT_ERROR_NO_RESOURCES, "Cannot start the thread %s-%u: %s",
                 name, index, g_strerror (status));
  return FALSE;
}

gboolean
weft_thread_start_detached (const char *name, const WeftThreadTraits *traits,
                            void *(*func) (void *), void *data)
{
  return weft_thread_start (NULL, name, 0, traits, func, data, NULL);
}

/* ThreadSanitizer sees the join, which orders the destructors of the thread's data. */
void
weft_thread_join (pthread_t thread)
{
  WEFT_DEFER_CANCELLATION;
  WEFT_SANITIZER_SCOPE (WEFT_HIDE_ACCESSES);
  gint64 deadline = g_get_real_time () * WEFT_MICROSECOND + WEFT_TIME_INSIDE_FORK;
  struct timespec until = { .tv_sec = deadline / WEFT_SECOND, .tv_nsec = deadline % WEFT_SECOND };

  if (weft_fork_handler_depth == 0)
    pthread_join (thread, NULL);
  else if (pthread_timedjoin_np (thread, NULL, &until) != 0)
    pthread_detach (thread);
}
