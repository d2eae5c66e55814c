/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <glib.h>

/* Aborts the process, naming the test, unless it is stopped in time. One runs at a time. */
void watchdog_start (const char *test_path);
void watchdog_stop (void);
