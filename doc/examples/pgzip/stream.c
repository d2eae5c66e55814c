/* SPDX-License-Identifier: Apache-2.0 */

#include "stream.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

gboolean
stream_fail (const Stream *stream, const char *verb, GError **error)
{
  int cause = errno;
  g_autofree char *name = g_filename_display_name (stream->name);

  g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (cause), "Cannot %s %s: %s", verb, name,
               g_strerror (cause));
  return FALSE;
}

/* A signal is no failure, and neither is a pipe that its other user made non-blocking. */
static gboolean
can_go_on (const Stream *stream, short events)
{
  if (errno == EAGAIN && poll (&(struct pollfd){ .fd = stream->fd, .events = events }, 1, -1) > 0)
    return TRUE;
  return errno == EINTR;
}

gboolean
stream_read (const Stream *stream, guint8 *buffer, gsize size, gsize *n_read, GError **error)
{
  for (*n_read = 0; *n_read < size;) {
    gssize count = read (stream->fd, buffer + *n_read, size - *n_read);

    if (count == 0)
      break;
    if (count > 0)
      *n_read += count;
    else if (!can_go_on (stream, POLLIN))
      return stream_fail (stream, "read", error);
  }
  return TRUE;
}

gboolean
stream_write (const Stream *stream, const guint8 *buffer, gsize size, GError **error)
{
  for (gsize n_written = 0; n_written < size;) {
    gssize count = write (stream->fd, buffer + n_written, size - n_written);

    if (count >= 0)
      n_written += count;
    else if (!can_go_on (stream, POLLOUT))
      return stream_fail (stream, "write", error);
  }
  return TRUE;
}
