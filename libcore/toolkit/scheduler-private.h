/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/weft-engine-vtable.h>

/* The engine that the toolkit makes of a module's WeftPolicy. */
extern const WeftEngineVTable weft_scheduler_vtable;
