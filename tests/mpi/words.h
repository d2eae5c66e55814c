/* SPDX-License-Identifier: Apache-2.0 */

/* Data with a home, as words that are all equal. */

#pragma once

#include "fixture.h"

#define READ WEFT_USE_READ
#define UPDATE WEFT_USE_UPDATE
#define OVERWRITE WEFT_USE_OVERWRITE
#define REDUCE WEFT_USE_REDUCE

/* Lengths in words, which take the three ways of a message: in a packet, brief and large. */
#define FEW_WORDS 2
#define SOME_WORDS 1024
#define MANY_WORDS 16384

/* Sets each word of the data that it writes to @value, plus its own old word if it updates or
 * reduces, plus the first word of each data that it reads. It must run on @rank. */
typedef struct {
  const char *name;
  gint64 value;
  int rank;
  gboolean names_rank;
  gboolean fails; /* with TEST_ERROR, code 7 and "Disk full" */
  WeftUse uses[3];
} Sum;

gboolean try_sum (Fixture *f, Sum sum, GError **error);

#define SUM(f, ...) OK (try_sum (f, (Sum){ __VA_ARGS__ }, &last_error))

WeftData *new_words (Fixture *f, gsize length, int home);
WeftData *new_filled (Fixture *f, gsize length, int home, gint64 value);

/* Reads @data on every rank. */
void expect_words (Fixture *f, WeftData *data, gint64 value);

gboolean add_words (WeftRunContext *run, gpointer into, gconstpointer from, gsize size,
                    GError **error);

gboolean must_not_run (WeftRunContext *run, gpointer data, GError **error);

/* Replaces the fixture's engine and communicator. @other_type, and @budget for
 * WEFT_CPU_MEMORY, may be NULL. */
void restart (Fixture *f, const char *other_type, const char *budget);

/* The same with another @setting. */
void restart_with (Fixture *f, const char *other_type, const char *setting, const char *value);
