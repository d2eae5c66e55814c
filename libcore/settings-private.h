/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/weft-settings.h>

WeftSettings *weft_settings_copy (const WeftSettings *settings);

/* Fails on the first bad value that came from the environment and was not replaced. */
gboolean weft_settings_validate (const WeftSettings *settings, GError **error);
