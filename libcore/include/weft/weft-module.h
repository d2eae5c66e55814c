/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include <weft/weft-backend.h>
#include <weft/weft-engine-vtable.h>
#include <weft/weft-policy.h>

G_BEGIN_DECLS

/* Changes only if a table can no longer grow at its end. */
#define WEFT_ABI_VERSION 1

/* What a module offers. It grows only at its end. */
typedef struct {
  guint32 abi_version; /* WEFT_ABI_VERSION */
  guint32 size;        /* sizeof (WeftModuleDesc) */

  const char *name;           /* an engine's is matched with MXNET_ENGINE_TYPE, in any case */
  const char *const *aliases; /* optional: more names, ending with NULL */
  const char *description;    /* optional: one line */

  /* Exactly one of the three. A backend's file must be named weft-backend-NAME.so. */
  const WeftPolicy *policy;
  const WeftEngineVTable *engine;
  const WeftBackendVTable *backend;
} WeftModuleDesc;

#ifdef __cplusplus
#define WEFT_MODULE_EXPORT extern "C" __attribute__ ((visibility ("default")))
#else
#define WEFT_MODULE_EXPORT __attribute__ ((visibility ("default")))
#endif

/* Defines a module's one exported function, from designated initialisers of WeftModuleDesc. */
#define WEFT_DEFINE_MODULE(...)                                                                    \
  WEFT_MODULE_EXPORT const WeftModuleDesc *weft_module_describe (void);                            \
  const WeftModuleDesc *weft_module_describe (void)                                                \
  {                                                                                                \
    static const WeftModuleDesc desc = { .abi_version = WEFT_ABI_VERSION,                          \
                                         .size = sizeof (WeftModuleDesc),                          \
                                         __VA_ARGS__ };                                            \
    return &desc;                                                                                  \
  }

G_END_DECLS
