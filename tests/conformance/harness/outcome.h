/* SPDX-License-Identifier: Apache-2.0 */

/* Assertions on calls that take a GError last. Each is given the function and its other arguments:
 * assert_succeeds (weft_var_wait, var). */

#pragma once

#include <weft/weft.h>

/* The domain in which the tests' operations fail. */
#define TEST_ERROR (test_error_quark ())

GQuark test_error_quark (void);

typedef struct {
  GQuark domain; /* 0 for success */
  int code;
  const char *words; /* optional: part of the message */
} Outcome;

/* Takes @error. */
void outcome_check (Outcome expected, gboolean succeeded, GError *error, const char *file, int line,
                    const char *call);

/* Whether @number stands in @text with no digit on either side. */
gboolean text_has_number (const char *text, guint number);

#define assert_outcome(domain, code, words, function, ...)                                         \
  G_STMT_START                                                                                     \
  {                                                                                                \
    GError *error_ = NULL;                                                                         \
    gboolean succeeded_ = !!function (__VA_ARGS__, &error_);                                       \
    outcome_check ((Outcome){ (domain), (code), (words) }, succeeded_, error_, __FILE__, __LINE__, \
                   #function);                                                                     \
  }                                                                                                \
  G_STMT_END

#define assert_succeeds(...) assert_outcome (0, 0, NULL, __VA_ARGS__)

/* The call reports the failure of an operation that failed with @code in TEST_ERROR. */
#define assert_reports(code, ...) assert_outcome (TEST_ERROR, code, NULL, __VA_ARGS__)

/* The call fails with one of Weft's own errors. */
#define assert_fails(code, ...) assert_outcome (WEFT_ERROR, code, NULL, __VA_ARGS__)
#define assert_fails_saying(code, words, ...) assert_outcome (WEFT_ERROR, code, words, __VA_ARGS__)
