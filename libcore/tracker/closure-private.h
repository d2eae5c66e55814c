/* SPDX-License-Identifier: Apache-2.0 */

/* What depends on what, through any number of operations. The tracker keeps no graph, so these go
 * over all the pending work. They are for when the engine seems stuck, and not for each wait. */

#pragma once

#include "tracker/wait-private.h"

/* Whether a function is running, and fewer than half of @bound operations will be left when all
 * such functions have returned and all that can follow has run. The ones that are left wait for the
 * program: for a lease or a completion. Gives FALSE when memory is out. */
gboolean weft_closure_can_drain (WeftTracker *tracker, guint64 bound);

/* Whether @wait, which is for a variable, needs the release of a lease or a completion. Gives TRUE
 * when memory is out. */
gboolean weft_closure_needs_program (const WeftWait *wait);

/* As weft_scan_foreach(), under locks that it takes itself, for the operations that @wait cannot
 * end without. @wait is for a variable. Gives FALSE when memory is out. */
gboolean weft_closure_foreach_needed (const WeftWait *wait, guint32 stage,
                                      void (*func) (WeftOp *op, gpointer data), gpointer data);
