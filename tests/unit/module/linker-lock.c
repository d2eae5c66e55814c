/* SPDX-License-Identifier: Apache-2.0 */

/* The dynamic linker holds a recursive lock throughout dlopen() and dlclose(). That orders its own
 * allocations, and a module's constructor before every other thread's use of the module.
 * ThreadSanitizer cannot see that lock, so these wrappers take one of the same extent that it can.
 */

#include <pthread.h>

void *real_dlopen (const char *path, int flags) __asm__("__real_dlopen");
void *locked_dlopen (const char *path, int flags) __asm__("__wrap_dlopen");
int real_dlclose (void *handle) __asm__("__real_dlclose");
int locked_dlclose (void *handle) __asm__("__wrap_dlclose");

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void *
locked_dlopen (const char *path, int flags)
{
  pthread_mutex_lock (&lock);
  void *handle = real_dlopen (path, flags);
  pthread_mutex_unlock (&lock);
  return handle;
}

int
locked_dlclose (void *handle)
{
  pthread_mutex_lock (&lock);
  int result = real_dlclose (handle);
  pthread_mutex_unlock (&lock);
  return result;
}
